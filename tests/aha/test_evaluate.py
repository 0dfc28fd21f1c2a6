import json

import numpy as np
import pytest

from ranker.errors import AhaError
from tests.made_up import TINY, aha, random_rows, read_csv, sets, write_csv
from training.pipeline import folds

RANKERS = {"blend", "network", "lightgbm", "xgboost", "last_touched", "as_shown"}


@pytest.fixture
def path(tmp_path):
    return write_csv(tmp_path / "log.csv", random_rows(100))


def test_json_has_every_ranker_at_both_moments(path, models, bundle):
    ran = aha("evaluate", path, "--models", models, "--json")
    figures = json.loads(ran.out)
    for moment in (figures, figures["before_browsing"]):
        assert set(moment["mrr"]) == RANKERS
        assert all(low < moment["mrr"][ranker] < high for ranker, (low, high) in moment["intervals"].items())
    assert figures["mrr"]["as_shown"] == figures["before_browsing"]["mrr"]["as_shown"]
    assert figures["mrr"]["blend"] != figures["before_browsing"]["mrr"]["blend"]
    assert (figures["model"], figures["overlap"], figures["simulated"]) == (bundle.version, 0, True)
    assert "overlaps" not in ran.err
    table = aha("evaluate", path, "--models", models).out
    assert all(f"{mrr:.4f} [" in table for mrr in figures["mrr"].values())


def test_it_says_how_much_of_the_log_the_bundle_was_trained_on(path, simulated, models, tmp_path):
    seen = write_csv(tmp_path / "seen.csv", read_csv(simulated / "train.csv")[:500])
    clicks = json.loads(aha("evaluate", seen, "--models", models, "--json").out)["clicks"]
    ran = aha("evaluate", seen, path, "--models", models, "--json")
    assert json.loads(ran.out)["overlap"] == clicks < json.loads(ran.out)["clicks"]
    assert "overlaps what the bundle was trained on" in ran.err


def test_folds_rank_every_click_once_by_models_that_never_saw_its_user(path, models, monkeypatch):
    build, rank_clicks, trained, judged = folds.build, folds.rank_clicks, [], []
    monkeypatch.setattr(folds, "build", lambda *given: trained.append(given[1]) or build(*given))
    monkeypatch.setattr(folds, "rank_clicks", lambda *given: judged.append(given[1]) or rank_clicks(*given))
    figures = json.loads(aha("evaluate", path, "--folds", 3, "--json", *sets(*TINY)).out)
    plain = json.loads(aha("evaluate", path, "--models", models, "--json").out)
    assert (figures["folds"], figures["simulated"]) == (3, False)
    assert figures["mrr"]["last_touched"] == plain["mrr"]["last_touched"]
    assert sorted(np.concatenate([own.clickouts for own in judged])) == list(range(plain["clicks"]))
    assert not any(
        np.isin(own.owners, others.owners).any() for others, own in zip(trained, judged, strict=True)
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--set", "seed=1"], "--folds"), (["--folds", 1], "--folds"), (["--folds", 500], "500 folds")],
)
def test_options_that_cannot_work_are_refused(path, models, arguments, cause):
    ran = aha("evaluate", path, "--models", models, *arguments)
    assert ran.failed
    assert cause in ran.err


def test_without_a_bundle_or_a_click_it_says_what_to_run(path, models, tmp_path):
    assert "aha train" in aha("evaluate", path, "--models", tmp_path).err
    hidden = write_csv(tmp_path / "test.csv", [own | {"reference": ""} for own in random_rows(4)])
    assert "aha predict" in aha("evaluate", hidden, "--models", models).err


def test_folds_train_on_the_device_asked_for(path, monkeypatch):
    def refuse(_log, _examples, _hotels, recipe, _draft):
        raise AhaError(f"on {recipe.settings(100).network.device}")

    monkeypatch.setattr(folds, "build", refuse)
    assert aha("evaluate", path, "--folds", 2, "--device", "cpu").err.endswith("on cpu")


@pytest.mark.parametrize("command", ["evaluate LOG", "train LOG", "models list", "serve --port 0"])
def test_a_bundle_named_as_the_models_folder_points_to_its_parent(path, models, bundle, command):
    ran = aha(*(path if word == "LOG" else word for word in command.split()), "--models", bundle.folder)
    assert f"is a bundle, not a folder of bundles. Use --models {models}," in ran.err
