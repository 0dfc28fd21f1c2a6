"""A log's cleaned rows on their way between tasks: files that hold one piece for each receiver."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranker.arrays import Ints
from training.logs.arrays import Arrays


def by_receiver(receivers: Ints, count: int) -> list[Ints]:
    """For each receiver, the indices that name it, in order."""
    order = np.argsort(receivers, kind="stable")
    return np.split(order, receivers[order].searchsorted(np.arange(1, count)))


class Parcel(NamedTuple):
    path: Path
    starts: Ints  # of each receiver's piece
    names: list[str]  # of the arrays that each piece has


def send(path: Path, pieces: Iterable[Arrays]) -> Parcel:
    starts, names = [], list[str]()
    with path.open("wb") as file:
        for piece in pieces:
            starts.append(file.tell())
            names = names or list(piece)
            for name in names:
                np.save(file, piece[name], allow_pickle=False)
    return Parcel(path, np.array(starts), names)


def receive(parcels: Sequence[Parcel], receiver: int) -> Iterator[Arrays]:
    for path, starts, names in parcels:
        with path.open("rb") as file:
            file.seek(starts[receiver])
            yield {name: np.load(file) for name in names}
