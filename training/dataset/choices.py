"""Which hotel of each list was chosen, and the loss of margins against that, for all three models.

Under the softmax loss, a hotel's chance is `attention * exp(margin)` over its list's sum of the same, and the
loss is minus the logarithm of the chosen hotel's chance. The paper's binary loss judges each hotel alone.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ranker.arrays import Array, Floats, Ints, offsets
from ranker.jit import compiled


class Choices(NamedTuple):
    lengths: Ints  # per list
    weights: Floats  # per list
    labels: Floats  # per row: 1 for the chosen hotel of each list
    attention: Floats  # per row: in proportion to the chance that it was seen, so 0 if it was not shown

    @classmethod
    def joined(cls, parts: Sequence["Choices"]) -> "Choices":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, lists: Ints, rows: Ints) -> "Choices":
        return Choices(self.lengths[lists], self.weights[lists], self.labels[rows], self.attention[rows])

    def sampled(self, chances: Floats) -> tuple[Ints, "Choices"]:
        """The rows that were drawn, each with its chance above 0, and the choices among them.

        A rarely drawn row is likelier to be there because it was chosen, just as if it had more attention.
        """
        rows = np.flatnonzero(chances)
        lengths = np.diff(rows.searchsorted(offsets(self.lengths)))
        return rows, Choices(lengths, self.weights, self.labels[rows], self.attention[rows] / chances[rows])

    def binary_weights(self) -> Floats:
        """Per row, for the binary loss, in which an unclicked row stands for those that were not drawn."""
        return np.asarray(self.weights.repeat(self.lengths) * np.where(self.labels, 1, self.attention))

    def gradients(self, margins: Array) -> tuple[Floats, Floats]:
        """Of the summed loss by each margin: the first and the second."""
        return _softmax(margins.reshape(-1), self)[1:]

    def loss(self, margins: Array) -> float:
        """The mean over the lists."""
        return _softmax(margins.reshape(-1), self)[0] / float(self.weights.sum(dtype=np.float64))


class Loss(NamedTuple):
    """A mean loss, and its derivative by each margin."""

    value: Callable[[Choices, Floats], float]
    slopes: Callable[[Choices, Floats], Floats]


def _softmax_slopes(choices: Choices, margins: Floats) -> Floats:
    return np.asarray(choices.gradients(margins)[0] / len(choices.lengths))


def _binary_value(choices: Choices, margins: Floats) -> float:
    losses = np.logaddexp(0, np.where(choices.labels, -margins, margins))
    return float(np.average(losses, weights=choices.binary_weights()))


def _binary_slopes(choices: Choices, margins: Floats) -> Floats:
    return np.asarray((expit(margins) - choices.labels) * choices.binary_weights() / len(margins))


LOSSES = {"softmax": Loss(Choices.loss, _softmax_slopes), "binary": Loss(_binary_value, _binary_slopes)}


@compiled
def _softmax(margins: Array, choices: Choices) -> tuple[float, Floats, Floats]:
    first, second = np.empty(len(margins), np.float32), np.empty(len(margins), np.float32)
    loss, start = 0.0, 0
    for index in range(len(choices.lengths)):
        rows, weight = range(start, start + choices.lengths[index]), choices.weights[index]
        highest, total = -math.inf, 0.0
        for row in rows:
            if choices.attention[row]:
                highest = max(highest, margins[row])
        for row in rows:
            first[row] = choices.attention[row] * math.exp(np.float32(min(margins[row] - highest, 0)))
            total += first[row]
        for row in rows:
            chance = first[row] / total
            first[row] = weight * (chance - choices.labels[row])
            second[row] = weight * chance * (1 - chance)
            if choices.labels[row]:
                loss += weight * (math.log(total / choices.attention[row]) + highest - margins[row])
        start += choices.lengths[index]
    return loss, first, second
