"""How far a list's inputs lie from those that a bundle was trained on.

Each number becomes its percentile in the training data, where ties count half. The mean of those is 0.5
without drift, whatever the distribution, and nears 0 or 1 as the values move away. Sums and counts are all
that it needs, so Prometheus can add up any replicas over any time.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from app.metrics import INPUT_PERCENTILES, INPUT_VALUES, UNKNOWN_INPUTS, Metrics
from ranker.arrays import Doubles, Floats, Ints
from ranker.bundle.bundle import Bundle
from ranker.bundle.encoding import KNOTS
from ranker.features import compute
from ranker.features.columns import derived_from
from ranker.lists import Lists
from ranker.tables import RARE

BUILT_IN = ("price", "length", "stars", "rating", "city", "platform", "device")
MOST_ROWS = 50  # that are looked at in one list


class Reading(NamedTuple):
    rows: int
    unknown: Ints  # for each input
    percentiles: Doubles  # their sum, for each input that is a number


class Drift:
    def __init__(self, bundle: Bundle) -> None:
        """The reference is the network's encoding. A number that never varied in training has none."""
        labels = {name: name for name in BUILT_IN} | {
            column.label + derived_from(column)[0].suffix: column.label for column in bundle.schema.columns
        }
        features, encoding = bundle.features, bundle.encoding
        inputs = [at for at, feature in enumerate(features) if feature.name in labels]
        encoded = np.flatnonzero(np.isin(encoding.number_columns, inputs))
        numbers = encoding.number_columns[encoded].tolist()
        categories = [at for at in inputs if features[at].kind == "category"]

        self._bundle, self._columns = bundle, bundle.columns[numbers + categories]
        self._labels = [labels[features[at].name] for at in numbers + categories]
        self._knots = np.full((len(numbers), KNOTS), np.inf, np.float32)
        self._percentiles = np.ones((len(numbers), 2 * KNOTS + 1))
        for number, row in enumerate(encoded):
            knots, percentiles = _steps(encoding.knots[row], encoding.gauss[row])
            self._knots[number, : len(knots)] = knots
            self._percentiles[number, : len(percentiles)] = percentiles

    def read(self, lists: Lists) -> Reading:
        matrix = compute(lists, self._bundle.tables, self._columns, self._bundle.manifest.clock).matrix
        matrix = matrix[:: math.ceil(len(matrix) / MOST_ROWS) or 1]
        count, unknown = len(self._knots), np.isnan(matrix)
        unknown[:, count:] |= matrix[:, count:] == RARE
        numbers = matrix[:, :count, None]
        # As `_steps` counts: even between two knots, and odd at one. NaN is at step 0, which adds nothing.
        steps = (self._knots < numbers).sum(axis=2) + (self._knots <= numbers).sum(axis=2)
        return Reading(
            len(matrix), unknown.sum(axis=0), self._percentiles[np.arange(count), steps].sum(axis=0)
        )

    def count(self, reading: Reading, metrics: Metrics) -> None:
        for label, unknown in zip(self._labels, reading.unknown.tolist(), strict=True):
            metrics.count_named(INPUT_VALUES, label, reading.rows)
            metrics.count_named(UNKNOWN_INPUTS, label, unknown)
        for label, percentiles in zip(self._labels, reading.percentiles.tolist(), strict=False):
            metrics.count_named(INPUT_PERCENTILES, label, percentiles)


def _steps(knots: Floats, gauss: Floats) -> tuple[Floats, Doubles]:
    """The distinct knots, and the percentile below the first, at it, between it and the next, and so on."""
    distinct, first = np.unique(knots, return_index=True)
    at_knots = [NormalDist().cdf(score * math.sqrt(2)) for score in gauss[first].tolist()]
    between = np.interp(np.arange(2 * len(distinct) - 1) / 2, np.arange(len(distinct)), at_knots)
    return distinct, np.concatenate([[0], between, [1]])
