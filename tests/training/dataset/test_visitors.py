import numpy as np
import pytest

from ranker.events import Action
from tests.made_up import log_of, row
from training.dataset.visitors import bounded_clicks, bounded_weights
from training.evaluation.evaluate import evaluate

OWNERS = np.random.default_rng(0).permutation(np.repeat([1, 2, 3, 4], [1, 20, 21, 1500]))


def test_training_keeps_twenty_of_a_visitors_clicks_from_first_to_last():
    kept = bounded_clicks(OWNERS)
    assert np.bincount(OWNERS[kept])[1:].tolist() == [1, 20, 20, 20]
    assert np.flatnonzero(np.isin(np.flatnonzero(OWNERS == 4), kept)).tolist() == list(range(0, 1500, 75))


def test_figures_keep_every_click_and_weigh_a_visitor_as_twenty_at_most():
    assert np.bincount(OWNERS, bounded_weights(OWNERS))[1:] == pytest.approx([1, 20, 20, 20])


def test_a_robot_counts_as_twenty_clicks_in_an_evaluation(tmp_path, bundle):
    rows = [row(f"s{i}", 0, Action.CLICKOUT, "A", "AB") for i in range(60)]
    rows += [row("robot", i, Action.CLICKOUT, "B", "AB") for i in range(1500)]
    figures = evaluate(bundle, log_of(tmp_path, rows))
    assert (figures["clicks"], figures["bounded_users"]) == (1560, 1)
    assert figures["mrr"]["as_shown"] == pytest.approx((60 + 20 / 2) / 80)
