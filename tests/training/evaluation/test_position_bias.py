import re
from types import SimpleNamespace

import numpy as np
import pytest

from ranker.bundle import registry
from ranker.bundle.manifest import read_manifest
from tests.journals import clickout, erasure, ranking, visits, write
from tests.made_up import TINY, aha, sets
from training.evaluation.position_bias import describe, is_precise, measure
from training.evaluation.report.bias import bias_section
from training.logs.journal.draws import DrawnClick, Draws, read_draws
from training.pipeline.measured_bias import with_measured_bias
from training.settings import Recipe

PLACES = [1, 3, 9, 20]


def explored(session, second=0, served="abcde", first=True, **fields):
    draw = {"places": [1, 3, 5], "lifted": 4, "probability": 0.01, "first": first}
    return ranking(session, second, "abcde", served, explored=draw, **fields)


def planted(bias, count, seed=0):
    """Lists of three lengths. The best hotel is ten times as good as the others, which must not matter."""
    rng, clicks = np.random.default_rng(seed), []
    for visitor in rng.integers(2**62, size=count).tolist():
        places = PLACES[: rng.integers(2, 5)]
        odds = rng.permutation([0.9, 0.09, 0.09, 0.09][: len(places)]) * np.power(places, -bias)
        if (chosen := np.searchsorted(odds.cumsum(), 1.2 * rng.random())) < len(places):
            clicks.append(DrawnClick(visitor, places[chosen], tuple(places)))
    return Draws(count, clicks)


@pytest.mark.parametrize("bias", [0.4, 1.0])
def test_a_planted_bias_is_found_with_its_curve(bias):
    measured = measure(planted(bias, 5000))
    low, high = measured["bias"]["interval"]
    assert low < bias < high and is_precise(measured)
    assert [point["place"] for point in measured["curve"]] == PLACES
    for point in measured["curve"]:
        assert point["value"] == pytest.approx(point["place"] ** -bias, rel=0.3)


@pytest.mark.parametrize(
    ("sessions", "changes", "earlier", "used", "said"),
    [
        (0, (), "assumed", 0.7, "no session was explored.* assumed 0.70"),
        (40, (), "set", 0.7, "too few.* assumed 0.70"),
        (200, (), "assumed", 0.7, "from 89 clicks.* too little evidence.* assumed 0.70"),
        (200, (), "measured", 0.9, "too little evidence.* earlier measure, 0.90"),
        (3000, (), "measured", pytest.approx(1, abs=0.09), "Training used it.$"),
        (3000, ("position_bias =0.7",), "measured", 0.7, "used 0.70, because `position_bias` was set"),
    ],
)
def test_a_retraining_says_which_bias_it_used_and_why(sessions, changes, earlier, used, said):
    live = SimpleNamespace(data={"exploration": {"source": earlier}}, settings={"position_bias": 0.9})
    recipe, measured = with_measured_bias(Recipe(changes=changes), planted(1.0, sessions), live)
    settings = recipe.settings(1000).model_dump()
    assert (settings["position_bias"], recipe.changes) == (used, changes)  # a measure is not inherited as set
    data = {"exploration": measured, "position_bias": {"journaled": settings["position_bias"]}}
    section = bias_section(manifest := SimpleNamespace(data=data, settings=settings))
    assert re.search(said, describe(manifest))
    assert ("<img" in section) == (sessions >= 200)


def test_a_robot_cannot_sway_the_measure():
    sessions, clicks = planted(1.0, 3000)
    robot = [DrawnClick(7, 20, tuple(PLACES))] * 500
    assert measure(Draws(sessions, clicks + robot))["bias"]["value"] == pytest.approx(1.0, abs=0.15)


def test_only_a_first_click_on_a_hotel_that_was_shown_as_drawn_is_read(tmp_path):
    write(
        tmp_path,
        *(explored("twice"), clickout("twice", 1, "c"), clickout("twice", 2, "a")),
        *(explored("limited", served="cba"), clickout("limited", 1, "c")),
        *(explored("sponsored"), clickout("sponsored", 1, "e", impressions=list("xabcde"))),
        *(explored("own order"), clickout("own order", 1, "e", impressions=list("edcba"))),
        *(explored("elsewhere"), clickout("elsewhere", 1, "b"), clickout("elsewhere", 2, "a")),
        *(explored("searched again"), ranking("searched again", 1, "ax"), clickout("searched again", 2, "a")),
        *(explored("later", first=False), clickout("later", 1, "a")),
        *(explored("erased"), clickout("erased", 1, "a"), erasure(session="erased")),
        *(ranking("plain", 0, "abcde"), clickout("plain", 1, "a")),
    )
    sessions, clicks = read_draws(tmp_path)
    assert sessions == 6
    assert sorted(click[1:] for click in clicks) == [(1, (1, 3)), (3, (1, 3, 5)), (6, (2, 4, 6))]


def test_retraining_trains_with_the_bias_that_its_journal_shows(tmp_path):
    chances = np.arange(1, 9) ** -1.2
    lines = visits(600, lambda _, rng: rng.choice(8, p=chances / chances.sum()))
    for line in lines[::2]:
        line["explored"] = {"places": [*range(1, 9)], "lifted": 7, "probability": 0.01, "first": True}
    write(tmp_path / "journal", *lines)
    (models := tmp_path / "models").mkdir()
    said = aha("retrain", "--journal", tmp_path / "journal", "--models", models, *sets(*TINY)).out
    bundle = models / registry.versions(models)[-1]
    assert read_manifest(bundle).data["position_bias"]["journaled"] == pytest.approx(1.2, abs=0.15)
    assert "in 600 explored sessions. Training used it." in said
    assert "clicks, against place 1" in (bundle / "report.html").read_text()
