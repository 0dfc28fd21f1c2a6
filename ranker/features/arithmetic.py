"""Small sums that several features need. All of them pass over NaN, which means missing."""

import math

import numpy as np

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
def count_below(values: Floats, limit: float) -> int:
    count = np.int32(0)  # as narrow as the values, so that vector instructions compare twice as many at once
    for i in range(len(values)):
        count = np.int32(count + (values[i] < limit))
    return int(count)


@inner
def rank(ranks: Floats, values: Floats) -> int:
    """Give each value the number of smaller ones, and return how many there are.

    Comparing every pair needs no branch, which makes it quicker than sorting for any list that is allowed.
    """
    count = 0
    for i in range(len(values)):
        ranks[i] = math.nan if math.isnan(values[i]) else count_below(values, values[i])
        count += not math.isnan(values[i])
    return count


@inner
def nth_smallest(values: Floats, ranks: Floats, nth: int) -> float:
    """From 0. `ranks` is what `rank` gave them."""
    found = np.float32(-math.inf)
    for i in range(len(values)):
        if ranks[i] <= nth:
            found = max(found, values[i])
    return float(found)
