"""Lists to rank, each with what was known when it was shown. A request is a batch of one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ranker.arrays import Floats, Ints, Records
from ranker.events import CLICK, EVENT
from ranker.ids import hash_hotel, hash_name
from ranker.timestamps import now_ms

CONTEXT = np.dtype(
    [
        ("session", "<i8"),
        ("timestamp", "<i8"),  # of the request, in Unix milliseconds
        ("timed", "<i8"),  # 1 if the caller gave the timestamp, 0 if it is our own clock
        ("platform", "<i8"),
        ("city", "<i8"),
        ("device", "<i8"),
        # This list's part of each array in `Lists`.
        ("hotels_start", "<i8"),
        ("hotels_stop", "<i8"),
        ("filters_start", "<i8"),
        ("filters_stop", "<i8"),
        ("events_start", "<i8"),
        ("events_stop", "<i8"),
        ("clicks_start", "<i8"),
        ("clicks_stop", "<i8"),
    ]
)


class Lists(NamedTuple):
    """Features and scores come back with one row per hotel, list after list in the order of `contexts`."""

    contexts: Records  # CONTEXT
    impressions: Ints
    prices: Floats  # NaN where unknown
    filters: Ints
    events: Records  # EVENT: sessions' events, oldest first
    clicks: Records  # CLICK: users' clickouts, oldest first

    @property
    def lengths(self) -> Ints:
        lengths: Ints = self.contexts["hotels_stop"] - self.contexts["hotels_start"]
        return lengths

    def take(self, which: slice | Ints) -> "Lists":
        """Some of the lists. Nothing but their contexts is copied."""
        return self._replace(contexts=np.ascontiguousarray(self.contexts[which]))


def one_list(
    impressions: Sequence[str],
    prices: Sequence[float | None],
    *,
    session: int = 0,
    events: bytes = b"",
    clicks: bytes = b"",
    timestamp: int | None = None,
    platform: str | None = None,
    city: str | None = None,
    device: str | None = None,
    filters: Sequence[str] = (),
) -> Lists:
    """A request's list, with the EVENT and CLICK records that the store returned for it."""
    own_events = np.frombuffer(bytearray(events), EVENT)
    own_clicks = np.frombuffer(bytearray(clicks), CLICK)
    when = (now_ms(), 0) if timestamp is None else (timestamp, 1)
    where = hash_name(platform), hash_name(city), hash_name(device)
    parts = 0, len(impressions), 0, len(filters), 0, len(own_events), 0, len(own_clicks)
    return Lists(
        np.array([(session, *when, *where, *parts)], CONTEXT),
        np.array(list(map(hash_hotel, impressions)), np.int64),
        np.array(prices, np.float32),
        np.array(list(map(hash_name, filters)), np.int64),
        own_events,
        own_clicks,
    )
