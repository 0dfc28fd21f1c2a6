"""Refuse a column that was written after its list was shown, and so tells what became of it.

A model would learn such a column and nothing else, look perfect, and fail where the column is not yet known.
What `/rank` was sent was known at that moment, so only a plain log's lists are in doubt.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ranker.arrays import Array, Bools, Doubles, spans
from ranker.errors import AhaError
from ranker.schema import Column
from training.dataset.sample import Sample

SHORTEST_LIST = 4  # on a shorter one, most hotels are clicked anyway
FEWEST_ROWS = 20
BY_CHANCE = 1e-9  # the most that so many rows may all have the outcome by luck
CERTAIN, NEARLY_CERTAIN = 0.99, 0.95
NOISE = 0.03  # the share of the other rows that a copy of the outcome may get wrong
USUAL = 0.75  # an outcome that is commoner than this is nearly certain anyway


def refuse_leaks(columns: Sequence[Column], sample: Sample) -> None:
    places = {column_id: place for place, column_id in enumerate(sample.columns.tolist())}
    leaks = [
        f"`{column.name}` tells which hotels were {outcome}"
        for column in columns
        if column.scope != "hotel"
        and (outcome := _told_by(column, sample.values[:, places[column.id]], sample))
    ]
    if leaks:
        raise AhaError(
            f"The outcome is given away: {', and '.join(leaks)}. Only what is known before a list is shown "
            "can rank it. Take such a column out of [learn] in the site file."
        )


def _told_by(column: Column, values: Doubles, sample: Sample) -> str | None:
    doubted = ~sample.journaled
    rows = (doubted & (sample.lengths >= SHORTEST_LIST)).repeat(sample.lengths)
    if any(gives_away(hint[rows], sample.clicked[rows]) for hint in _hints(column, values, sample)):
        return "clicked"
    return "booked" if gives_away(values[sample.clicked_rows[doubted]], sample.booked[doubted]) else None


def _hints(column: Column, values: Doubles, sample: Sample) -> Iterator[Array]:
    """A search's value is the same for all its hotels, but may point at one by its place or its price."""
    if column.scope == "fields":
        yield values
    else:
        positions = spans(np.zeros_like(sample.lengths), sample.lengths)
        yield from (values == positions, values == positions + 1, values.astype(np.float32) == sample.prices)


def gives_away(values: Array, outcomes: Bools) -> bool:
    """Is the outcome certain with one value, or with all but the commonest, or over a wide range? Or is
    the column a copy of it, but for a little noise?

    A column that is merely strong makes it nearly certain only at its very end.
    """
    if not outcomes.any() or outcomes.mean() > USUAL:
        return False
    _, group, rows = np.unique(values, return_inverse=True, return_counts=True)
    counts = np.c_[rows, np.bincount(group, outcomes)]  # by value: the rows, and those with the outcome
    fewest = max(FEWEST_ROWS, np.log(BY_CHANCE) / np.log(outcomes.mean()))

    known = counts[: len(counts) - int(np.isnan(values).any())]  # NaN sorts last
    singled_out = np.vstack([counts, counts.sum(axis=0) - counts[rows.argmax()]])
    ranges = np.vstack([known.cumsum(axis=0), known[::-1].cumsum(axis=0)])

    rows, hits = np.vstack([singled_out, ranges]).T
    is_range = np.arange(len(rows)) >= len(singled_out)
    found, mistaken = hits / outcomes.sum(), (rows - hits) / (~outcomes).sum()
    is_certain = ~is_range & (hits >= CERTAIN * rows)
    is_nearly_certain = (hits >= NEARLY_CERTAIN * rows) & (found >= 0.5)
    is_noisy_copy = (found >= NEARLY_CERTAIN) & (mistaken <= NOISE)
    return bool(((rows >= fewest) & (is_certain | is_nearly_certain | is_noisy_copy)).any())
