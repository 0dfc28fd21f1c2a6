import shutil
from pathlib import Path

import numpy as np
import pytest

from ranker.bundle import registry
from ranker.bundle.manifest import read_manifest, write_manifest
from ranker.events import Action
from tests.journals import clickout, erasure, event, ranking, write
from tests.made_up import DAY, START, aha
from tests.training.evaluation.test_comparison import GIVEN, report


def booking(session, second, hotel, value=None, **fields):
    return event(session, second, Action.BOOKING, hotel, **fields, **({"value": value} if value else {}))


def per_user(figures, goal):
    return [row[f"{goal}_per_user"]["value"] for row in figures["models"]]


def test_the_bookings_of_a_worked_journal(tmp_path):
    write(tmp_path, ranking("s", 0, "abc", user_id="u"), clickout("s", 1, "a"), clickout("s", 2, "c"))
    write(tmp_path, *(booking("later", DAY + i, "c", 30, user_id="u", event_id="retried") for i in (0, 1)))
    write(tmp_path, ranking("idle", 0, "abc"), booking("never served", 0, "a", 50))
    write(tmp_path, ranking("g", 0, "abc", **GIVEN), booking("g", 1, "b"), booking("g", 2, "z", 10))
    write(tmp_path, ranking("x", 0, "abc", **GIVEN), booking("x", 1, "b", 999), erasure(session="x"))
    figures = report(tmp_path)
    assert (per_user(figures, "bookings"), per_user(figures, "value")) == ([0.5, 2], [15, 20 + 10])
    assert figures["differences"][0]["value_per_user"] == {"value": -15, "interval": None}
    assert (figures["goal"], figures["uncounted_bookings"]) == ("clicks", 1)
    assert figures["models"][0]["ndcg"]["value"] == pytest.approx((1 + 31 / 2) / (31 + 1 / np.log2(3)))
    assert report(tmp_path, "--since", START + DAY)["uncounted_bookings"] == 1


def test_a_value_that_was_never_sent_is_unknown_and_a_robot_books_twenty(tmp_path):
    write(tmp_path, *(line for i in range(20) for line in (ranking(str(i), 0, "a"), booking(str(i), 1, "a"))))
    assert report(tmp_path, "--goal", "value")["models"][0]["value_per_user"] == {
        "value": None,
        "interval": None,
    }
    write(tmp_path, ranking("robot", 0, "a", **GIVEN), *(booking("robot", i, "a", 2) for i in range(500)))
    figures = report(tmp_path)
    assert (per_user(figures, "bookings"), per_user(figures, "value")) == ([1, 20], [2, 40])
    assert (figures["goal"], figures["excess_bookings"]) == ("clicks", 480)


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    """`current` gets as many clicks as `given`, and half of the bookings at four times the value."""
    rng, lines, folder = np.random.default_rng(0), [], tmp_path_factory.mktemp("journal")
    for i in range(600):
        arm, chance, value = (GIVEN, 0.4, 10) if rng.integers(2) else ({}, 0.2, 40)
        lines += [ranking(str(i), i, "ab", **arm), clickout(str(i), i + 1, "a")]
        lines += [booking(str(i), i + 2, "a", value)] * (rng.random() < chance)
    write(folder, *lines)
    return folder


@pytest.mark.parametrize(("goal", "verdict"), [("clicks", "level"), (None, "worse"), ("value", "better")])
def test_the_verdict_the_text_and_the_page_follow_the_goal(journal, tmp_path, goal, verdict):
    asked = ("--goal", goal) if goal else ()
    text = aha("compare", journal, *asked, "--by", "device", "--html", tmp_path / "page.html").out
    for shown in (text, (tmp_path / "page.html").read_text()):
        assert f"against given: {verdict}. The difference in {goal or 'bookings'} a user is" in shown
        assert "NDCG" in shown and "value a user" in shown


def test_the_goal_is_the_live_bundles_unless_another_is_given(journal, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "released/bundle", tmp_path / "v1")
    registry.set_current(tmp_path, "v1")
    assert report(journal, "--models", tmp_path)["goal"] == "bookings"  # its log had too few to choose them
    manifest = read_manifest(tmp_path / "v1")
    manifest.goal = "value"
    write_manifest(tmp_path / "v1", manifest)
    assert report(journal, "--models", tmp_path)["goal"] == "value"
    assert report(journal, "--models", tmp_path, "--goal", "clicks")["goal"] == "clicks"
    manifest.goal, manifest.settings["changes"] = "clicks", ["goal=clicks"]
    write_manifest(tmp_path / "v1", manifest)
    assert report(journal, "--models", tmp_path)["goal"] == "clicks"


def test_the_share_of_bookings_that_is_still_to_come_is_told(tmp_path):
    """Every click is booked after 100 seconds, and the journal ends after 400."""
    visits = (line for i in range(400) for line in (ranking(str(i), i, "ab"), clickout(str(i), i + 0.5, "a")))
    write(tmp_path, *visits, *(booking(str(i), i + 100.5, "a") for i in range(300)))
    assert report(tmp_path)["bookings_to_come"] == pytest.approx(0.25, abs=0.04)
    assert "bookings are still to come" in aha("compare", tmp_path).out
