"""Cleaned rows as named arrays, which can be joined end to end and picked from."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

import numpy as np

from ranker.arrays import Array, Ints, offsets, spans
from ranker.events import Action

Arrays = dict[str, Array]
Unit = Literal["events", "lists", "hotels", "filters"]

# A list, until the chunks are joined. Its hotels and filters follow those of the one before.
SHOWN = np.dtype(
    [(name, "<i8") for name in ("platform", "city", "device", "search", "shown_at", "hotels", "filters")]
    + [("hidden", "?"), ("in_row", "?")]
)

# What each array has an entry for. A site's own columns go by their labels, and so by their scopes.
UNITS: dict[str, Unit] = {
    **dict.fromkeys(("events", "timed", "sessions", "users", "links", "arrivals"), "events"),
    **dict.fromkeys(("shown", "askers", "context"), "lists"),
    **dict.fromkeys(("impressions", "prices", "outcomes", "fields"), "hotels"),
    "filters": "filters",
}


def unit_of(name: str) -> Unit:
    return UNITS[name.partition(".")[0]]


class Pile:
    """Parts, end to end. An array that only some of them have is NaN, or else zero, for the others."""

    def __init__(self) -> None:
        # Many small arrays would leave holes in the heap when joined; one buffer grows in place.
        self._buffers: defaultdict[str, bytearray] = defaultdict(bytearray)
        self._dtypes: dict[str, np.dtype[np.generic]] = {}
        self._lengths: Counter[Unit] = Counter()

    def add(self, part: Arrays) -> None:
        for name, array in part.items():
            self._dtypes[name] = array.dtype
            self._pad(name)
            self._buffers[name] += array.tobytes()
        self._lengths.update({unit_of(name): len(array) for name, array in part.items()})

    def take(self) -> Arrays:
        """Everything, which leaves the pile empty."""
        for name in self._buffers:
            self._pad(name)
        self._lengths.clear()
        return {
            name: np.frombuffer(self._buffers.pop(name), self._dtypes[name]) for name in list(self._buffers)
        }

    def _pad(self, name: str) -> None:
        dtype = self._dtypes[name]
        missing = self._lengths[unit_of(name)] - len(self._buffers[name]) // dtype.itemsize
        self._buffers[name] += np.full(missing, math.nan if dtype.kind == "f" else 0, dtype).tobytes()


def join(parts: Iterable[Arrays]) -> Arrays:
    pile = Pile()
    for part in parts:
        pile.add(part)
    return pile.take()


class Picker:
    """Picks lists with their hotels, or events with the lists of those that are clickouts."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._edges = {part: offsets(arrays["shown"][part]) for part in ("hotels", "filters")}
        if "events" in arrays:
            self._clickouts = arrays["events"]["action"] == Action.CLICKOUT
            self._lists = offsets(self._clickouts)

    def events(self, rows: Ints, *, bare: bool = False) -> Arrays:
        """`bare` clickouts lose their lists, so that they are history and no examples."""
        picked = {name: array[rows] for name, array in self._arrays.items() if unit_of(name) == "events"}
        return picked | self.lists(self._lists[rows[self._clickouts[rows]]], bare=bare)

    def lists(self, lists: Ints, *, bare: bool = False) -> Arrays:
        shown, entries = self._arrays["shown"][lists], {"lists": lists}
        for part, edges in self._edges.items():
            shown[part] *= not bare
            entries[part] = spans(edges[lists], edges[lists] + shown[part])
        arrays = ((name, array) for name, array in self._arrays.items() if unit_of(name) != "events")
        return {name: array[entries[unit_of(name)]] for name, array in arrays} | {"shown": shown}
