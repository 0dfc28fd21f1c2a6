"""Three margins to one order."""

import math
from typing import NamedTuple

import numpy as np

from ranker.arrays import Bools, Doubles, Floats, Ints
from ranker.jit import compiled

MODELS = ("network", "lightgbm", "xgboost")
WEIGHTS = {"network": 1.0, "lightgbm": 7.0, "xgboost": 4.0}  # the paper's section 3.5


class Scores(NamedTuple):
    """Each hotel's probability of being the one clicked."""

    network: Doubles
    lightgbm: Doubles
    xgboost: Doubles
    blend: Doubles
    known: Bools  # was the hotel listed in training?


@compiled
def blend(network: Floats, lightgbm: Doubles, xgboost: Doubles, weights: tuple[float, ...]) -> Doubles:
    """Four rows: the probability for each model's margins, then their weighted mean."""
    scores = np.empty((4, len(network)), np.float64)
    for i in range(len(network)):
        total = 0.0
        for model, margin in enumerate((np.float64(network[i]), lightgbm[i], xgboost[i])):
            scores[model, i] = 1 / (1 + math.exp(-margin))
            total += weights[model] * scores[model, i]
        scores[3, i] = total / (weights[0] + weights[1] + weights[2])
    return scores


def best_first(scores: Doubles) -> Ints:
    """Positions from the highest score down, ties in the order given."""
    return (-scores).argsort(kind="stable")
