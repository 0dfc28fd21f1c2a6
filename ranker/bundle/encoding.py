"""Features as the network takes them: numbers normalised two ways, and rows of one embedding table."""

import math
from typing import NamedTuple

import numpy as np

from ranker.arrays import Array, Floats, Ints
from ranker.events import TRIVAGO_ACTIONS
from ranker.features import Features
from ranker.jit import compiled, inner

KNOTS = 32
CACHED_ROWS = 64  # few enough to stay in the cache while each of their columns is read in turn


class Encoding(NamedTuple):
    number_columns: Ints
    knots: Floats  # (number, KNOTS): rising quantiles, the last one repeated to the end
    gauss: Floats  # RankGauss at each knot
    code_columns: Ints
    code_starts: Ints  # a category's first row in the embedding table
    code_ends: Ints  # and its last, which larger values share
    first_hotel: (
        Ints  # one row number: the table starts with "no event" and the actions, and the hotels follow
    )


def empty_encoding(own_actions: int = 0) -> Encoding:
    integers, knots = np.zeros(0, np.int64), np.zeros((0, KNOTS), np.float32)
    first_hotel = np.array([1 + TRIVAGO_ACTIONS + own_actions], np.int64)
    return Encoding(integers, knots, knots, integers, integers, integers, first_hotel)


class Inputs(NamedTuple):
    """The inputs of `network.onnx`, by name."""

    numbers: Floats  # (row, 2 x number): min-max, or -1 if missing; then RankGauss, or 0
    codes: Ints  # (row, category)
    owners: Ints  # the list of each row
    history: Ints  # (list, event, 2), padded to the longest
    events: Ints  # per list; an empty session counts as one "no event"


def encode(features: Features, encoding: Encoding) -> Inputs:
    return Inputs(*_encode(features.matrix, features.lengths, features.history, encoding))


@inner
def _normalise(numbers: Floats, matrix: Floats, encoding: Encoding) -> None:
    count = len(encoding.number_columns)
    for n in range(count):
        column, knots, gauss = encoding.number_columns[n], encoding.knots[n], encoding.gauss[n]
        low, high = knots[0], knots[KNOTS - 1]
        above, by_range, by_rank = np.float32(math.nan), np.float32(0), np.float32(0)
        for row in range(len(matrix)):
            value = matrix[row, column]
            if math.isnan(value):
                numbers[row, n], numbers[row, count + n] = -1, 0
                continue
            if value != above:  # many features are the same all down a list
                above, value = value, min(max(value, low), high)
                k = 0
                for stride in (16, 8, 4, 2, 1):
                    k += stride * (knots[k + stride] < value)
                share = (value - knots[k]) / (knots[k + 1] - knots[k]) if value > low else np.float32(0)
                by_range = (value - low) / (high - low) if value > low else np.float32(0)
                by_rank = gauss[k] + share * (gauss[k + 1] - gauss[k])
            numbers[row, n], numbers[row, count + n] = by_range, by_rank


@compiled
def _encode(
    matrix: Floats, lengths: Ints, history: Array, encoding: Encoding
) -> tuple[Floats, Ints, Ints, Ints, Ints]:
    numbers = np.empty((len(matrix), 2 * len(encoding.number_columns)), np.float32)
    for start in range(0, len(matrix), CACHED_ROWS):
        _normalise(numbers[start : start + CACHED_ROWS], matrix[start : start + CACHED_ROWS], encoding)

    codes = np.empty((len(matrix), len(encoding.code_columns)), np.int64)
    for row in range(len(matrix)):
        for c in range(len(encoding.code_columns)):
            value = matrix[row, encoding.code_columns[c]]
            code = 0 if math.isnan(value) else int(value) + 1
            codes[row, c] = min(encoding.code_starts[c] + code, encoding.code_ends[c])

    owners, events = np.empty(len(matrix), np.int64), np.empty(len(lengths), np.int64)
    row, longest = 0, 1
    for owner in range(len(lengths)):
        for _ in range(lengths[owner]):
            owners[row] = owner
            row += 1
        events[owner] = 1
        while events[owner] < history.shape[1] and history[owner, events[owner], 1]:
            events[owner] += 1
        longest = max(longest, events[owner])
    pairs = np.empty((len(lengths), longest, 2), np.int64)
    for owner in range(len(lengths)):
        for e in range(longest):
            pairs[owner, e, 0] = encoding.first_hotel[0] + history[owner, e, 0] + 1
            pairs[owner, e, 1] = history[owner, e, 1]
    return numbers, codes, owners, pairs, events
