"""Rows of different lengths, laid end to end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ranker.arrays import Array, Ints, offsets
from ranker.jit import compiled


class Runs(NamedTuple):
    starts: Ints  # one more than there are rows
    items: Array

    def at(self, row: int) -> Array:
        return self.items[self.starts[row] : self.starts[row + 1]]

    def take(self, rows: Ints) -> "Runs":
        firsts = self.starts[rows]
        starts, size = offsets(self.starts[rows + 1] - firsts), self.items.itemsize
        items = np.empty(starts[-1], self.items.dtype)
        _copy(items.view(np.uint8), starts * size, self.items.view(np.uint8), firsts * size)
        return Runs(starts, items)

    @classmethod
    def joined(cls, parts: Sequence["Runs"]) -> "Runs":
        lengths = np.concatenate([np.diff(part.starts) for part in parts])
        return cls(offsets(lengths), np.concatenate([part.items for part in parts]))


@compiled
def _copy(target: Array, starts: Ints, source: Array, firsts: Ints) -> None:
    """NumPy would need an index of eight bytes for each byte of text."""
    for row in range(len(firsts)):
        run, original = target[starts[row] : starts[row + 1]], source[firsts[row] :]
        for i in range(len(run)):
            run[i] = original[i]
