"""`aha`, with LightGBM's and XGBoost's own single-thread predictors in place of the list kernel.

Workers are spawned, so each imports this module and makes the same swap.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import xgboost

import ranker.bundle.bundle
from aha.cli.main import main
from ranker.arrays import Floats


class LibraryForest(NamedTuple):
    """Each library's quickest way to score an array."""

    margins: Callable[[Floats], Any]

    @classmethod
    def from_lightgbm(cls, path: Path) -> "LibraryForest":
        booster = lightgbm.Booster(model_file=path)
        return cls(lambda rows: booster.predict(rows, raw_score=True, num_threads=1))

    @classmethod
    def from_xgboost(cls, path: Path) -> "LibraryForest":
        predict = xgboost.Booster({"nthread": 1}, model_file=path).inplace_predict
        return cls(
            lambda rows: predict(rows, predict_type="margin", validate_features=False).astype(np.float64)
        )


if __name__ in ("__main__", "__mp_main__"):
    vars(ranker.bundle.bundle)["Forest"] = LibraryForest
if __name__ == "__main__":
    main()
