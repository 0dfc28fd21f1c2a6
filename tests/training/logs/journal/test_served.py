"""Which rankings led to a click, and in what order they were really shown."""

import itertools

import numpy as np
import pytest

from ranker.events import EVENT, MAX_EVENTS, Action
from ranker.ids import hash_hotel
from tests.journals import clickout, erasure, event, ranking, records, write
from tests.made_up import DAY, milliseconds, row, write_csv
from training.logs import read_log
from training.logs.journal import clicks
from training.logs.log import NO_RANKING

LETTERS = {hash_hotel(letter): letter for letter in "abcdefgh"}


class Session:
    """Lines as replicas write them, each by its own clock. A ranking sees the events so far."""

    def __init__(self, name="s", skews=(0,), stamped=False):
        self.name, self.skews, self.stamped = name, skews, stamped
        self.second, self.stored, self.files = 0, [], [[] for _ in skews]

    def _line(self, make, replica, *arguments, **fields):
        self.second += 2
        if self.stamped and make is not ranking:  # the service lets no event lie ahead of its own clock
            fields["timestamp"] = milliseconds(self.second + min(self.skews[replica], 0))
        self.files[replica].append(make(self.name, self.second + self.skews[replica], *arguments, **fields))
        return self.files[replica][-1]

    def rank(self, given, served=None, replica=0, **fields):
        events = () if fields.get("degraded") else sorted(self.stored)[-MAX_EVENTS:]
        self._line(ranking, replica, given, served, events, **fields)
        return self

    def look(self, hotel, replica=0, action=Action.IMAGE):
        self.stored += records(self._line(event, replica, action, hotel))
        return self

    def click(self, hotel, shown="", replica=0, **fields):
        self.stored += records(self._line(clickout, replica, hotel, impressions=list(shown), **fields))
        return self

    def write(self, folder):
        for lines in self.files:
            write(folder, *lines)
        return folder


def shown(served, index):
    """The order shown, with a dot for a hotel that the ranking was not given."""
    if index == NO_RANKING:
        return None
    span = slice(*served.lists.contexts[["hotels_start", "hotels_stop"]][index])
    by_place = dict(zip(served.places[span].tolist(), served.lists.impressions[span].tolist(), strict=True))
    return "".join(LETTERS.get(by_place.get(place), ".") for place in range(1, max(by_place) + 1))


def found_and_clicked(*paths):
    served = read_log(paths).served
    return [(shown(served, i), shown(served, j)) for i, j in zip(served.found, served.clicked, strict=True)]


def test_a_hotel_is_found_in_the_last_ranking_before_the_looks_at_it(tmp_path):
    visit = Session().rank("abc").look("a").rank("abc", "acb").look("c").rank("abc", "cab")
    visit.look("c", action=Action.DEALS).rank("abc", "cba").click("c").click("b")
    assert found_and_clicked(visit.write(tmp_path)) == [("acb", "cba"), ("cba", "cba")]
    assert len(read_log([tmp_path]).served.lists.contexts) == 2


def test_a_clickout_ends_the_looks_and_a_search_for_the_hotel_is_none(tmp_path):
    visit = Session().rank("abc").look("c").rank("abc", "cab").click("c")
    visit.look("c", action=Action.ITEM_SEARCH).rank("abc", "cba").look("c").rank("abc", "bca").click("c")
    visit.look("c").rank("abc", "bac").click("c")
    assert found_and_clicked(visit.write(tmp_path)) == [("abc", "cab"), ("cba", "bca"), ("bca", "bac")]


def test_a_hotel_is_not_found_where_it_was_cut_or_the_ranking_was_degraded(tmp_path):
    visit = Session().rank("abc", "ab").rank("abc", degraded=True).look("c").rank("abc", "ca").click("c")
    assert found_and_clicked(visit.write(tmp_path)) == [(None, "ca")]


def test_a_hotel_that_limit_cut_was_shown_only_if_the_clickout_lists_it(tmp_path):
    visit = Session().rank("abcd", "ab").click("c").click("d", "dab")
    assert found_and_clicked(visit.write(tmp_path)) == [("dab", "dab")]
    assert read_log([tmp_path]).dropped == {clicks.UNJOINED: 1}


def test_each_clickout_has_its_own_places_but_the_list_as_given(tmp_path):
    visit = Session().look("h").rank("abc", "cba").click("a", "xab").click("b").click("c", "ab")
    assert found_and_clicked(visit.write(tmp_path)) == [(".ab", ".ab"), ("cba", "cba"), ("cba", "cba")]
    log = read_log([tmp_path])
    assert log.events["position"][log.clickouts["event"]].tolist() == [0, 1, 2]
    assert "".join(map(LETTERS.get, log.impressions.tolist())) == "abc" * 3
    assert (len(log.served.lists.events), log.served.places.dtype) == (1, np.int16)


def test_of_a_hotel_that_is_given_twice_the_first_copy_has_the_best_place(tmp_path):
    write(tmp_path, ranking("s", 1, "aba") | {"served": [2, 1]}, clickout("s", 2, "a"))
    assert read_log([tmp_path]).served.places.tolist() == [1, 2, 0]


def test_the_callers_moves_and_its_page_size_carry_over_to_the_ranking_before(tmp_path):
    visit = Session().rank("abcdef").look("b").rank("abcdef", "bacdef").click("b", "fxba")
    assert found_and_clicked(visit.write(tmp_path)) == [("f.ab", "f.ba")]


def test_a_sponsored_hotel_was_found_on_top_even_if_the_last_answer_had_it_there_too(tmp_path):
    Session("1").rank("abcd").click("a", "dabc").write(tmp_path)
    for name in "234":
        Session(name).rank("abcd").look("d").rank("abcd", "dabc").click("d", "dabc").write(tmp_path)
    assert found_and_clicked(tmp_path) == [("dabc", "dabc")] * 4


def test_a_hotel_that_was_once_moved_up_is_not_taken_for_sponsored(tmp_path):
    for name, order in enumerate(("dabc", "abcd", "abcd", "abcd", "abcd")):
        Session(str(name)).rank("abcd").click("a", order).write(tmp_path)
    Session().rank("abcd").look("d").rank("abcd", "dbac").click("d", "dbac").write(tmp_path)
    assert ("abcd", "dbac") in found_and_clicked(tmp_path)


def test_another_clickout_on_the_ranking_tells_how_it_was_shown(tmp_path):
    visit = Session().rank("abc").click("a", "cab").look("b").rank("abc", "bac").click("b")
    assert found_and_clicked(visit.write(tmp_path)) == [("cab", "cab"), ("cab", "bac")]


@pytest.mark.parametrize("skew", [5, -5, 300, -300])
@pytest.mark.parametrize("stamped", [False, True])
def test_clickouts_join_the_right_lists_though_one_replica_has_a_wrong_clock(tmp_path, skew, stamped):
    files = [], []
    for number, replicas in enumerate(itertools.product((0, 1), repeat=6)):
        first, look, second, click, third, last = replicas
        visit = Session(str(number), (0, skew), stamped).rank("abc", replica=first).look("c", look)
        visit.rank("abc", "cab", second).click("c", replica=click)
        visit.rank("abc", "cba", third).click("b", replica=last)
        files = [before + lines for before, lines in zip(files, visit.files, strict=True)]
    for lines in files:
        write(tmp_path, *lines)
    assert sorted(found_and_clicked(tmp_path)) == [("abc", "cab")] * 64 + [("cba", "cba")] * 64


@pytest.mark.parametrize("skew", [32 * DAY, -32 * DAY])
@pytest.mark.parametrize("replicas", [(0, 1), (1, 0)])
def test_a_clock_that_is_weeks_out_loses_no_clickout(tmp_path, skew, replicas):
    visit = Session(skews=(0, skew)).rank("ab", replica=replicas[0]).click("a", replica=replicas[1])
    visit.rank("ab", "ba", replicas[0])
    assert found_and_clicked(visit.write(tmp_path)) == [("ab", "ab")]


def test_a_ranking_that_raced_with_the_clickout_is_not_its_list(tmp_path):
    seen = records(event("s", 0, Action.IMAGE, "c"))
    write(tmp_path, ranking("s", 1, "ab", events=seen), clickout("s", 5, "a"))
    write(tmp_path, ranking("s", 5.002, "ba", events=seen))
    assert found_and_clicked(tmp_path) == [("ab", "ab")]


def test_the_callers_own_timestamps_outrank_every_clock_of_ours(tmp_path):
    write(tmp_path, ranking("s", 1, "ab", timed=True), ranking("s", 4, "ba", timed=True))
    write(tmp_path, clickout("s", 2, "a", at=milliseconds(0)))  # sent late, to a replica that is behind
    assert found_and_clicked(tmp_path) == [("ab", "ab")]


def test_a_session_that_expired_and_began_again_keeps_its_two_visits_apart(tmp_path):
    visit = Session(skews=(0, 0)).rank("ab").look("a").rank("abc").click("a")
    visit.second, visit.stored = 2 * DAY, []
    visit.rank("ba", replica=1).click("b").look("c").rank("cba", replica=1)
    assert found_and_clicked(visit.write(tmp_path)) == [("ab", "abc"), ("ba", "ba")]


def test_a_long_session_is_joined_rightly_and_each_event_is_kept_once(tmp_path):
    visit, count = Session(), MAX_EVENTS + 100
    for _ in range(count):
        visit.rank("ab").click("a")
    served = read_log([visit.write(tmp_path)]).served
    assert served.clicked.tolist() == served.found.tolist() == list(range(count))
    assert len(served.lists.events) == count - 1
    for i, context in enumerate(served.lists.contexts):
        saw = served.lists.events[context["events_start"] : context["events_stop"]]
        assert saw.tobytes() == np.array(visit.stored[:i][-MAX_EVENTS:], EVENT).tobytes()


def test_the_work_for_a_click_does_not_grow_with_its_session(tmp_path, monkeypatch):
    tried, came_after = [], clicks._came_after
    monkeypatch.setattr(clicks, "_came_after", lambda *pair: tried.append(1) or came_after(*pair))
    pairs = ((ranking("bot", i, "ab"), clickout("bot", i + 0.5, "a")) for i in range(1000))
    write(tmp_path, *itertools.chain(*pairs))
    assert len(read_log([tmp_path]).clickouts) == 1000
    assert len(tried) < 50 * 1000


def test_plain_clicks_have_no_ranking_and_an_erased_visitors_rankings_are_gone(tmp_path):
    journal = Session("kept").rank("ab", "ba").click("a").write(tmp_path / "journal")
    Session("erased").rank("cd").click("c").write(journal)
    write(journal, erasure(user="u"))
    rows = [row("erased", 0, Action.IMAGE, "c", user_id="u"), row("kept", 9, Action.CLICKOUT, "e", "ef")]
    plain = write_csv(tmp_path / "log.csv", rows)
    assert found_and_clicked(journal, plain) == [("ba", "ba"), (None, None)]
    assert len(read_log([journal, plain]).served.lists.contexts) == 1


def test_the_visitors_that_replay_makes_up_are_left_out_and_counted(tmp_path):
    for name in ("replay-0123abcd--5", "sim-replay-0123abcd-7", "replay-lovers-1"):
        Session(name).rank("ab").look("a").click("a", "ab").write(tmp_path)
    log = read_log([tmp_path])
    assert (len(log.events), len(log.clickouts), log.simulated) == (2, 1, False)
    assert log.dropped == {clicks.REPLAYED: 4}
