import random
import signal

import numpy as np
import pytest
import xgboost

from ranker.bundle.bundle import load_bundle
from ranker.errors import AhaError
from ranker.features import FEATURES
from tests.made_up import TINY, log_of, random_rows
from tests.training.jobs import job_of, split_of
from training.dataset.examples import examples_of
from training.dataset.vocabulary import NO_HOTELS
from training.pipeline import prepare
from training.pipeline.train import train
from training.settings import GROUPS, Recipe

MODEL_FILES = ("lightgbm.txt", "xgboost.ubj", "network.onnx")


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    """Its plots take longer than these models, and it has tests of its own."""
    monkeypatch.setattr("training.evaluation.report.write_report", lambda *_, **__: None)


def trained(folder, log, *changes, preset="default", hotels=NO_HOTELS):
    path, _ = train(log, hotels, Recipe(preset, (*TINY, *changes)), folder / "models")
    return load_bundle(path, "cpu")


def test_the_same_seed_gives_the_same_files_whatever_the_order_of_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(prepare, "SHARD_LISTS", 100)
    rows = random_rows(200)
    changes = "refit=true", "threads=2", "forest_rows=900"
    first = trained(tmp_path, log_of(tmp_path, rows), *changes).manifest
    random.Random(0).shuffle(rows)
    assert trained(tmp_path, log_of(tmp_path, rows), *changes).manifest == first
    other = trained(tmp_path, log_of(tmp_path, rows), *changes, "seed=1").manifest
    assert all(other.checksums[name] != first.checksums[name] for name in MODEL_FILES)


def test_the_paper_preset_trains_a_bundle_that_asks_for_its_features_alone(tmp_path, log, hotels):
    bundle = trained(tmp_path, log, preset="paper", hotels=hotels)
    assert bundle.manifest.features == [name for name, feature in FEATURES.items() if feature.paper]
    assert len(bundle.manifest.features) < len(FEATURES)
    assert (bundle.manifest.clock, bundle.manifest.settings["preset"]) == ("request", "paper")
    mrr = bundle.manifest.validation["mrr"]
    assert mrr["blend"] > mrr["as_shown"]
    scores = bundle.score(examples_of(log).lists.take(slice(50)))
    np.testing.assert_allclose(scores.blend, (scores.network + 7 * scores.lightgbm + 4 * scores.xgboost) / 12)
    assert "objective=binary" in (bundle.folder / "lightgbm.txt").read_text()


@pytest.mark.parametrize("kept", ["price", "user", "list"])
def test_one_feature_group_is_enough(tmp_path, kept):
    without = ",".join(group for group in GROUPS if group != kept)
    bundle = trained(tmp_path, log_of(tmp_path, random_rows(80)), f"without={without}")
    assert {FEATURES[name].group for name in bundle.manifest.features} == {kept}


def test_early_stopping_cuts_the_forests_unless_it_is_off(tmp_path):
    log = log_of(tmp_path, random_rows(300))  # nothing to learn
    changes = [
        f"{forest}.{change}" for forest in ("lightgbm", "xgboost") for change in ("rounds=60", "rate=1")
    ]
    stopped = trained(tmp_path, log, *changes, "early_stopping=5", "refit=true")
    steps = stopped.manifest.validation["steps"]
    assert max(steps["lightgbm"], steps["xgboost"]) < 30
    assert (stopped.folder / "lightgbm.txt").read_text().count("\nTree=") == steps["lightgbm"]
    steps = trained(tmp_path, log, *changes, "early_stopping=0").manifest.validation["steps"]
    assert steps["lightgbm"] == steps["xgboost"] == 60


@pytest.mark.parametrize("refit", [False, True])
def test_only_a_refit_learns_of_the_validation_sessions_hotels(tmp_path, refit):
    log = log_of(tmp_path, random_rows(60, hotels=10**6))
    known = trained(tmp_path, log, f"refit={refit}").score(examples_of(log).lists).known
    assert known.any()
    assert known.all() == refit


def test_a_log_with_only_the_required_columns_trains(tmp_path):
    log = log_of(tmp_path, random_rows(80), ["session_id", "action_type", "reference", "impressions"])
    bundle = trained(tmp_path, log, "refit=true")
    assert not bundle.manifest.simulated
    assert bundle.manifest.data["hotels_described"] == 0
    assert np.isfinite(bundle.score(examples_of(log).lists).blend).all()


def one_click_each(count, **options):
    clicks = {own["session_id"]: own for own in random_rows(count, **options) if own["impressions"]}
    return list(clicks.values())


@pytest.mark.parametrize("options", [{"length": 2}, {"users": 8}, {"length": 300, "hotels": 400}], ids=str)
def test_the_fewest_clicks_allowed_train(tmp_path, options):
    bundle = trained(tmp_path, log_of(tmp_path, one_click_each(50, **options)), "refit=true")
    assert bundle.manifest.validation["clicks"] == 10


@pytest.mark.parametrize(
    "changes",
    [
        ("network.dense=", "network.embedding=2", "network.batch=2", "hotel_codes=1", "forest_rows=1"),
        ("lightgbm.bins=4", "xgboost.bins=4", "lightgbm.leaves=2", "xgboost.leaves=2", "rare=100000"),
        ("lightgbm.leaf_weight=1e9", "xgboost.leaf_weight=1e9", "validation_sessions=1"),
        ("lightgbm.row_share=0.0001", "xgboost.row_share=0.0001"),
    ],
    ids=lambda changes: changes[0],
)
def test_settings_at_their_limits_train_or_are_refused_by_name(tmp_path, changes):
    log = log_of(tmp_path, random_rows(60))
    try:
        assert np.isfinite(trained(tmp_path, log, *changes).score(examples_of(log).lists).blend).all()
    except AhaError as error:
        assert changes[0].partition("=")[0] in str(error)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (one_click_each(49), "Too few clicks to train on: 49"),
        (one_click_each(90, users=1), "1 visitor has more than 20 clicks"),
        (one_click_each(90, length=1), "Too few clicks to train on: 0"),
        ([own | {"session_id": "s", "user_id": ""} for own in one_click_each(90)], "in 1 session"),
        ([own | {"reference": "elsewhere"} for own in one_click_each(90)], "not in the list"),
        ([own | {"reference": ""} for own in one_click_each(90)], "no usable click"),
        ([own for own in random_rows(20) if not own["impressions"]], "no usable click"),
    ],
    ids=["few", "one visitor", "no choice", "one session", "unlisted", "hidden", "none"],
)
def test_too_few_clicks_are_refused_and_nothing_is_written(tmp_path, rows, cause):
    with pytest.raises(AhaError, match=cause):
        trained(tmp_path, log_of(tmp_path, rows))
    assert not (tmp_path / "models").exists()


def test_sampled_rows_in_several_shards_weigh_what_all_rows_would(tmp_path, monkeypatch, log, hotels):
    monkeypatch.setattr(prepare, "SHARD_LISTS", 300)
    examples = examples_of(log).labelled()
    changes = "forest_rows=10000", "loss=binary", "moments=click", "look_weight=0", "plain_bias=false"
    settings = Recipe(changes=changes).settings(len(examples))
    parts = split_of(examples, settings)
    shards = job_of(parts, hotels, settings, tmp_path).training
    assert len(shards) > 3
    column, sampled, every = list(FEATURES).index("position"), [], []
    for shard in shards:
        rows, choices = shard.sample()
        positions = shard.features().matrix[:, column]
        sampled.append(np.c_[positions[rows], choices.labels, choices.binary_weights()])
        every.append(positions)
    (positions, labels, weights), every = np.concatenate(sampled).T, np.concatenate(every)
    assert len(every) == parts.training.lists.lengths.sum() > 20_000
    assert len(weights) == pytest.approx(10_000, rel=0.03)
    assert sorted(positions[labels == 1]) == sorted(parts.training.labels)
    assert (weights[labels == 1] == 1).all()
    bands = np.bincount(positions.astype(int) // 5, weights)
    np.testing.assert_allclose(bands, np.bincount(every.astype(int) // 5), rtol=0.1)


@pytest.mark.parametrize("loss", ["softmax", "binary"])
def test_forests_trained_on_sampled_shards_still_give_probabilities(tmp_path, monkeypatch, log, loss):
    """Hotels near the top are sampled most, so an uncorrected forest would rate them too low."""
    monkeypatch.setattr(prepare, "SHARD_LISTS", 300)
    examples = examples_of(log).labelled()
    changes = f"loss={loss}", "forest_rows=6000", "moments=click", "look_weight=0", "plain_bias=false"
    rates = (
        f"{forest}.{change}" for forest in ("lightgbm", "xgboost") for change in ("rounds=25", "rate=0.3")
    )
    scores = trained(tmp_path, log, *changes, *rates).score(examples.lists)
    on_top = examples.places[examples.rows()] <= 3
    for forest in (scores.lightgbm, scores.xgboost):
        assert forest.sum() == pytest.approx(len(examples), rel=0.15)  # one click a list
        assert forest[on_top].sum() == pytest.approx((examples.labels < 3).sum(), rel=0.1)


def test_an_interrupt_while_xgboost_reads_the_shards_stops_the_run(tmp_path, monkeypatch):
    """It reads them in a C callback, where Python prints a KeyboardInterrupt and carries on."""
    monkeypatch.setattr(prepare, "SHARD_LISTS", 50)
    set_info, calls = xgboost.DMatrix.set_info, []

    def interrupted(*arguments, **options):
        calls.append(1)
        if len(calls) == 2:
            signal.raise_signal(signal.SIGINT)
        return set_info(*arguments, **options)

    monkeypatch.setattr(xgboost.DMatrix, "set_info", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            trained(tmp_path, log_of(tmp_path, random_rows(150)), "threads=1")  # in the main thread
    finally:
        signal.signal(signal.SIGINT, handler)
    assert not any((tmp_path / "models").rglob("xgboost.*"))


def test_forests_on_weighted_rows_are_stopped_by_a_real_loss(tmp_path, log):
    """Beside weighted training rows, LightGBM can lose the validation weights and keep a single tree."""
    rounds = "lightgbm.rounds=30", "xgboost.rounds=30", "early_stopping=5", "forest_rows=10000"
    steps = trained(tmp_path, log, *rounds).manifest.validation["steps"]
    assert min(steps["lightgbm"], steps["xgboost"]) > 20
