"""Our TreeSHAP values are those of the library that trained the forest."""

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from ranker.forest import Shapley
from tests.ranker.forest.models import examples, train_lightgbm, train_xgboost
from tests.ranker.forest.test_parity import LARGEST, LightGBM, XGBoost, rows_around

PROPERTY = settings(derandomize=True, deadline=None, database=None, max_examples=8)
DRAWN = {
    "leaves": st.sampled_from([2, 3, 17, 64, 300]),
    "count": st.integers(1, 70),
    "seed": st.integers(0, 99),
}


def rows_for(trained, count, seed):
    rng = np.random.default_rng(seed)
    rows = np.r_[rows_around(trained.thresholds, count, rng), examples()[0][seed : seed + 5]]
    return rows.clip(-LARGEST, LARGEST)  # XGBoost refuses infinities


def check(trained, rows, theirs):
    shapley = Shapley(trained.forest.trees)
    ours = shapley.values(rows)
    assert np.abs(ours).max() > 0.01
    np.testing.assert_allclose(ours, theirs[:, :-1], atol=2e-5)
    assert shapley.mean_margin == pytest.approx(theirs[0, -1], abs=2e-5)
    np.testing.assert_allclose(ours.sum(1) + shapley.mean_margin, trained.forest.margins(rows), atol=2e-5)


@PROPERTY
@given(**DRAWN, random_cuts=st.booleans())
def test_they_are_lightgbms(tmp_path_factory, leaves, count, seed, random_cuts):
    options = {"num_leaves": leaves, "extra_trees": random_cuts, "seed": seed, "feature_fraction": 0.8}
    trained = LightGBM(train_lightgbm(tmp_path_factory.mktemp("forest"), **options))
    rows = rows_for(trained, count, seed)
    check(trained, rows, trained.booster.predict(rows, pred_contrib=True, num_threads=1))


@PROPERTY
@given(**DRAWN)
def test_they_are_xgboosts(tmp_path_factory, leaves, count, seed):
    options = {
        "max_leaves": leaves,
        "grow_policy": "lossguide",
        "max_depth": 0,
        "seed": seed,
        "subsample": 0.7,
    }
    trained = XGBoost(train_xgboost(tmp_path_factory.mktemp("forest"), **options))
    rows = rows_for(trained, count, seed)
    check(trained, rows, trained.booster.predict(xgboost.DMatrix(rows, nthread=1), pred_contribs=True))


def test_a_forest_without_a_split_credits_no_feature(tmp_path):
    trained = LightGBM(train_lightgbm(tmp_path, min_data_in_leaf=3000))
    rows, shapley = examples()[0][:3], Shapley(trained.forest.trees)
    assert not shapley.values(rows).any()
    assert shapley.mean_margin == pytest.approx(trained.margins(rows)[0])
