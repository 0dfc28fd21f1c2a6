"""A click log and a hotel file once they are read."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Array, Floats, Ints, Records
from ranker.ids import hash_name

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
        ("hidden", "?"),  # the reference is empty: a target of a test log
    ]
)


class Served(NamedTuple):
    """The ranking in which each of `Log.clickouts` was made, as a journal has it."""

    ranks: Ints  # at which the clicked hotel was served, from 1, or 0 if no ranking is known
    contexts: Records  # CONTEXT
    events: Records  # EVENT: what the rankings saw of their sessions
    clicks: Records  # CLICK: and of their users

    def take(self, which: Ints) -> "Served":
        return self._replace(ranks=self.ranks[which], contexts=self.contexts[which])

    def padded(self, count: int) -> "Served":
        """For `count` more clickouts, of which no ranking is known."""
        ranks, contexts = (np.append(own, np.zeros(count, own.dtype)) for own in (self.ranks, self.contexts))
        return self._replace(ranks=ranks, contexts=contexts)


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
    dropped: Counter[str]  # rows by reason
    simulated: bool
    names: dict[int, str] = field(default_factory=dict)  # of the devices and platforms, by hash
    text: Any = None  # on request, a pyarrow table of the cleaned rows, one per event
    served: Served | None = None  # if a journal was read
    headers: dict[Path, list[str]] = field(default_factory=dict)  # each plain file's column names


@dataclass(frozen=True)
class Hotels:
    """Hotel `ids[i]` has the properties `names[p] for p in properties[starts[i] : starts[i + 1]]`."""

    ids: Ints  # unique and sorted
    starts: Ints
    properties: Array  # int32
    names: list[str]  # sorted, as `plain_name` spells them
    unnamed: tuple[
        int, ...
    ] = ()  # the hashes of further properties, which is all that a bundle keeps of them

    @property
    def hashes(self) -> Ints:
        """Of every property, in the order that `properties` numbers them."""
        return np.array([*map(hash_name, self.names), *self.unnamed], np.int64)
