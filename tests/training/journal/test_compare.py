import json

import numpy as np
import pytest

from tests.journals import clickout, erasure, ranking, write
from tests.made_up import START, aha


def report(*arguments):
    return json.loads(aha("compare", *arguments, "--json").out)


def test_the_figures_of_a_worked_journal(tmp_path):
    given = {"arm": "given", "model": "given"}
    write(tmp_path, ranking("s", 1, "abcd", "dcba", user_id="u"), ranking("s", 5, "ef"), ranking("s", 6, ""))
    write(
        tmp_path, clickout("s", 2, "d"), clickout("s", 3, "a"), clickout("s", 4, "a"), clickout("s", 7, "z")
    )
    write(tmp_path, ranking("t", 1, "ab", degraded=True, user_id="u"), clickout("t", 2, "b"))
    write(tmp_path, ranking("v", 10, "ab", **given), ranking("x", 10, "ab", **given), erasure(session="x"))
    figures = report(tmp_path, "--set", "position_bias=1")
    rule, as_given = figures["models"]
    assert [rule[key] for key in ("arm", "model", "lists", "clicks", "users")] == ["current", "rule", 3, 3, 1]
    assert rule["ctr"] == {"value": pytest.approx(2 / 3), "interval": None}  # one user gives no interval
    assert rule["mrr"]["value"] == pytest.approx((1 + 1 / 4 + 1 / 2) / 3)
    assert rule["weighted_mrr"]["value"] == pytest.approx(3 / (1 + 4 + 2))
    assert (as_given["lists"], as_given["ctr"]["value"], as_given["mrr"]["value"]) == (1, 0, None)
    assert figures["differences"][0]["ctr"]["value"] == pytest.approx(2 / 3)
    assert figures["unjoined_clickouts"] == 1
    assert [row["arm"] for row in report(tmp_path, "--since", START + 10)["models"]] == ["given"]
    text = aha("compare", tmp_path).out
    assert all(part in text for part in ("current: rule", "0.5833 (few users)", "no clicks", "Only weighted"))


def test_intervals_are_as_wide_as_the_users_make_them(tmp_path):
    """Each user does the same on three lists, which must not narrow anything."""
    rng, lines, rates = np.random.default_rng(0), [], {"current": 0.6, "given": 0.3}
    for user in range(800):
        arm = list(rates)[user % 2]
        clicks = rng.random() < rates[arm]
        for session in (f"sim-{user}-{i}" for i in range(3)):
            lines.append(ranking(session, 1, "ab", arm=arm, user_id=str(user)))
            lines += [clickout(session, 2, "a")] * clicks
    write(tmp_path, *lines)
    figures = report(tmp_path)
    low, high = figures["differences"][0]["ctr"]["interval"]
    assert low < 0.3 < high
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt((0.6 * 0.4 + 0.3 * 0.7) / 400), rel=0.1)
    assert figures["simulated"]


def test_an_empty_journal_is_no_error_but_a_missing_one_is(tmp_path):
    assert "no ranked list" in aha("compare", tmp_path).out
    assert "no journal folder" in aha("compare", tmp_path / "typo").err
    assert "ISO 8601" in aha("compare", tmp_path, "--since", "yesterday").err


@pytest.mark.parametrize("since", ["20270102", "2027", "20270102120000"])
def test_a_date_without_dashes_is_not_taken_for_unix_time(tmp_path, since):
    assert "with its dashes" in aha("compare", tmp_path, "--since", since).err
