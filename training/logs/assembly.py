"""Join a log's chunks: each event once, in order."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ranker.arrays import Array, Bools, Ints, Records, offsets, spans
from ranker.errors import AhaError
from ranker.events import UNLISTED, Action
from ranker.ids import NONE, hash_hotel
from ranker.lists import NO_COLUMNS
from training.logs.chunks import NOT_LISTED, clean
from training.logs.formats import read_rows
from training.logs.layouts import HOTELS, LOG
from training.logs.log import CLICKOUT, Log
from training.logs.rows import Arrow, Tally
from training.logs.strangers import Sharing

UNTIMED = "no timestamp in a session that has them"
REPEATED = "repeated event"
NO_LIST = "clickout without a list"

Arrays = dict[str, Array]  # cleaned rows in order of arrival, as in `Chunk.arrays`


@dataclass
class Reading:
    """What reading has found besides the rows."""

    tally: Tally = field(default_factory=Tally)
    simulated: bool = False
    clock_ids: bool = False
    names: dict[int, str] = field(default_factory=dict)
    headers: dict[Path, list[str]] = field(default_factory=dict)
    texts: list[Arrow] = field(default_factory=list)

    def chunks(self, paths: Sequence[Path], keep_text: bool = False) -> Iterator[Arrays]:
        hash_once = functools.cache(hash_hotel.__wrapped__)  # its own cache is sized for serving
        for rows in read_rows(paths, LOG, self.tally, beside=HOTELS):
            chunk = clean(rows, hash_once, keep_text)
            self.texts.append(chunk.text)
            self.names.update(chunk.names)
            self.headers[rows.source.path] = rows.source.header
            self.simulated |= chunk.simulated
            self.clock_ids |= chunk.clock_ids
            yield chunk.arrays
        hash_once.cache_clear()
        pa.default_memory_pool().release_unused()


def read_log(paths: Sequence[Path], *, keep_text: bool = False) -> Log:
    """Read files and folders as one log. With `keep_text`, `Log.text` holds each event as written."""
    reading = Reading()
    arrays = join(reading.chunks(paths, keep_text))
    if not len(arrays.get("events", ())):
        raise empty_log(paths, reading.tally.dropped)
    log, order = assemble(arrays, reading)
    Sharing.of(log).require_own_sessions(clock_ids=reading.clock_ids)
    return replace(log, text=pa.concat_tables(reading.texts).take(order)) if keep_text else log


def empty_log(paths: Sequence[Path], dropped: Counter[str]) -> AhaError:
    advice = f"Rows were dropped for: {', '.join(dropped)}." if dropped else "Check the path."
    return AhaError(f"The log is empty: no event in {', '.join(map(str, paths))}. {advice}")


def join(parts: Iterable[Arrays]) -> Arrays:
    # Many small arrays would leave holes in the heap when joined; one buffer grows in place.
    buffers: defaultdict[str, bytearray] = defaultdict(bytearray)
    dtypes = {}
    for part in parts:
        for name, array in part.items():
            buffers[name] += array.tobytes()
            dtypes[name] = array.dtype
    return {name: np.frombuffer(buffer, dtypes[name]) for name, buffer in buffers.items()}


def assemble(arrays: Arrays, reading: Reading) -> tuple[Log, Ints]:
    """The log of whole sessions, and the rows that its events were. It empties `arrays`, to free them."""
    dropped = reading.tally.dropped
    order = order_of(arrays, dropped)
    arrived = np.flatnonzero(arrays["events"]["action"] == Action.CLICKOUT)
    events, sessions = arrays.pop("events").take(order), arrays.pop("sessions")[order]
    at = np.flatnonzero(events["action"] == Action.CLICKOUT)
    clickouts, hotels, filters = _clickouts(
        events, at, arrays.pop("shown"), arrived.searchsorted(order[at]), dropped
    )
    log = Log(
        events=events,
        sessions=sessions,
        users=arrays.pop("users")[order],
        clickouts=clickouts,
        impressions=arrays.pop("impressions")[hotels],
        prices=arrays.pop("prices")[hotels],
        filters=arrays.pop("filters")[filters],
        columns=NO_COLUMNS,
        values=np.empty((len(hotels), 0)),
        dropped=+dropped,
        simulated=reading.simulated,
        names=reading.names,
        headers=reading.headers,
    )
    return log, order


def order_of(arrays: Arrays, dropped: Counter[str]) -> Ints:
    return _order(arrays["events"], arrays["sessions"], arrays["timed"], dropped)


def _order(events: Records, sessions: Ints, timed: Bools, dropped: Counter[str]) -> Ints:
    """The events to keep, by (session, timestamp, step, arrival)."""
    kept = np.ones(len(events), bool)
    if not timed.all():
        # At time 0 such an event would come first, and tell earlier clicks of their future.
        kept[~timed] = ~np.isin(sessions[~timed], sessions[timed])
        dropped[UNTIMED] = int((~kept).sum())
    repeats = _repeats(sessions, np.where(kept, events["identity"], NONE))
    kept[repeats] = False
    dropped[REPEATED] = len(repeats)
    order = np.lexsort((events["step"], events["timestamp"], sessions))
    return order[kept[order]]


def _repeats(sessions: Ints, identities: Ints) -> Ints:
    """The events whose session already has their identity."""
    suspects = np.flatnonzero(identities != NONE)
    if np.diff(np.sort((sessions ^ identities)[suspects])).all():  # far quicker than what follows
        return suspects[:0]
    order = suspects[np.lexsort((identities[suspects], sessions[suspects]))]
    repeats: Ints = order[1:][(np.diff(sessions[order]) == 0) & (np.diff(identities[order]) == 0)]
    return repeats


def _clickouts(
    events: Records, at: Ints, shown: Records, arrivals: Ints, dropped: Counter[str]
) -> tuple[Records, Ints, Ints]:
    """The usable ones among the clickouts `events[at]`, which are `shown[arrivals]`.

    With them come the indices of their hotels and of their filters, in the arrays as they arrived.
    """
    has_list = shown["hotels"][arrivals] > 0
    usable = has_list & (shown["hidden"][arrivals] | (events["position"][at] != UNLISTED))
    dropped[NO_LIST] = int((~has_list).sum())
    dropped[NOT_LISTED.reason] = int((has_list & ~usable).sum())
    arrivals = arrivals[usable]
    clickouts = np.zeros(len(arrivals), CLICKOUT)
    clickouts["event"] = at[usable]
    for name in ("platform", "city", "device", "hidden"):
        clickouts[name] = shown[name][arrivals]

    def gather(part: str) -> Ints:
        before, after = offsets(shown[part]), offsets(shown[part][arrivals])
        clickouts[f"{part}_start"], clickouts[f"{part}_stop"] = after[:-1], after[1:]
        return spans(before[arrivals], before[arrivals + 1])

    return clickouts, gather("hotels"), gather("filters")
