"""Why each hotel got its score: the forests' exact TreeSHAP values, from the libraries that trained them."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ranker.arrays import Doubles, Floats
from ranker.bundle.blend import MODELS, Scores
from ranker.bundle.bundle import Bundle
from ranker.bundle.folder import LIGHTGBM, XGBOOST
from ranker.errors import AhaError
from ranker.features import compute
from ranker.lists import Lists

LARGEST = 8  # features named for each hotel

# A row per hotel: each feature's contribution in log-odds, and last the forest's mean margin.
Shapley = Callable[[Floats], Doubles]


class Explainer:
    """Cheap to make: the libraries load on first use. Threads may share one, and take turns in it."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._features = bundle.features
        # Read now, because the files may be changed or deleted before the first explanation.
        self._files = [(bundle.folder / name).read_bytes() for name in (LIGHTGBM, XGBOOST)]
        self._forests: tuple[Shapley, Shapley] | None = None
        self._turn = threading.Lock()

    def explain(self, lists: Lists, scores: Scores, rows: list[int]) -> list[dict[str, Any]]:
        """An explanation for each of these rows of the scores.

        `base`, the features' `contribution` and `others` add up to the two forests' margins, weighted as
        in the blend. The network has a score here, but no share in the contributions.
        """
        bundle = self._bundle
        matrix = compute(lists, bundle.tables, bundle.columns, bundle.manifest.clock).matrix[rows]
        if not len(matrix):
            return []
        with self._turn:
            if self._forests is None:
                _load_libraries()
                self._forests = _lightgbm(self._files[0]), _xgboost(self._files[1])
            lightgbm, xgboost = (forest(matrix) for forest in self._forests)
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


def _load_libraries() -> None:
    try:
        import lightgbm  # noqa: F401
        import xgboost  # noqa: F401
    except (ImportError, OSError, ValueError) as error:  # XGBoost's own error is a ValueError
        raise AhaError(
            "Explanations need LightGBM and XGBoost, which did not load. They need OpenMP: install libgomp1 "
            "(libomp on macOS), and restart the service."
        ) from error


def _lightgbm(model: bytes) -> Shapley:
    import lightgbm

    booster = lightgbm.Booster(model_str=model.decode())
    return lambda matrix: np.asarray(booster.predict(matrix, pred_contrib=True, num_threads=1), np.float64)


def _xgboost(model: bytes) -> Shapley:
    import xgboost

    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(model))
    largest = np.finfo(np.float32).max  # it refuses infinities, and these take the same branches

    def shapley(matrix: Floats) -> Doubles:
        rows = xgboost.DMatrix(matrix.clip(-largest, largest), nthread=1)
        return np.asarray(booster.predict(rows, pred_contribs=True), np.float64)

    return shapley
