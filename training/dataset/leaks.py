"""Notice a column that was written after its list was shown, and so tells what became of it.

A model would learn such a column and nothing else, look perfect, and fail where the column is not yet known.
"""

from collections.abc import Iterator

import numpy as np

from ranker.arrays import Bools, Doubles, Ints

FEWEST_ROWS = 20
CERTAIN = 0.95
SHORTEST_LIST = 4  # on a shorter one, most hotels are clicked anyway


def gives_away(values: Doubles, outcomes: Bools) -> bool:
    """Is there a value, or a range up to either end, with which an otherwise unusual outcome is certain?"""
    if len(outcomes) < FEWEST_ROWS or outcomes.mean() > 0.75:
        return False
    _, group, rows = np.unique(values, return_inverse=True, return_counts=True)
    hits = np.bincount(group, outcomes, len(rows))
    # So many rows that no share of CERTAIN comes about by chance, in however many ranges are tried.
    fewest = max(FEWEST_ROWS, 0.05 * outcomes.sum(), -25 / np.log(max(outcomes.mean(), 1e-9)))
    known = len(rows) - int(np.isnan(values).any())  # NaN sorts last
    return any(
        ((some_rows >= fewest) & (some_hits >= CERTAIN * some_rows)).any()
        for some_rows, some_hits in zip(_ranges(rows, known), _ranges(hits, known), strict=True)
    )


def _ranges(sums: Doubles | Ints, known: int) -> Iterator[Doubles | Ints]:
    """Sums by value; then over the lowest values, and over the highest."""
    yield sums
    yield sums[:known].cumsum()
    yield sums[:known][::-1].cumsum()
