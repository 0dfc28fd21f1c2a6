import numpy as np
import pytest

from ranker.events import Action
from tests.made_up import log_of, row
from training.dataset.attention import Weighting
from training.evaluation.evaluate import evaluate
from training.evaluation.figures import Bootstrap, summarise
from training.evaluation.outcomes import OUTCOME, RANKERS
from training.logs import read_log


@pytest.mark.parametrize(("users", "clicks_each"), [(400, 1), (400, 9), (20_000, 2)])
def test_an_interval_is_as_wide_as_the_users_make_it(users, clicks_each):
    """A user's clicks are copies here, so more of them must not narrow it."""
    rng = np.random.default_rng(0)
    owners, values = rng.integers(-(2**63), 2**63, users), rng.random(users)
    order = rng.permutation(users * clicks_each) % users
    low, high = Bootstrap(owners[order]).interval(values[order])
    assert low < values.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * values.std() / np.sqrt(users), rel=0.1)


def test_the_figures_of_four_clicks():
    outcomes = np.zeros(4, OUTCOME)
    outcomes["owner"] = [7, 7, 8, 9]
    for ranker in RANKERS:
        outcomes["at_click"][ranker], outcomes["before_browsing"][ranker] = [1, 3, 5, 10], 2
    outcomes["at_click"]["blend"] = outcomes["at_click"]["share"] = outcomes["before_browsing"]["share"] = 1
    figures = summarise(outcomes, Weighting())
    mrr = (1 + 1 / 3 + 1 / 5 + 1 / 10) / 4
    assert (figures["clicks"], figures["users"]) == (4, 3)
    assert figures["mrr"] == pytest.approx(dict.fromkeys(RANKERS, mrr) | {"blend": 1})
    assert figures["before_browsing"]["mrr"] == dict.fromkeys(RANKERS, 0.5)
    assert {k: hit["value"] for k, hit in figures["hits"]["network"].items()} == {
        "1": 0.25,
        "3": 0.5,
        "5": 0.75,
    }
    assert figures["differences"]["blend"]["as_shown"]["value"] == pytest.approx(1 - mrr)
    assert figures["differences"]["lightgbm"]["xgboost"] == {"value": 0, "interval": [0, 0]}  # paired


def test_a_click_that_weighs_three_counts_as_three_of_its_user():
    rng = np.random.default_rng(0)
    owners, values, weights = np.arange(50), rng.random(50), rng.integers(1, 4, 50)
    weighted = Bootstrap(owners, weights).estimate(values)
    repeated = Bootstrap(owners.repeat(weights)).estimate(values.repeat(weights))
    assert [weighted["value"], *weighted["interval"]] == pytest.approx(
        [repeated["value"], *repeated["interval"]]
    )


def test_the_rules_on_a_worked_log(tmp_path, bundle):
    rows = [
        row("1", 0, Action.IMAGE, "C"),
        row("1", 1, Action.CLICKOUT, "C", "ABC"),  # third as shown, first once touched
        row("1", 2, Action.CLICKOUT, "A", "ABAC"),  # listed twice: first as shown, second behind C
    ]
    figures = evaluate(bundle, log_of(tmp_path, rows))
    assert figures["mrr"]["as_shown"] == pytest.approx((1 / 3 + 1) / 2)
    assert figures["mrr"]["last_touched"] == pytest.approx((1 + 1 / 2) / 2)
    assert figures["before_browsing"]["mrr"]["last_touched"] == pytest.approx((1 / 3 + 1 / 2) / 2)


def test_the_rules_on_the_real_sample(bundle, real_data):
    figures = evaluate(bundle, read_log([real_data / "train_sample.csv"]))
    assert (figures["clicks"], figures["overlap"]) == (960, 0)
    assert round(figures["mrr"]["as_shown"], 3) == 0.447
    assert round(figures["mrr"]["last_touched"], 3) == 0.600
    assert round(figures["before_browsing"]["mrr"]["last_touched"], 3) == 0.489
