"""Small sums that several features need. All of them pass over NaN, which means missing."""

import math

from ranker.arrays import Floats
from ranker.jit import inner


@inner
def fill(values: Floats, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@inner
def seconds(earlier: int, later: int) -> float:
    """Between two timestamps. Clocks that disagree give 0, never a negative time."""
    return max(later - earlier, 0) / 1000


@inner
def mean(values: Floats) -> float:
    total, count = 0.0, 0.0
    for value in values:
        if not math.isnan(value):
            total += value
            count += 1
    return total / count


@inner
def lesser(first: float, second: float) -> float:
    return second if second < first or math.isnan(first) else first


@inner
def greater(first: float, second: float) -> float:
    return second if second > first or math.isnan(first) else first


@inner
def subtract(differences: Floats, values: Floats, base: float) -> None:
    for i in range(len(values)):
        differences[i] = values[i] - base


@inner
def rank(ranks: Floats, values: Floats, ordered: Floats) -> int:
    """Give each value the number of smaller ones. Leaves them sorted in `ordered`, and returns how many."""
    count = 0
    for value in values:
        if not math.isnan(value):
            ordered[count] = value
            count += 1
    # A Shell sort, because numba takes seconds to compile its own.
    for gap in (301, 132, 57, 23, 10, 4, 1):
        for i in range(gap, count):
            value, j = ordered[i], i
            while j >= gap and ordered[j - gap] > value:
                ordered[j] = ordered[j - gap]
                j -= gap
            ordered[j] = value
    for i in range(len(values)):
        below, width = 0, count
        while width > 1:
            half = width // 2
            below += half * (ordered[below + half - 1] < values[i])
            width -= half
        ranks[i] = math.nan if math.isnan(values[i]) else below
    return count
