"""Each goal, on a site where some hotels are booked four times as often and commission follows the price."""

import json
import re
import shutil

import numpy as np
import pytest

from ranker.bundle.bundle import load_bundle
from ranker.bundle.explain import Explainer
from ranker.bundle.manifest import write_manifest
from ranker.bundle.payoff import PAYOFF, Payoff
from ranker.errors import AhaError, BundleError
from ranker.events import Action
from ranker.lists import one_list
from tests.made_up import DAY, TINY, row
from tests.training.markets import BOOKED_MOST, COMMISSION, HOTELS, booking, log_with_bookings, market
from training.dataset.examples import examples_of
from training.dataset.goal import choose_goal
from training.dataset.split import Census
from training.dataset.vocabulary import NO_HOTELS
from training.evaluation.evaluate import evaluate
from training.pipeline.train import train
from training.settings import Recipe


def trained(folder, *changes, **site):
    log = log_with_bookings(folder, market(2_500, **site))
    path, _ = train(log, NO_HOTELS, Recipe(changes=(*TINY, *changes)), folder / "models")
    return load_bundle(path, "cpu")


@pytest.fixture(scope="module")
def for_bookings(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("bookings"), "given_order=false")


@pytest.fixture(scope="module")
def for_value(tmp_path_factory):
    """Its log lasts ten days, and its end cuts off two bookings in five."""
    late = {"every": 346, "delay": lambda rng: rng.integers(8 * DAY)}
    return trained(tmp_path_factory.mktemp("value"), "goal=value", "refit=true", **late)


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    return log_with_bookings(tmp_path_factory.mktemp("later"), market(2_000, seed=1))


def test_bookings_are_the_default_and_scores_stay_a_probability(for_bookings):
    scores = for_bookings.score(one_list(HOTELS, [100] * 12)).blend
    assert for_bookings.manifest.goal == "bookings"
    assert scores.sum() == pytest.approx(1)
    assert scores[:4].min() > 2 * scores[4:].max()


def test_scores_add_up_to_the_value_earned_although_bookings_came_late(for_value, later):
    examples = examples_of(later)
    assert for_value.score(examples.lists).blend.sum() == pytest.approx(
        examples.booked["value"].sum(), rel=0.12
    )


def test_a_hotels_score_is_its_own_value_and_rises_with_its_price(for_value):
    alone = [
        [for_value.score(one_list([hotel], [price])).blend[0] for price in (60, 120, 240)]
        for hotel in BOOKED_MOST
    ]
    assert np.mean(alone, axis=0) == pytest.approx(0.6 * COMMISSION * np.array([60, 120, 240]), rel=0.2)
    absurd, unknown = for_value.score(one_list(["h0", "h0"], [1e9, None])).blend
    assert 0 < unknown < absurd < 100


def test_the_figures_and_the_gate_follow_the_goal(for_bookings, later):
    figures = evaluate(for_bookings, later)
    gain = figures["goal_mrr_differences"]["blend"]["last_touched"]
    assert gain["interval"][0] > 0.05 > abs(figures["differences"]["blend"]["last_touched"]["value"])
    assert figures["bookings_per_user"]["value"] == pytest.approx(figures["bookings"] / 2_000, rel=0.01)
    gate = for_bookings.manifest.validation["gate"]
    assert list(gate) == ["last_touched"]
    assert gate["last_touched"]["difference"]["interval"][0] > 0


def test_the_figures_count_the_bookings_that_are_still_to_come(for_value, tmp_path):
    rows = market(2_500, seed=2, every=346, delay=lambda rng: rng.integers(8 * DAY))
    figures = evaluate(for_value, log_with_bookings(tmp_path, rows))
    assert figures["bookings"] / figures["users"] < 0.2
    assert figures["bookings_per_user"]["value"] == pytest.approx(0.3, abs=0.04)
    assert figures["value_per_user"]["value"] == pytest.approx(0.3 * COMMISSION * 113, rel=0.15)
    json.dumps(figures, allow_nan=False)


def test_the_report_tells_what_a_click_is_worth(for_value):
    report = (for_value.folder / "report.html").read_text()
    assert re.search(
        r"Half of them come within [345] days.*>(1\.9|2\.0)\d for twice the price.*>hotel<", report
    )
    assert "MRR by value" in report


def test_an_explanation_tells_what_a_click_is_worth(for_value, bundle):
    lists = one_list(["h0", "h0", "h9"], [80, 160, 80])
    scores = for_value.score(lists)
    cheap, dear, other = (one["payoff"] for one in Explainer(for_value).explain(lists, scores, [0, 1, 2]))
    assert dear["factors"]["price"] / cheap["factors"]["price"] == pytest.approx(2, rel=0.1)
    assert cheap["factors"]["hotel"] > 2 * other["factors"]["hotel"]
    assert cheap["per_click"] == pytest.approx(cheap["typical"] * np.prod(list(cheap["factors"].values())))
    assert (scores.blend / [one["per_click"] for one in (cheap, dear, other)]).sum() == pytest.approx(1)
    assert "payoff" not in Explainer(bundle).explain(lists, bundle.score(lists), [0])[0]


def test_the_probes_cover_the_payoff(for_value, tmp_path):
    copy = shutil.copytree(for_value.folder, tmp_path / "copy")
    payoff = Payoff.load(copy)
    payoff._replace(elasticity=payoff.elasticity * 1.01).save(copy)
    write_manifest(copy, for_value.manifest)
    with pytest.raises(BundleError, match="does not reproduce its probes"):
        load_bundle(copy, "cpu")


def test_a_log_without_bookings_trains_for_clicks_alone(bundle):
    assert bundle.manifest.goal == "clicks"
    assert not (bundle.folder / PAYOFF).exists()


@pytest.mark.parametrize(
    ("asked", "bookings", "valued", "chosen"),
    [
        ("auto", 99, 99, "clicks"),
        ("auto", 100, 100, "bookings"),
        ("clicks", 500, 0, "clicks"),
        ("value", 20, 20, "value"),
    ],
)
def test_the_goal_that_a_log_supports(asked, bookings, valued, chosen):
    settings = Recipe(changes=[f"goal={asked}"]).settings(1_000)
    assert choose_goal(settings, Census(1_000, 500, 1_000, 500, 0, bookings, valued)) == chosen


@pytest.mark.parametrize(
    ("asked", "bookings", "advice"),
    [
        ("bookings", 0, "none. Record each"),
        ("bookings", 19, "19. Use a longer log"),
        ("value", 500, "set goal=bookings"),
    ],
)
def test_a_goal_that_it_cannot_support_is_refused(asked, bookings, advice):
    settings = Recipe(changes=[f"goal={asked}"]).settings(1_000)
    with pytest.raises(AhaError, match=f"goal={asked} needs 20 .*{advice}"):
        choose_goal(settings, Census(1_000, 500, 1_000, 500, 0, bookings, 0))


def ndcg(gains_best_first):
    gains, discounts = np.array(gains_best_first), 1 / np.log2(2 + np.arange(len(gains_best_first)))
    return gains @ discounts / (np.sort(gains)[::-1] @ discounts)


def test_ndcg_is_one_figure_for_each_list_with_all_its_clicks(for_value, tmp_path):
    rng, rows, as_shown, blend = np.random.default_rng(0), [], [], []
    for search in range(60):
        listed, prices = rng.choice(HOTELS, 8, replace=False), rng.integers(40, 300, 8)
        clicked, gains = rng.integers(8, size=25 if search == 0 else rng.integers(1, 5)), np.zeros(8)
        session, second = f"s{search}", 100 * search
        for place in clicked:  # some twice
            rows.append(row(session, second, Action.CLICKOUT, listed[place], listed, prices, search="one"))
            gains[place] = 1
        if search % 2:
            rows.append(booking(session, second, listed[clicked[-1]]))
            gains[clicked[-1]] = 31
        as_shown.append(ndcg(gains))
        blend.append(ndcg(gains[np.argsort(-for_value.score(one_list(listed, prices)).blend)]))
    figures = evaluate(for_value, log_with_bookings(tmp_path, rows))
    assert figures["lists"] == 60
    for moment in (figures, figures["before_browsing"]):
        assert moment["ndcg"]["as_shown"] == pytest.approx(np.mean(as_shown))
        assert moment["ndcg"]["blend"] == pytest.approx(np.mean(blend))


def test_without_a_given_order_no_ranker_gains_by_the_order_shown(for_bookings, tmp_path):
    """Unknown hotels at one price all tie, and the first is always clicked."""
    lists = [[f"new{number}-{place}" for place in range(5)] for number in range(400)]
    figures = []
    for order in (1, -1):
        rows = [
            row(f"s{i}", i, Action.CLICKOUT, one[0], one[::order], [90] * 5) for i, one in enumerate(lists)
        ]
        figures.append(evaluate(for_bookings, log_with_bookings(tmp_path, rows)))
    for measure in ("mrr", "ndcg"):
        assert figures[0][measure] == pytest.approx(figures[1][measure], abs=0.02)
    assert figures[0]["mrr"] == pytest.approx(dict.fromkeys(figures[0]["mrr"], 0.457), abs=0.04)
