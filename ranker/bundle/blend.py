"""Three margins to one order."""

import math
from typing import Literal, NamedTuple

import numpy as np

from ranker.arrays import Bools, Doubles, Floats, Ints
from ranker.jit import compiled

MODELS = ("network", "lightgbm", "xgboost")
PAPER_WEIGHTS = {"network": 1.0, "lightgbm": 7.0, "xgboost": 4.0}  # the paper's section 3.5

# What the models were trained to tell: which hotel of a list is clicked, or whether each one is.
Loss = Literal["softmax", "binary"]


class Scores(NamedTuple):
    """By the goal: each hotel's probability of being the one clicked or booked, or its value expected."""

    network: Doubles
    lightgbm: Doubles
    xgboost: Doubles
    blend: Doubles
    known: Bools  # was the hotel listed in training?


@compiled
def _blend_margins(
    network: Floats, lightgbm: Doubles, xgboost: Doubles, weights: tuple[float, ...], lengths: Ints
) -> Doubles:
    """Four rows: the softmax within each list of each model's margins, then of their weighted sum.

    A model that is too high or too low throughout changes nothing, and its weight makes up for its scale.
    """
    scores = np.empty((4, len(network)), np.float64)
    for i in range(len(network)):
        scores[0, i], scores[1, i], scores[2, i] = network[i], lightgbm[i], xgboost[i]
        scores[3, i] = weights[0] * scores[0, i] + weights[1] * lightgbm[i] + weights[2] * xgboost[i]
    for row in scores:
        start = 0
        for length in lengths:
            highest, total = -math.inf, 0.0
            for i in range(start, start + length):
                highest = max(highest, row[i])
            for i in range(start, start + length):
                row[i] = math.exp(row[i] - highest)
                total += row[i]
            for i in range(start, start + length):
                row[i] /= total
            start += length
    return scores


@compiled
def _blend_probabilities(
    network: Floats, lightgbm: Doubles, xgboost: Doubles, weights: tuple[float, ...], _lengths: Ints
) -> Doubles:
    """Four rows: the probability for each model's margins, then their weighted mean, as in the paper."""
    scores = np.empty((4, len(network)), np.float64)
    for i in range(len(network)):
        total = 0.0
        for model, margin in enumerate((np.float64(network[i]), lightgbm[i], xgboost[i])):
            scores[model, i] = 1 / (1 + math.exp(-margin))
            total += weights[model] * scores[model, i]
        scores[3, i] = total / (weights[0] + weights[1] + weights[2])
    return scores


BLENDS = {"softmax": _blend_margins, "binary": _blend_probabilities}


def best_first(scores: Doubles) -> Ints:
    """Positions from the highest score down, ties in the order given."""
    return (-scores).argsort(kind="stable")
