"""The losses, and the blend's weights that are fitted by one."""

import numpy as np
import pytest

from training.dataset.choices import LOSSES, Choices
from training.pipeline.blending import weights_for


def drawn(rng, appeal, attention=None):
    """A choice in each row of `appeal`, as the softmax would make it."""
    attention = np.ones_like(appeal) if attention is None else attention
    with np.errstate(divide="ignore"):
        chosen = (appeal + np.log(attention) + rng.gumbel(size=appeal.shape)).argmax(1)
    lists, length = appeal.shape
    labels = np.eye(length, dtype=np.float32)[chosen].ravel()
    return Choices(np.full(lists, length), np.ones(lists, np.float32), labels, attention.astype("f4").ravel())


def test_the_softmax_loss_of_a_worked_list():
    labels, attention = np.array([[0, 1, 0], [2, 1, 0]], np.float32)
    choices = Choices(np.array([3]), np.ones(1, np.float32), labels, attention)
    margins = np.array([0, np.log(3), 1000])
    assert choices.loss(margins) == pytest.approx(-np.log(3 / 5))
    np.testing.assert_allclose(choices.gradients(margins), [[0.4, -0.4, 0], [0.24, 0.24, 0]], 1e-6)


@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_has_the_slopes_that_it_reports(name):
    rng = np.random.default_rng(0)
    choices, margins = drawn(rng, rng.normal(size=(6, 4))), rng.normal(size=24)
    value, slopes = LOSSES[name]
    nudged = [value(choices, margins + step) - value(choices, margins - step) for step in 0.01 * np.eye(24)]
    np.testing.assert_allclose(slopes(choices, margins), np.divide(nudged, 0.02), atol=1e-4)


def test_attention_and_sampling_leave_the_true_appeal_the_likeliest():
    """The top hotels are both the most seen and the most sampled, and have no more appeal."""
    rng = np.random.default_rng(0)
    appeal, places = rng.normal(size=(20_000, 8)), np.tile(np.arange(1.0, 9), (20_000, 1))
    choices, chances = drawn(rng, appeal, places**-0.7), places.astype("f4").ravel() ** -0.5
    rows, sampled = choices.sampled(chances * ((rng.random(len(chances)) < chances) | (choices.labels > 0)))
    tilts = [-0.1, 0, 0.1]
    losses = [sampled.loss((appeal + tilt * np.log(places)).ravel()[rows]) for tilt in tilts]
    assert tilts[np.argmin(losses)] == 0


@pytest.fixture
def three_models():
    rng = np.random.default_rng(0)
    appeal = rng.normal(size=(2000, 10))
    return appeal.ravel() + rng.normal(0, 0.5, (3, appeal.size)), drawn(rng, appeal)


def test_no_models_scale_changes_the_blend(three_models):
    margins, choices = three_models
    scales = np.array([[8], [1], [0.2]])
    usual, scaled = (weights_for(own, choices) @ own for own in (margins, margins * scales))
    np.testing.assert_allclose(scaled, usual, atol=0.01)


def test_equal_models_share_evenly_and_one_that_knows_nothing_gets_nothing(three_models):
    margins, choices = three_models
    assert weights_for(margins, choices) == pytest.approx([0.31] * 3, abs=0.06)
    margins[0] = np.random.default_rng(1).normal(0, 5, margins.shape[1])
    assert weights_for(margins, choices) == pytest.approx([0, 0.44, 0.44], abs=0.06)
