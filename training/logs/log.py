"""A click log and a hotel file once they are read."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Array, Doubles, Floats, Ints, Records
from ranker.ids import hash_name
from ranker.lists import Lists

SIMULATED_PREFIX = "sim-"  # the simulator's session ids start with it, so the label survives any copying

CLICKOUT = np.dtype(
    [
        ("event", "<i8"),  # its index in `Log.events`
        ("platform", "<i8"),
        ("city", "<i8"),
        ("device", "<i8"),
        ("hotels_start", "<i8"),  # its part of `Log.impressions` and `Log.prices`
        ("hotels_stop", "<i8"),
        ("filters_start", "<i8"),  # its part of `Log.filters`
        ("filters_stop", "<i8"),
        ("search", "<i8"),  # the hash of its `search_id`, or NONE
        ("hidden", "?"),  # the reference is empty: a target of a test log
        # Only its hotel's row tells of it, so its time is unknown and its history ends before `shown_at`.
        ("in_row", "?"),
        ("shown_at", "<i8"),  # when its search began, or 0
    ]
)

NO_RANKING = -1


class Served(NamedTuple):
    """The rankings that led to `Log.clickouts`, as a journal has them.

    A hotel was found in the latest ranking that showed it and had seen no look at it since its previous
    clickout. That is the one clicked, or an earlier one. A ranking is here once for each order in which it
    was shown, and rankings share their events, so the parts of `lists.events` and `lists.clicks` overlap.
    """

    lists: Lists  # each as it was scored
    places: Array  # int16, per `lists.impressions`: where the hotel was shown, from 1, or 0 if it was not
    clicked: Ints  # per clickout: the index in `lists.contexts` of the ranking clicked, or NO_RANKING
    found: Ints  # and of the ranking in which its hotel was found, or NO_RANKING

    def take(self, which: Ints) -> "Served":
        """For some of the clickouts. Rankings that led to none of them are left out."""
        both = np.stack([self.clicked[which], self.found[which]])
        kept = np.unique(both[both != NO_RANKING])
        clicked, found = np.where(both == NO_RANKING, NO_RANKING, np.searchsorted(kept, both))
        return Served(self.lists.take(kept), self.places, clicked, found)

    def padded(self, count: int) -> "Served":
        """For `count` more clickouts, of which no ranking is known."""
        unknown = np.full(count, NO_RANKING)
        return self._replace(clicked=np.append(self.clicked, unknown), found=np.append(self.found, unknown))


@dataclass(frozen=True)
class Log:
    """Each event once, ordered by (session, timestamp, step, arrival)."""

    events: Records  # EVENT
    sessions: Ints  # per event
    users: Ints  # per event, or NONE
    clickouts: Records  # CLICKOUT, in event order: those with a list, whose hotel is in it or is hidden
    impressions: Ints
    prices: Floats
    filters: Ints
    columns: Ints  # as in `Lists`
    values: Doubles
    dropped: Counter[str]  # rows by reason
    simulated: bool
    # Devices and platforms by their hash, `columns`' labels by their id, and own actions by their code.
    names: dict[int, str] = field(default_factory=dict)
    text: Any = None  # on request, a pyarrow table with a row for each event; see also `table_text.py`
    served: Served | None = None  # if a journal was read
    headers: dict[Path, list[str]] = field(default_factory=dict)  # each plain file's column names
    unknown_actions: tuple[str, ...] = ()  # the commonest names among the rows dropped for that


@dataclass(frozen=True)
class Hotels:
    """Hotel `ids[i]` has the properties `names[p] for p in properties[starts[i] : starts[i + 1]]`."""

    ids: Ints  # unique and sorted
    starts: Ints
    properties: Array  # int32
    names: list[str]  # sorted, as `plain_name` spells them
    unnamed: tuple[int, ...] = ()  # further properties' hashes, which is all that a bundle keeps of them
    columns: dict[str, Doubles] = field(default_factory=dict)  # by `plain_name`: a value for each hotel
    originals: Array = field(default_factory=lambda: np.zeros(0, np.uint8))  # see `Tables.originals`

    @property
    def hashes(self) -> Ints:
        """Of every property, in the order that `properties` numbers them."""
        return np.array([*map(hash_name, self.names), *self.unnamed], np.int64)
