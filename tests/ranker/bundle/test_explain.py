import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ranker.bundle.blend import MODELS
from ranker.bundle.explain import LARGEST, Explainer
from ranker.features import FEATURES, compute
from ranker.lists import one_list
from training.dataset.examples import examples_of


@pytest.fixture(scope="module")
def lists(log):
    return examples_of(log).lists.take(slice(0, 12))


def explain(bundle, lists):
    explainer, each = Explainer(bundle), (lists.take(slice(i, i + 1)) for i in range(len(lists.lengths)))
    return [
        hotel for one in each for hotel in explainer.explain(one, bundle.score(one), [*range(*one.lengths)])
    ]


def scored(bundle, lists):
    return compute(lists, bundle.tables, bundle.columns, bundle.manifest.clock).matrix


def total(hotel):
    return hotel["base"] + sum(feature["contribution"] for feature in hotel["features"]) + hotel["others"]


def weighted_margins(bundle, lists):
    matrix = scored(bundle, lists)
    weights = [bundle.manifest.blend[forest] for forest in ("lightgbm", "xgboost")]
    return np.average([bundle.lightgbm.margins(matrix), bundle.xgboost.margins(matrix)], 0, weights)


def test_contributions_add_up_to_the_kernels_margins(bundle, lists):
    totals = [total(hotel) for hotel in explain(bundle, lists)]
    assert np.ptp(totals) > 1
    np.testing.assert_allclose(totals, weighted_margins(bundle, lists), atol=1e-4)


@pytest.mark.parametrize("forest", ["lightgbm", "xgboost"])
def test_each_forests_contributions_account_for_the_gaps_between_hotels(bundle, lists, forest, monkeypatch):
    monkeypatch.setattr("ranker.bundle.explain.LARGEST", len(FEATURES))
    sums = [sum(feature[forest] for feature in hotel["features"]) for hotel in explain(bundle, lists)]
    assert np.ptp(getattr(bundle, forest).margins(scored(bundle, lists)) - sums) < 1e-4


def test_values_are_the_features_that_were_scored(bundle, lists):
    missing = 0
    for hotel, row in zip(explain(bundle, lists), scored(bundle, lists).tolist(), strict=True):
        for feature in hotel["features"]:
            value = row[bundle.manifest.features.index(feature["name"])]
            assert feature["value"] == (None if math.isnan(value) else value)
            assert feature["meaning"] == FEATURES[feature["name"]].meaning
            missing += math.isnan(value)
    assert missing


def test_the_features_named_are_the_largest_in_order(bundle, lists, monkeypatch):
    few = explain(bundle, lists)
    monkeypatch.setattr("ranker.bundle.explain.LARGEST", len(FEATURES))
    for hotel, whole in zip(few, explain(bundle, lists), strict=True):
        by_size = sorted(whole["features"], key=lambda feature: -abs(feature["contribution"]))
        assert hotel["features"] == by_size[:LARGEST]


def test_each_models_score_is_the_one_that_was_blended(bundle, lists):
    scores = [hotel["scores"] for hotel in explain(bundle, lists)]
    for model in MODELS:
        assert [hotel[model] for hotel in scores] == pytest.approx(
            getattr(bundle.score(lists), model), rel=1e-4
        )


def test_only_the_rows_asked_for_are_explained(bundle, lists):
    every, first = explain(bundle, lists), lists.take(slice(0, 1))
    assert Explainer(bundle).explain(first, bundle.score(first), [7, 2]) == [every[7], every[2]]


def test_unknown_hotels_and_extreme_prices_are_explained_in_plain_json(bundle):
    lists = one_list(["a", "b", "c", "d"], [None, 0, 1e38, math.inf])
    hotels = json.loads(json.dumps(explain(bundle, lists), allow_nan=False))
    np.testing.assert_allclose([total(hotel) for hotel in hotels], weighted_margins(bundle, lists), atol=1e-4)


def test_an_empty_list_has_no_explanations(bundle):
    assert explain(bundle, one_list([], [])) == []


def test_threads_that_share_a_new_explainer_get_their_own_answers(bundle, lists):
    explainer, each = Explainer(bundle), [lists.take(slice(i, i + 1)) for i in range(4)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda one: explainer.explain(one, bundle.score(one), [0]), each))
    assert answers == [explain(bundle, one)[:1] for one in each]


def test_an_explanation_needs_neither_library(bundle):
    script = (
        "import sys, pathlib, ranker.bundle.bundle, ranker.bundle.explain;"
        "bundle = ranker.bundle.bundle.load_bundle(pathlib.Path(sys.argv[1]), 'cpu');"
        "lists = ranker.lists.one_list(['a'], [80]);"
        "assert ranker.bundle.explain.Explainer(bundle).explain(lists, bundle.score(lists), [0]);"
        "print({'lightgbm', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, bundle.folder], text=True) == "set()\n"
