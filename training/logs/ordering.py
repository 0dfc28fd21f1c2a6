"""The one order of a log's events, from files and journals alike, with each event in it once."""

from collections import Counter

import numpy as np

from ranker.arrays import Bools, Ints
from ranker.ids import NONE
from training.logs.arrays import Arrays

UNTIMED = "no timestamp in a session that has them"
REPEATED = "repeated event"


def order_of(arrays: Arrays, dropped: Counter[str], preferred: Bools | None = None) -> Ints:
    """The events to keep, by (session, timestamp, step, arrival).

    Of an event's copies the first is kept, or the first that is `preferred`.
    """
    events, sessions = arrays["events"], arrays["sessions"]
    kept = np.ones(len(events), bool)
    if "timed" in arrays and not (timed := arrays["timed"]).all():
        # At time 0 such an event would come first, and tell earlier clicks of their future.
        kept[~timed] = ~np.isin(sessions[~timed], sessions[timed])
        dropped[UNTIMED] += int((~kept).sum())
    repeats = _repeats(sessions, np.where(kept, events["identity"], NONE), preferred)
    kept[repeats] = False
    dropped[REPEATED] += len(repeats)
    arrivals = [arrays["arrivals"]] if "arrivals" in arrays else []  # or else they stand in that order
    order = np.lexsort((*arrivals, events["step"], events["timestamp"], sessions))
    return order[kept[order]]


def _repeats(sessions: Ints, identities: Ints, preferred: Bools | None) -> Ints:
    """The events whose session already has their identity."""
    suspects = np.flatnonzero(identities != NONE)
    if np.diff(np.sort((sessions ^ identities)[suspects])).all():  # far quicker than what follows
        return suspects[:0]
    later = [] if preferred is None else [~preferred[suspects]]
    order = suspects[np.lexsort((*later, identities[suspects], sessions[suspects]))]
    repeats: Ints = order[1:][(np.diff(sessions[order]) == 0) & (np.diff(identities[order]) == 0)]
    return repeats


def follow(order: Ints, marked: Bools) -> tuple[Ints, Ints]:
    """The `marked` events that are in `order`: each one's place there, and its number among the marked."""
    places = np.flatnonzero(marked[order])
    return places, np.flatnonzero(marked).searchsorted(order[places])
