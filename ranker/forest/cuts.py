"""Turn values into bytes that compare exactly as the floats do.

A value becomes its rank among the forest's own cuts of that feature. A byte can rank against 255 cuts,
so each feature's cuts are dealt into bands of that many. A band gives four columns of bytes: upright or
mirrored (for a test of "goes left"), and with missing values sent left or right.
"""

from typing import NamedTuple

import numpy as np

from ranker.arrays import Array
from ranker.forest.vectors import FAN, aligned, count_below
from ranker.jit import inner

BAND = 255
COLUMNS_PER_BAND, MIRRORED, MISSING_RIGHT = 4, 2, 1
LOWEST, HIGHEST = -128, 127  # bytes are signed, because AVX2 compares no others
INFINITY = 0x7F800000  # the bits of a float32; NaNs are above


class Bands(NamedTuple):
    feature: Array
    cuts: Array  # (bands, 256) ascending ordinals, padded with one that no value exceeds
    pivots: Array  # (bands, 16) the last cut of each sixteen


def deal(feature: Array, cut: Array) -> tuple[Bands, Array, Array]:
    """The bands of these splits, then each split's band and its place there."""
    keys = (feature.astype(np.int64) << 32) + cut + 2**31
    ordered = np.sort(keys)
    distinct = ordered[np.diff(ordered, prepend=-1) > 0]
    features = distinct >> 32
    place = (np.arange(len(distinct)) - np.searchsorted(features, features)) % BAND
    band = np.cumsum(place == 0) - 1
    cuts = aligned((int(np.sum(place == 0)), FAN * FAN), np.int32)
    cuts[:] = np.iinfo(np.int32).max
    cuts[band, place] = (distinct & 0xFFFFFFFF) - 2**31
    found = np.searchsorted(distinct, keys)
    pivots = aligned((len(cuts), FAN), np.int32)
    pivots[:] = cuts[:, FAN - 1 :: FAN]
    bands = Bands(features[place == 0], cuts, pivots)
    return bands, band.astype(np.int32)[found], place.astype(np.uint8)[found]


def byte_test(
    bands: Bands, band: Array, place: Array, missing_left: Array, mirrored: Array
) -> tuple[Array, Array]:
    """The column, and the byte that it exceeds when a hotel goes right or, if mirrored, left."""
    column = len(bands.feature) * (MIRRORED * mirrored + MISSING_RIGHT * ~missing_left) + band
    return column, np.where(mirrored, BAND - 1 - place, place).astype(np.int16) + LOWEST


@inner
def quantise(bits: Array, bands: Bands, columns: Array) -> None:
    """Fill `columns[kind, band, lane]` from rows of floats, given as their bits."""
    features, cuts, pivots = bands
    for band in range(len(features)):
        feature = np.uint64(features[band])  # unsigned, which spares numba's test for a negative index
        above, low, high = ~bits[0, feature], LOWEST, HIGHEST
        for lane in range(len(bits)):
            value = bits[lane, feature]
            if value != above:  # many features are the same all down a list
                above, size = value, value & 0x7FFFFFFF
                ordinal = -size if value < 0 else size
                rank = FAN * count_below(pivots, FAN * band, ordinal)
                rank += count_below(cuts, FAN * FAN * band + rank, ordinal)
                low = LOWEST if size > INFINITY else LOWEST + rank
                high = HIGHEST if size > INFINITY else LOWEST + rank
            columns[0, band, lane], columns[MISSING_RIGHT, band, lane] = low, high
    upright, mirrored = columns[:MIRRORED].ravel(), columns[MIRRORED:].ravel()
    for at in range(len(upright)):
        mirrored[at] = ~upright[at]
