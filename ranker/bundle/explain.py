"""Why each hotel got its score: the forests' exact TreeSHAP values."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ranker.arrays import Doubles, Floats
from ranker.bundle.blend import MODELS, Scores
from ranker.bundle.bundle import Bundle
from ranker.features import compute
from ranker.forest import Shapley
from ranker.lists import Lists

LARGEST = 8  # features named for each hotel


class Explainer:
    """Cheap to make: the forests are laid out for it on first use. Threads may share one."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._features = bundle.features

    @cached_property
    def _forests(self) -> tuple[Shapley, Shapley]:
        return Shapley(self._bundle.lightgbm.trees), Shapley(self._bundle.xgboost.trees)

    def explain(self, lists: Lists, scores: Scores, rows: list[int]) -> list[dict[str, Any]]:
        """An explanation for each of these rows of the scores.

        `base`, the features' `contribution` and `others` add up to the two forests' margins, weighted as
        in the blend. The network has a score here, but no share in the contributions.
        """
        bundle = self._bundle
        matrix = compute(lists, bundle.tables, bundle.columns, bundle.manifest.clock).matrix[rows]
        if not len(matrix):
            return []
        # A row per hotel: each feature's contribution in log-odds, and last the forest's mean margin.
        lightgbm, xgboost = (
            np.c_[forest.values(matrix), np.full(len(matrix), forest.mean_margin)] for forest in self._forests
        )
        weights = bundle.manifest.blend["lightgbm"], bundle.manifest.blend["xgboost"]
        mean = np.average([lightgbm, xgboost], axis=0, weights=weights)
        return [
            {
                "scores": {model: float(getattr(scores, model)[row]) for model in MODELS},
                **self._account(matrix[i], mean[i], lightgbm[i], xgboost[i]),
            }
            for i, row in enumerate(rows)
        ]

    def _account(self, values: Floats, mean: Doubles, lightgbm: Doubles, xgboost: Doubles) -> dict[str, Any]:
        by_size = (-np.abs(mean[:-1])).argsort(kind="stable")
        features = [
            {
                "name": self._features[column].name,
                "meaning": self._features[column].meaning,
                "value": float(values[column]) if math.isfinite(values[column]) else None,
                "contribution": float(mean[column]),
                "lightgbm": float(lightgbm[column]),
                "xgboost": float(xgboost[column]),
            }
            for column in by_size[:LARGEST].tolist()
            if mean[column]
        ]
        return {"base": float(mean[-1]), "features": features, "others": float(mean[by_size[LARGEST:]].sum())}
