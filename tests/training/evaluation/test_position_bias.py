import numpy as np
import pytest

from tests.journals import clickout, erasure, ranking, write
from training.evaluation.position_bias import describe, is_precise, measure
from training.logs.journal.draws import DrawnClick, Draws, read_draws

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


def test_thin_evidence_is_said_to_be_thin():
    none, few, some = (measure(planted(1.0, count)) | {"source": "assumed"} for count in (0, 40, 200))
    assert not any(map(is_precise, (none, few, some)))
    assert "no session was explored" in describe(none, 0.7)
    assert "too few" in describe(few, 0.7)
    assert some["bias"] and "assumed 0.70" in describe(some, 0.7)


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
