"""Which lists the models learn from, in plain logs and in journals."""

import numpy as np
import pytest

from ranker.events import UNLISTED, Action
from ranker.ids import hash_hotel
from tests import made_up
from tests.journals import clickout, event, ranking, write
from tests.made_up import log_of, random_rows, row
from training.dataset.attention import Bias
from training.dataset.examples import examples_of
from training.dataset.lessons import lessons_of
from training.logs import read_log
from training.settings import Recipe

LETTERS = {hash_hotel(letter): letter for letter in "abcd"}


def lessons(log, *changes):
    return lessons_of(examples_of(log), Recipe(changes=changes).settings(1000))


def told(own):
    """Each lesson as (events seen, the order shown with the choice in capitals, the hotel left, weight)."""
    for one in own.batches(1):
        hotels = [LETTERS[hotel] for hotel in one.lists.impressions[one.rows()]]
        left = "" if one.left[0] == UNLISTED else hotels[one.left[0]]
        hotels[one.labels[0]] = hotels[one.labels[0]].upper()
        shown = "".join(
            hotel for place, hotel in sorted(zip(one.places[one.rows()], hotels, strict=True)) if place
        )
        (context,) = one.lists.contexts
        yield context["events_stop"] - context["events_start"], shown, left, one.weights[0]


BROWSED = [
    row("s", 0, Action.DESTINATION, "Rome"),
    row("s", 1, Action.IMAGE, "a"),
    row("s", 2, Action.IMAGE, "a"),
    row("s", 3, Action.INFO, "c"),
    row("s", 4, Action.CLICKOUT, "c", "abc"),
]


def test_a_plain_click_teaches_both_moments_and_each_hotel_opened_on_the_way(tmp_path):
    assert set(told(lessons(log_of(tmp_path, BROWSED)))) == {
        (4, "abC", "", 1),
        (1, "abC", "", 1),
        (1, "Abc", "", 0.5),
        (3, "abC", "a", 0.5),
    }


def test_a_list_is_taught_once_where_the_moments_or_the_choices_are_the_same(tmp_path):
    rows = [row("s", 0, Action.CLICKOUT, "a", "ab"), row("s", 1, Action.IMAGE, "b")]
    rows.append(row("s", 2, Action.CLICKOUT, "b", "ab"))
    assert sorted(told(lessons(log_of(tmp_path, rows)))) == [
        (0, "Ab", "", 1),
        (1, "aB", "", 1),
        (2, "aB", "", 1),
    ]


def test_the_paper_learns_only_at_the_click(tmp_path):
    own = lessons_of(examples_of(log_of(tmp_path, BROWSED)), Recipe("paper").settings(1000))
    assert list(told(own)) == [(4, "abC", "", 1)]


def test_one_moment_at_random_stands_for_both(tmp_path):
    log = log_of(tmp_path, random_rows(1500))
    both, either = (lessons(log, f"moments={moments}", "look_weight=0") for moments in ("both", "either"))
    assert sorted(either.clickouts) == list(range(len(log.clickouts)))
    assert either.weights.sum() == both.weights.sum() == len(both) > len(either)
    earlier = either.lists.contexts[either.weights == 2] == either.found[either.weights == 2]
    assert earlier.mean() == pytest.approx(0.5, abs=0.05)


def looked(second, hotel):
    line = event("s", second, Action.IMAGE, hotel)
    return line, made_up.event(second, Action.IMAGE, hotel)


def test_a_journal_teaches_the_list_found_in_and_the_list_clicked_as_each_was_shown(tmp_path):
    line, record = looked(2, "c")
    first, again = ranking("s", 1, "abcd", "bca"), ranking("s", 3, "dcba", "cbad", events=[record])
    write(tmp_path, first, line, again, clickout("s", 4, "c"))
    assert set(told(lessons(read_log([tmp_path])))) == {(0, "bCa", "", 1), (1, "Cbad", "", 1)}


def test_in_the_list_found_in_the_hotel_just_left_is_out_of_the_running(tmp_path):
    (first, seen), (second, seen_too) = looked(1, "a"), looked(3, "c")
    lists = ranking("s", 2, "abc", events=[seen]), ranking("s", 4, "abc", "cab", events=[seen, seen_too])
    write(tmp_path, first, lists[0], second, lists[1], clickout("s", 5, "c"))
    assert set(told(lessons(read_log([tmp_path])))) == {(1, "abC", "a", 1), (2, "Cab", "", 1)}


def test_without_a_list_from_before_the_look_the_hotel_was_found_in_the_order_given(tmp_path):
    line, record = looked(2, "c")
    write(tmp_path, line, ranking("s", 3, "abc", "cab", events=[record]), clickout("s", 4, "c"))
    assert set(told(lessons(read_log([tmp_path])))) == {(0, "abC", "", 1), (1, "Cab", "", 1)}


def test_attention_follows_the_place_shown_and_a_hotel_that_was_cut_has_none(tmp_path):
    write(tmp_path, ranking("s", 1, "abc", "ca"), clickout("s", 2, "a"))
    attention = Bias(journaled=1).attention(examples_of(read_log([tmp_path])))
    np.testing.assert_allclose(attention, [2 / 3, 0, 4 / 3])
