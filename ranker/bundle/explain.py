"""Why each hotel got its score: the forests' exact TreeSHAP values, and the plain reasons that they give."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ranker.arrays import Doubles, Floats
from ranker.bundle import causes
from ranker.bundle.blend import MODELS, Scores
from ranker.bundle.bundle import Bundle
from ranker.bundle.encoding import encode
from ranker.bundle.reasons import Reasoner, reason
from ranker.features import FEATURES, Features, columns_of, compute, features_of
from ranker.forest import Shapley
from ranker.lists import Lists
from ranker.rules import RULE_FEATURE

LARGEST = 8  # features named for each hotel


class Explainer:
    """Cheap to make: the forests are laid out for it on first use. Threads may share one."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._features = bundle.features
        # A reason's words may need a feature that the bundle did not learn, so all are computed.
        names = list(features_of(bundle.schema))
        self._columns = columns_of(names, bundle.schema)
        self._learnt = [names.index(feature.name) for feature in bundle.features]
        self._reasoner = Reasoner(names, self._learnt, bundle.schema, bundle.manifest.goal)

    @cached_property
    def _forests(self) -> tuple[Shapley, Shapley]:
        return Shapley(self._bundle.lightgbm.trees), Shapley(self._bundle.xgboost.trees)

    def explain(self, one_list: Lists, scores: Scores, rows: list[int]) -> list[dict[str, Any]]:
        """An explanation for each of these rows of one list, whichever others are asked for.

        `base`, the features' `contribution` and `others` add up to the two forests' margins, weighted as
        in the blend. The network has a score here, but no share in the contributions.
        """
        if not rows:
            return []
        bundle = self._bundle
        features = compute(one_list, bundle.tables, self._columns, bundle.manifest.clock)
        matrix = features.matrix.take(self._learnt, axis=1)
        # A row per hotel: each feature's contribution in log-odds, and last the forest's mean margin.
        lightgbm, xgboost = (
            np.c_[forest.values(matrix), np.full(len(matrix), forest.mean_margin)] for forest in self._forests
        )
        weights = bundle.manifest.blend["lightgbm"], bundle.manifest.blend["xgboost"]
        mean = np.average([lightgbm, xgboost], axis=0, weights=weights)
        log_payoffs, payoffs = self._payoffs(features._replace(matrix=matrix), rows)
        ids = one_list.impressions[one_list.contexts["hotels_start"].item() :][: len(matrix)]
        reasons = self._reasoner.reasons(ids, features.matrix, mean[:, :-1], log_payoffs, scores.blend, rows)
        return [
            {
                "reasons": reasons[i],
                "scores": {model: float(getattr(scores, model)[row]) for model in MODELS},
                **self._account(matrix[row], mean[row], lightgbm[row], xgboost[row]),
                **payoffs[i],
            }
            for i, row in enumerate(rows)
        ]

    def _payoffs(self, features: Features, rows: list[int]) -> tuple[Doubles, list[dict[str, Any]]]:
        """For a goal beyond clicks: `typical` times the `factors` is what a click on the hotel is worth.

        First comes the logarithm of the factors' product, for every hotel.
        """
        payoff, encoding = self._bundle.payoff, self._bundle.encoding
        if payoff is None:
            return np.zeros(len(features.matrix)), [{}] * len(rows)
        columns, terms = payoff.columns(encoding), payoff.terms(features.matrix, encode(features, encoding))
        factors = {
            self._features[column].name: np.exp(terms[:, columns == column].sum(axis=1))
            for column in np.unique(columns[terms.any(axis=0)])
        }
        return terms.sum(axis=1), [
            {
                "payoff": {
                    "per_click": math.exp(payoff.base + terms[row].sum()),
                    "typical": math.exp(payoff.base),
                    "factors": {name: float(factor[row]) for name, factor in factors.items()},
                }
            }
            for row in rows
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


def explain_rule(scores: Doubles, rows: list[int]) -> list[dict[str, Any]]:
    """In the shape of a bundle's. The rule's score is its one feature, and the order given has none."""
    meaning, no_forests = FEATURES[RULE_FEATURE].meaning, {"lightgbm": None, "xgboost": None}
    feature = {"name": RULE_FEATURE, "meaning": meaning, "value": 1.0, "contribution": 1.0} | no_forests
    last = [reason(causes.attention.name, causes.LOOKED_LAST, 1.0)]
    not_last = (
        [reason(causes.attention.name, "You looked at another hotel last", -1 / (len(scores) - 1))]
        if scores.any() and len(scores) > 1
        else []
    )
    return [
        {
            "reasons": last if score else not_last,
            "scores": None,
            "base": 0.0,
            "features": [feature] if score else [],
            "others": 0.0,
        }
        for score in scores[rows].tolist()
    ]
