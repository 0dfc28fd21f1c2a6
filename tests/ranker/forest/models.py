"""Small forests, trained by the libraries themselves."""

import functools

import lightgbm
import numpy as np
import xgboost

FEATURES = 5


@functools.cache
def examples():
    """Rows with a count, a feature that is often zero and one that is often missing; and their labels."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, FEATURES)).astype(np.float32)
    rows[:, 1] = rng.poisson(2, len(rows))
    rows[rng.random(len(rows)) < 0.4, 2] = 0
    missing = rng.random(len(rows)) < 0.3
    labels = rows.sum(axis=1) + missing + 2 * rng.normal(size=len(rows)) > 3
    rows[missing, 3] = np.nan
    return rows, labels


def train_lightgbm(folder, categorical=(), **options):
    options = {"objective": "binary", "min_data_in_leaf": 2, "num_threads": 1, "verbose": -1} | options
    data = lightgbm.Dataset(*examples(), categorical_feature=list(categorical))
    lightgbm.train(options, data, 20).save_model(folder / "lightgbm.txt")
    return folder / "lightgbm.txt"


def train_xgboost(folder, rounds=20, kinds=None, **options):
    options = {"objective": "binary:logistic", "min_child_weight": 0, "eta": 0.1, "nthread": 1} | options
    data = xgboost.DMatrix(*examples(), feature_types=kinds, enable_categorical=True, nthread=1)
    xgboost.train(options, data, rounds).save_model(folder / "xgboost.ubj")
    return folder / "xgboost.ubj"
