"""Nothing goes live that is behind what it replaces."""

import numpy as np
import pytest

from ranker.bundle import registry
from ranker.events import Action
from tests.made_up import TINY, aha, row, sets, write_csv
from training.dataset.attention import Weighting
from training.evaluation import gate
from training.evaluation.outcomes import MOMENTS, OUTCOME


def outcomes(clicks=400, places=1, **ranks):
    """`ranks` gives each moment's ranks under the blend and under both rules."""
    made = np.zeros(clicks, OUTCOME)
    made["owner"] = np.arange(clicks)
    for moment in MOMENTS:
        own = made[moment]
        own["blend"], own["last_touched"] = (np.resize(side, clicks) for side in ranks.get(moment, (1, 1)))
        own["as_shown"], own["place"], own["last_place"] = own["last_touched"], np.resize(places, clicks), 25
    return made


def against_the_rule(made):
    return gate.contest(made, made, "last_touched", Weighting())


def test_a_rule_that_is_perfect_at_the_click_is_beaten_before_browsing():
    contest = against_the_rule(outcomes(at_click=([2] + [1] * 99, 1), before_browsing=([1, 2], 2)))
    assert contest["at_click"]["difference"]["interval"][1] < 0
    assert contest["difference"]["value"] == pytest.approx((-0.005 + 0.25) / 2)
    assert gate.is_better(contest) and not gate.shortfalls(contest, "the rule")


@pytest.mark.parametrize(("lost", "won"), [tuple(MOMENTS), tuple(MOMENTS)[::-1]])
def test_no_gain_at_one_moment_makes_up_for_being_behind_at_the_other(lost, won):
    contest = against_the_rule(outcomes(**{lost: ([2, 1, 1, 1], 1), won: (1, 9)}))
    (why,) = gate.shortfalls(contest, "the rule")
    assert gate.is_better(contest)
    assert f"behind the rule {MOMENTS[lost]}: 0.8750 against 1.0000" in why


def test_a_plain_logs_clicks_weigh_by_their_place():
    """The order shown wins two clicks in three, but only those that its own top place drew."""
    made = outcomes(600, places=[1, 1, 9], at_click=([3, 3, 1], [1, 1, 9]))
    assert (1 / made["at_click"]["blend"]).mean() < (1 / made["at_click"]["as_shown"]).mean() - 0.1
    assert not gate.objections(gate.against_rules(made, Weighting()))
    assert gate.objections(gate.against_rules(made, Weighting(position_bias=0)))


def test_too_few_users_show_nothing():
    assert not gate.shortfalls(against_the_rule(outcomes(9, at_click=(2, 1))), "the rule")


def test_a_first_bundle_that_is_behind_is_written_but_not_made_current(tmp_path):
    """Visitors used to click the last hotel, and the latest ones click the first."""
    rows = [row(f"s{i}", i, Action.CLICKOUT, "AD"[i < 160], "ABCD") for i in range(200)]
    models = tmp_path / "models"
    ran = aha("train", write_csv(tmp_path / "log.csv", rows), "--models", models, *sets(*TINY))
    (version,) = registry.versions(models)
    assert not ran.failed and registry.current_version(models) is None
    assert "not made current" in ran.out and "behind the order as shown before browsing" in ran.out
    assert "behind the rule" in (models / version / "report.html").read_text()
    assert not aha("models", "promote", version, "--models", models).failed
    assert registry.current_version(models) == version
