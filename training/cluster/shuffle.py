"""A log's cleaned rows on their way between tasks: files that hold one piece for each receiver."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranker.arrays import Ints, offsets, spans
from ranker.events import Action
from training.logs.assembly import Arrays

PER_EVENT = ("events", "timed", "sessions", "users")
PER_LIST = {"impressions": "hotels", "prices": "hotels", "filters": "filters"}  # and what counts them
NAMES = (*PER_EVENT, "shown", *PER_LIST)


class Picker:
    """Picks rows, each clickout with its list."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._clickouts = arrays["events"]["action"] == Action.CLICKOUT
        self._lists = offsets(self._clickouts)
        self._edges = {part: offsets(arrays["shown"][part]) for part in set(PER_LIST.values())}

    def pick(self, rows: Ints, *, bare: bool = False) -> Arrays:
        """`bare` clickouts lose their lists, so that they are history and no examples."""
        lists = self._lists[rows[self._clickouts[rows]]]
        picked = {name: self._arrays[name][rows] for name in PER_EVENT}
        picked["shown"] = self._arrays["shown"][lists]
        for name, part in PER_LIST.items():
            picked["shown"][part] *= not bare
            starts = self._edges[part][lists]
            picked[name] = self._arrays[name][spans(starts, starts + picked["shown"][part])]
        return picked


def by_receiver(receivers: Ints, count: int) -> list[Ints]:
    """For each receiver, the indices that name it, in order."""
    order = np.argsort(receivers, kind="stable")
    return np.split(order, receivers[order].searchsorted(np.arange(1, count)))


class Parcel(NamedTuple):
    path: Path
    starts: Ints  # of each receiver's piece


def send(path: Path, pieces: Iterable[Arrays]) -> Parcel:
    starts = []
    with path.open("wb") as file:
        for piece in pieces:
            starts.append(file.tell())
            for name in NAMES:
                np.save(file, piece[name], allow_pickle=False)
    return Parcel(path, np.array(starts))


def receive(parcels: Sequence[Parcel], receiver: int) -> Iterator[Arrays]:
    for path, starts in parcels:
        with path.open("rb") as file:
            file.seek(starts[receiver])
            yield {name: np.load(file) for name in NAMES}
