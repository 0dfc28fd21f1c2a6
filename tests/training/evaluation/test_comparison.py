import json
import re

import numpy as np
import pytest

from ranker.events import Action
from tests.journals import clickout, erasure, event, ranking, write
from tests.made_up import DAY, START, aha

GIVEN = {"arm": "given", "model": "given"}


def report(*arguments):
    return json.loads(aha("compare", *arguments, "--json").out)


def test_the_figures_of_a_worked_journal(tmp_path):
    write(tmp_path, ranking("s", 1, "abcd", "dcba", user_id="u"), ranking("s", 5, "ef"), ranking("s", 6, ""))
    write(
        tmp_path, clickout("s", 2, "d"), clickout("s", 3, "a"), clickout("s", 4, "a"), clickout("s", 7, "z")
    )
    write(tmp_path, ranking("t", 1, "ab", degraded=True, user_id="u"), clickout("t", 2, "b"))
    write(tmp_path, ranking("v", 10, "ab", **GIVEN), ranking("x", 10, "ab", **GIVEN), erasure(session="x"))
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
    assert [row["clicks_per_user"] for row in (rule, as_given)] == [
        {"value": 5, "interval": None},
        {"value": 0, "interval": None},
    ]
    text = aha("compare", tmp_path).out
    assert all(part in text for part in ("current: rule", "+5.0000 (few users)", "it needs more visitors"))
    assert "MRR" not in text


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
    low, high = figures["differences"][0]["clicks_per_user"]["interval"]
    assert high - low == pytest.approx(3 * 2 * 1.96 * np.sqrt((0.6 * 0.4 + 0.3 * 0.7) / 400), rel=0.1)
    assert figures["simulated"]


def visit(session, second, clicks, ranks_again=False, **fields):
    """Every click is on the same hotel."""
    lines = [ranking(session, second, "ab", **fields)]
    for i in range(clicks):
        lines.append(clickout(session, second + i + 1, "a"))
        lines += [ranking(session, second + i + 1.5, "ab", **fields)] * ranks_again
    return lines


def split(visitors, rates, seed=0, day=0, **fields):
    """A day's visitors, who go to `current` or `given` at random. Only `current` ranks again."""
    rng, lines = np.random.default_rng(seed), []
    for i in range(visitors):
        control = int(rng.integers(2))
        who = fields | (GIVEN if control else {"ranks_again": True})
        lines += visit(f"{day}-{seed}-{i}", (day + i / visitors) * DAY, rng.poisson(rates[control]), **who)
    return lines


def clicks_per_user(figures):
    return [row["clicks_per_user"]["value"] for row in figures["models"]]


def test_clicks_a_user_do_not_depend_on_the_lists_that_were_served(tmp_path):
    for arm, fields in {"current": {"ranks_again": True}, "given": GIVEN}.items():
        user = {"user_id": f"{arm} user"}
        write(tmp_path, *visit(f"{arm} 1", 0, 2, **fields), event(f"{arm} 1", 9, Action.IMAGE, "a", **user))
        write(tmp_path, *visit(f"{arm} 2", DAY, 1, **fields, **user), clickout(f"{arm} 2", DAY + 5, "z"))
        write(tmp_path, *(clickout(f"{arm} 3", 2 * DAY + i, "b", event_id="retried", **user) for i in (0, 1)))
        write(tmp_path, *visit(f"{arm} user", 0, 0, **fields))  # no click, and only its id is the user's
    write(tmp_path, clickout("never served", 0, "a"))
    figures = report(tmp_path)
    assert clicks_per_user(figures) == [2.5, 2.5]
    assert (figures["uncounted_clickouts"], figures["users_in_several_arms"]) == (1, 0)


def test_a_visit_that_began_before_since_counts_for_neither_arm(tmp_path):
    for arm, fields in {"current": {"ranks_again": True}, "given": GIVEN}.items():
        write(tmp_path, *visit(f"{arm} under way", DAY - 1, 5, **fields))
        write(tmp_path, *visit(f"{arm} back", 0, 3, **fields), *visit(f"{arm} back", DAY + 9, 1, **fields))
    assert clicks_per_user(report(tmp_path, "--since", START + DAY)) == [1, 1]


@pytest.mark.parametrize(("rates", "verdict"), [((1.0, 0.79), "better"), ((0.79, 1.0), "worse")])
def test_the_verdict_follows_the_true_difference_though_only_one_arm_ranks_again(tmp_path, rates, verdict):
    write(tmp_path, *split(2000, rates))
    (difference,) = report(tmp_path)["differences"]
    low, high = difference["clicks_per_user"]["interval"]
    assert low < rates[0] - rates[1] < high
    assert (difference["verdict"], sum(difference["visitors"].values())) == (verdict, 2000)
    text = aha("compare", tmp_path).out
    assert f"current: rule against given: {verdict}." in text and "Warning" not in text


def test_an_open_test_says_how_many_more_visitors_it_needs(tmp_path):
    write(tmp_path, *split(400, (1.0, 0.95)))
    (difference,) = report(tmp_path)["differences"]
    needs = difference["needs"]
    assert needs["to_show"] == abs(difference["clicks_per_user"]["value"])
    # Lehr's rule: each arm takes 16 variances over the square of the difference.
    assert needs["more_visitors"] + 400 == pytest.approx(32 / needs["to_show"] ** 2, rel=0.25)
    assert f"about {needs['more_visitors']:,} more visitors" in aha("compare", tmp_path).out


def test_arms_that_cannot_differ_are_level_and_a_few_clicks_decide_nothing(tmp_path):
    for folder, clicks in {"level": lambda i: 1, "few": lambda i: i < 16 and i % 2}.items():
        visits = (visit(str(i), i, clicks(i), **(GIVEN if i % 2 else {})) for i in range(40))
        write(tmp_path / folder, *(line for lines in visits for line in lines))
    verdicts = [report(tmp_path / folder)["differences"][0]["verdict"] for folder in ("level", "few")]
    assert verdicts == ["level", "undecided"]


def test_after_a_promotion_each_model_is_set_against_the_visitors_of_its_own_time(tmp_path):
    write(tmp_path, *split(600, (0.5, 0.5), model="v1"), *split(600, (2, 2), day=1, model="v2"))
    write(tmp_path, ranking("both", 0, "ab", model="v1"), *visit("both", DAY + 1, 1, model="v2"))
    figures = report(tmp_path)
    one_after_another, *against_given = figures["differences"]
    assert not one_after_another["side_by_side"]
    for difference in against_given:
        low, high = difference["clicks_per_user"]["interval"]
        assert difference["side_by_side"] and low < 0 < high
        assert sum(difference["visitors"].values()) == pytest.approx(600, abs=10)
    assert sum(row["visitors"] for row in figures["models"]) == 1201
    (whole_test,) = figures["arms"]["differences"]
    assert (whole_test["this"]["model"], sum(whole_test["visitors"].values())) == ("all models", 1201)
    text = aha("compare", tmp_path).out
    assert text.index("current: all models against given") < text.index("current: v1 against given")
    assert "1 user met several models" in text and "Warning" not in text and "against current" not in text


def test_a_small_candidate_that_starts_late_is_set_against_the_visitors_of_its_own_time(tmp_path):
    earlier = (visit(str(i), i, 3) for i in range(2000))  # they have had longer to come back
    later = (visit(str(i), i, 1, arm="current" if i % 10 else "candidate") for i in range(2000, 2200))
    write(tmp_path, *(line for lines in (*earlier, *later) for line in lines))
    assert report(tmp_path)["differences"][0]["clicks_per_user"] == {"value": 0, "interval": [0, 0]}


def test_arms_that_took_turns_are_compared_whole_with_a_warning(tmp_path):
    write(tmp_path, *(line for i in range(100) for line in visit(str(i), i, 1, **(GIVEN if i < 50 else {}))))
    assert report(tmp_path)["differences"][0]["visitors"] == {"this": 50, "minus": 50}
    assert "not served side by side" in aha("compare", tmp_path).out


def test_a_user_in_two_arms_counts_for_the_first_with_a_warning(tmp_path):
    write(tmp_path, *visit("later", 60, 2, user_id="u"), *visit("first", 0, 1, user_id="u", **GIVEN))
    assert clicks_per_user(report(tmp_path)) == [None, 3]
    assert "Warning: 1 user met more than one arm" in aha("compare", tmp_path).out


def test_a_bot_counts_as_twenty_clicks_and_twenty_are_left_alone(tmp_path):
    write(tmp_path, *visit("keen", 0, 20, True), *visit("idle", 0, 0))
    figures = report(tmp_path)
    assert (clicks_per_user(figures), figures["bounded"]["users"]) == ([10], 0)
    assert "bounded" not in aha("compare", tmp_path).out
    pairs = ((ranking("bot", i, "ab"), clickout("bot", i + 0.5, "b")) for i in range(1500))
    write(tmp_path, *(line for pair in pairs for line in pair))
    figures = report(tmp_path)
    assert clicks_per_user(figures) == [40 / 3]
    assert figures["bounded"] == {"most_clicks": 20, "users": 1, "clickouts_left_out": 1480}
    assert "1 visitor made more than 20 clicks" in aha("compare", tmp_path).out
    assert figures["models"][0]["mrr"]["value"] == pytest.approx((1 + 1 / 2) / 2)


def test_list_figures_use_the_place_really_shown(tmp_path):
    write(tmp_path, ranking("s", 1, "abc", "ab"), clickout("s", 2, "a", impressions=["x", "c", "b", "a"]))
    assert report(tmp_path)["models"][0]["mrr"]["value"] == 1 / 4


def test_replayed_visitors_are_left_out_and_counted(tmp_path):
    write(
        tmp_path,
        *visit("real", 0, 1),
        *visit("replay-0123abcd-1", 0, 3),
        *visit("sim-replay-89abcdef-2", 0, 0),
    )
    figures = report(tmp_path)
    assert (clicks_per_user(figures), figures["replayed_lines"], figures["simulated"]) == ([1], 5, False)


def test_slices_find_where_a_model_wins_and_where_it_loses(tmp_path):
    write(tmp_path, *split(300, (2, 1), device="Mobile"), *split(300, (2, 1), seed=1, device="mobile"))
    write(tmp_path, *split(400, (1, 2), seed=2))
    slices = report(tmp_path, "--by", "device")["by"]["slices"]
    verdicts = {part["value"]: part["differences"][0]["verdict"] for part in slices}
    assert verdicts == {"mobile": "better", "(not given)": "worse"}
    assert re.search("mobile .* better", aha("compare", tmp_path, "--by", "device").out)
    assert aha("compare", tmp_path, "--by", "city").failed


@pytest.mark.parametrize("visitors", [1, 100])
def test_the_page_needs_no_other_file_and_text_stays_text(tmp_path, visitors):
    hostile, page = "<script>\x1b[2j[red]:smile:", tmp_path / "page.html"
    write(tmp_path / "journal", *split(visitors, (1, 1), platform=hostile, model="<i>$\\nope$"))
    write(tmp_path / "journal", *visit("s", 0, 1, platform=hostile, model="<i>$\\nope$"))
    ran = aha("compare", tmp_path / "journal", "--by", "platform", "--html", page)
    assert r"<script>\x1b[2j[red]:smile:" in ran.out
    html = page.read_text()
    assert "<script" not in html and "<i>" not in html and "&lt;i&gt;" in html
    assert re.findall(r'(?:src|href)="(\w+):', html) == ["data", "data"]


def test_an_empty_journal_is_no_error_but_a_missing_one_is(tmp_path):
    assert "no ranked list" in aha("compare", tmp_path).out
    assert "no journal folder" in aha("compare", tmp_path / "typo").err
    assert report(tmp_path, "--by", "device", "--html", tmp_path / "page.html")["models"] == []
    assert "no folder" in aha("compare", tmp_path, "--html", tmp_path / "typo" / "page.html").err
    assert "ISO 8601" in aha("compare", tmp_path, "--since", "yesterday").err


@pytest.mark.parametrize("since", ["20270102", "2027", "20270102120000"])
def test_a_date_without_dashes_is_not_taken_for_unix_time(tmp_path, since):
    assert "with its dashes" in aha("compare", tmp_path, "--since", since).err
