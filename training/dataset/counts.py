"""How often each id occurs, in a form that adds up over the partitions of a log."""

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ranker.arrays import Ints

Result = TypeVar("Result")


@dataclass(frozen=True)
class Counts:
    ids: Ints  # distinct and sorted
    counts: Ints

    @classmethod
    def of(cls, values: Ints) -> "Counts":
        return cls(*np.unique(values, return_counts=True))

    @classmethod
    def weighted(cls, values: Ints, weights: Ints) -> "Counts":
        ids, index = np.unique(values, return_inverse=True)
        return cls(ids, np.bincount(index, weights, len(ids)).astype(np.int64))

    def __add__(self, other: "Counts") -> "Counts":
        ids, counts = np.r_[self.ids, other.ids], np.r_[self.counts, other.counts]
        order = np.argsort(ids, kind="stable")  # which merges two sorted runs in one pass
        ids = ids[order]
        firsts = np.flatnonzero(np.diff(ids, prepend=~ids[:1]))
        return Counts(ids[firsts], np.add.reduceat(counts[order], firsts))


def total(parts: Iterable[Result]) -> Result:
    """Add results as they come, so that they are never all in memory."""
    return functools.reduce(operator.add, parts)
