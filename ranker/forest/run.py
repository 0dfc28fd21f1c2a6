"""Score rows against a lowered forest, 32 or 128 at a time."""

from pathlib import Path
from typing import Self

import numpy as np

from ranker.arrays import Array, Doubles, Floats, Ints
from ranker.forest.cuts import COLUMNS_PER_BAND, Bands, quantise
from ranker.forest.lower import lower
from ranker.forest.parse import Trees, parse_lightgbm, parse_xgboost
from ranker.forest.vectors import GROUP, LANES, MANY_LANES, add_leaves, aligned_bytes, walk, walk_many
from ranker.jit import compiled


class Forest:
    """A forest whose trees add up to a margin. It never changes, so threads may share it."""

    def __init__(self, trees: Trees) -> None:
        self.trees = trees
        self.feature_count = trees.feature_count
        self.tree_count = len(trees.roots) - 1
        self._base_margin = trees.base_margin
        bands, program, self._piece_tree, self._numbers = lower(trees)
        self._arrays = (*bands, *program)  # numba takes bare arrays far faster than named tuples

    @classmethod
    def from_lightgbm(cls, path: Path | str) -> Self:
        """Load a model in LightGBM's text format, or raise BundleError."""
        return cls(parse_lightgbm(Path(path)))

    @classmethod
    def from_xgboost(cls, path: Path | str) -> Self:
        """Load a model in XGBoost's UBJSON format, or raise BundleError."""
        return cls(parse_xgboost(Path(path)))

    def margins(self, rows: Floats) -> Doubles:
        """Each row's margin, which does not depend on the other rows."""
        return _score(self._bits(rows), self._base_margin, _NO_TRACE, *self._arrays)

    def leaves(self, rows: Floats) -> Ints:
        """The leaf that each row reaches in each tree, as the library's `pred_leaf` gives it."""
        slots = np.empty((len(rows), len(self._numbers)), np.uint8)
        _score(self._bits(rows), self._base_margin, slots, *self._arrays)
        leaves = np.zeros((self.tree_count, len(rows)), np.int64)
        np.add.at(leaves, self._piece_tree, np.take_along_axis(self._numbers, slots.T, axis=1))
        return leaves.T

    def _bits(self, rows: Floats) -> Array:
        if rows.dtype != np.float32 or rows.shape[1:] != (self.feature_count,):
            raise ValueError(f"Expected float32 rows of {self.feature_count}, not {rows.dtype} {rows.shape}")
        bits = np.ascontiguousarray(rows).view(np.int32)
        bits.flags.writeable = False  # or read-only rows would have the kernel compiled a second time
        return bits


_NO_TRACE = np.empty((0, 0), np.uint8)


@compiled
def _score(
    bits: Array,
    base_margin: float,
    trace: Array,
    features: Array,
    cuts: Array,
    pivots: Array,
    starts: Ints,
    addresses: Array,
    operands: Array,
    values: Floats,
) -> Doubles:
    """The margins. If `trace` has columns, it gets each row's slot in each piece."""
    margins = np.empty(len(bits), np.float64)
    totals = np.empty(MANY_LANES, np.float64)
    start = 0
    while start < len(bits):
        lanes = MANY_LANES if len(bits) - start > MANY_LANES // 2 else LANES
        count = min(lanes, len(bits) - start)
        columns, slots = aligned_bytes(COLUMNS_PER_BAND * len(features) * lanes), aligned_bytes(GROUP * lanes)
        by_band = columns.reshape((COLUMNS_PER_BAND, len(features), lanes))
        rows = bits[
            start : start + count
        ].copy()  # into the cache, which columns read in turn are slow to fill
        quantise(rows, Bands(features, cuts, pivots), by_band)
        for lane in range(lanes):
            totals[lane] = base_margin
        for group in range(len(starts) - 1):
            if lanes == LANES:
                walk(columns, addresses, operands, starts[group], starts[group + 1], slots)
            else:
                walk_many(columns, addresses, operands, starts[group], starts[group + 1], slots)
            add_leaves(values, group, slots, lanes, count, totals)
            for piece in range(GROUP * group, min(GROUP * (group + 1), trace.shape[1])):
                for lane in range(count):
                    trace[start + lane, piece] = slots[piece % GROUP * lanes + lane]
        for lane in range(count):
            margins[start + lane] = totals[lane]
        start += count
    return margins
