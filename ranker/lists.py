"""Lists to rank, each with what was known when it was shown. A request is a batch of one."""

import math
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Doubles, Floats, Ints, Records
from ranker.catalogue.changes import ORIGINAL, Changes
from ranker.events import CLICK, EVENT
from ranker.ids import hash_hotel, hash_name
from ranker.schema import Scope, column_id
from ranker.timestamps import now_ms
from ranker.values import MAX_NUMBER, read_value

CONTEXT = np.dtype(
    [
        ("session", "<i8"),
        ("timestamp", "<i8"),  # of the request, in Unix milliseconds
        ("timed", "<i8"),  # 1 if the caller gave the timestamp, 0 if it is our own clock
        ("platform", "<i8"),
        ("city", "<i8"),
        ("device", "<i8"),
        ("catalogue", "<i8"),  # the version of the catalogue that it saw, or BY_TIMESTAMP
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
    # A site's own columns, of searches and of impressions alike. A bundle takes those that it knows.
    columns: Ints  # each one's `column_id`
    values: Doubles  # a row for each of `impressions`, as `read_value` gives them
    catalogue: Collection[Changes] = ()  # laid over a bundle's hotels, for each list up to its version

    @property
    def lengths(self) -> Ints:
        lengths: Ints = self.contexts["hotels_stop"] - self.contexts["hotels_start"]
        return lengths

    def take(self, which: slice | Ints) -> "Lists":
        """Some of the lists. Nothing but their contexts is copied."""
        return self._replace(contexts=np.ascontiguousarray(self.contexts[which]))

    def seeing(self, catalogue: tuple[Changes, ...]) -> "Lists":
        """The same lists, with all of these changes to their hotels."""
        contexts = self.contexts.copy()
        contexts["catalogue"] = max((changes.version for changes in catalogue), default=ORIGINAL)
        return self._replace(contexts=contexts, catalogue=catalogue)


class Sent(NamedTuple):
    """The `context` and `fields` of one list, as `Lists` holds them."""

    columns: Ints
    values: Doubles


NO_COLUMNS = np.zeros(0, np.int64)
NOTHING_SENT = Sent(NO_COLUMNS, np.zeros((0, 0)))

_FLOATS, _REPEATING = {float}, {str, bool, NoneType}
_read_repeating = lru_cache(maxsize=1 << 14)(read_value)


class ColumnError(ValueError):
    """A fault in one of a site's own columns, which the caller's message must name."""

    def __init__(self, scope: Scope, name: str, advice: object) -> None:
        super().__init__(f"{scope}.{name}: {advice}")
        self.scope, self.name, self.advice = scope, name, str(advice)


def read_sent(
    context: Mapping[str, object], fields: Mapping[str, Sequence[object] | None], length: int
) -> Sent:
    """For a list of `length` hotels."""
    columns: list[int] = []
    values: list[float] = []
    scopes: dict[Scope, Mapping[str, Any]] = {"context": context, "fields": fields}
    for scope, sent in scopes.items():
        for name, given in sent.items():
            if (column := column_id(scope, name)) in columns:
                raise ColumnError(scope, name, "it is sent twice, in different letter case")
            columns.append(column)
            try:
                is_one = scope == "context" or given is None
                values += [read_value(given)] * length if is_one else _read_values(given, length)
            except ValueError as error:
                raise ColumnError(scope, name, error) from None
    by_column = np.frombuffer(struct.pack(f"{len(values)}d", *values))  # in a third of np.array's time
    return Sent(np.array(columns, np.int64), by_column.reshape(len(columns), length).T.copy())


def _read_values(given: Sequence[Any], length: int) -> Iterable[float]:
    """`read_value` of each. A request may hold thousands, so the usual kinds are read a column at a time."""
    if len(given) != length:
        raise ValueError(f"{len(given)} values for {length} impressions; write null for an unknown one")
    types = set(map(type, given))
    if types == _FLOATS and math.hypot(*given) <= MAX_NUMBER:
        return iter(given)
    if types <= _REPEATING:
        return map(_read_repeating, given)
    return [one if type(one) is float and abs(one) <= MAX_NUMBER else read_value(one) for one in given]


def with_columns(values: Doubles, columns: Ints, wanted: Ints) -> Doubles:
    """The same rows with the `wanted` columns. Those that `columns` lacks are missing."""
    if np.array_equal(columns, wanted):
        return values
    aligned = np.full((len(values), len(wanted)), np.nan)
    _, given_at, wanted_at = np.intersect1d(columns, wanted, return_indices=True)
    aligned[:, wanted_at] = values[:, given_at]
    return aligned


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
    sent: Sent = NOTHING_SENT,
) -> Lists:
    """A request's list, with the EVENT and CLICK records that the store returned for it."""
    session_events = np.frombuffer(bytearray(events), EVENT)
    user_clicks = np.frombuffer(bytearray(clicks), CLICK)
    when = (now_ms(), 0) if timestamp is None else (timestamp, 1)
    where = hash_name(platform), hash_name(city), hash_name(device)
    parts = 0, len(impressions), 0, len(filters), 0, len(session_events), 0, len(user_clicks)
    return Lists(
        np.array([(session, *when, *where, ORIGINAL, *parts)], CONTEXT),
        np.array(list(map(hash_hotel, impressions)), np.int64),
        np.array(prices, np.float32),
        np.array(list(map(hash_name, filters)), np.int64),
        session_events,
        user_clicks,
        sent.columns,
        sent.values if len(sent.columns) else np.empty((len(impressions), 0)),
    )
