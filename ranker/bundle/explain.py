"""Why each hotel got its score: the forests' exact TreeSHAP values."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ranker.arrays import Doubles, Floats
from ranker.bundle.blend import MODELS, Scores
from ranker.bundle.bundle import Bundle
from ranker.bundle.encoding import encode
from ranker.features import Features, compute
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
        features = compute(lists, bundle.tables, bundle.columns, bundle.manifest.clock)
        if not len(matrix := features.matrix[rows]):
            return []
        # A row per hotel: each feature's contribution in log-odds, and last the forest's mean margin.
        lightgbm, xgboost = (
            np.c_[forest.values(matrix), np.full(len(matrix), forest.mean_margin)] for forest in self._forests
        )
        weights = bundle.manifest.blend["lightgbm"], bundle.manifest.blend["xgboost"]
        mean = np.average([lightgbm, xgboost], axis=0, weights=weights)
        payoffs = self._payoffs(features, rows)
        return [
            {
                "scores": {model: float(getattr(scores, model)[row]) for model in MODELS},
                **self._account(matrix[i], mean[i], lightgbm[i], xgboost[i]),
                **payoffs[i],
            }
            for i, row in enumerate(rows)
        ]

    def _payoffs(self, features: Features, rows: list[int]) -> list[dict[str, Any]]:
        """For a goal beyond clicks: `typical` times the `factors` is what a click on the hotel is worth."""
        payoff, encoding = self._bundle.payoff, self._bundle.encoding
        if payoff is None:
            return [{}] * len(rows)
        columns, terms = (
            payoff.columns(encoding),
            payoff.terms(features.matrix, encode(features, encoding))[rows],
        )
        factors = {
            self._features[column].name: np.exp(terms[:, columns == column].sum(axis=1))
            for column in np.unique(columns[terms.any(axis=0)])
        }
        return [
            {
                "payoff": {
                    "per_click": math.exp(payoff.base + terms[i].sum()),
                    "typical": math.exp(payoff.base),
                    "factors": {name: float(factor[i]) for name, factor in factors.items()},
                }
            }
            for i in range(len(rows))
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
