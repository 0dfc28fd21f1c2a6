import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranker.pages import arrange


def arranged(hotels, seen, pinned):
    """The hotels are given best first."""
    return "".join(hotels[i] for i in arrange(hotels, range(len(hotels)), seen, pinned))


@pytest.mark.parametrize(
    ("seen", "pinned", "expected"),
    [
        ("dxbd", {}, "dbace"),  # x is no longer listed, and d is named twice
        ("", {"e": 1, "a": 3}, "ebacd"),
        ("", {"x": 1}, "abcde"),
        ("", {"b": 99, "a": 6}, "cdeab"),
        ("", {"a": 9, "b": 5}, "cdeab"),
        ("", {"e": 1, "d": 1, "c": 2}, "ecdab"),
        ("", {"a": 5, "b": 5}, "cdeba"),
        ("c", {"c": 4}, "cabde"),
        ("cd", {"e": 1}, "cdeab"),
        ("c", {"e": 1, "d": 2}, "cdeab"),
    ],
)
def test_seen_hotels_come_first_and_pins_get_the_nearest_free_place(seen, pinned, expected):
    assert arranged("abcde", seen, pinned) == expected


def test_each_mention_of_a_hotel_that_is_listed_twice_claims_one_copy():
    assert [arranged("abcb", seen, {}) for seen in ("b", "bb", "bbb")] == ["bacb", "bbac", "bbac"]


def test_ids_match_however_they_are_spelt():
    assert arrange(["7", "007", " 8 "], [0, 1, 2], ["8.0"], {" 7": 3}) == [2, 1, 0]


HOTELS = st.sampled_from("abcdefghx")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(HOTELS, unique=True), st.dictionaries(HOTELS, st.integers(1, 10)))
def test_no_hotel_is_lost_and_every_undisputed_claim_is_met(seen, pinned):
    order = arranged("abcdefgh", seen, pinned)
    first = [hotel for hotel in seen if hotel != "x"]
    assert sorted(order) == list("abcdefgh")
    assert list(order[: len(first)]) == first
    others = [hotel for hotel in order if hotel not in seen and hotel not in pinned]
    assert others == sorted(others)
    for hotel in pinned.keys() - {"x", *seen}:
        if len(first) < (place := pinned[hotel]) <= 8 and list(pinned.values()).count(place) == 1:
            assert order[place - 1] == hotel
