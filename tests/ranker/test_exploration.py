from collections import Counter

import numpy as np
import pytest

from ranker.events import EVENT, Action
from ranker.exploration import explore, is_explored
from ranker.ids import hash_hotel, hash_id
from ranker.lists import one_list
from ranker.tables import TALLY, empty_tables

HOTELS = [f"h{i}" for i in range(25)]


def tables_with(shown):
    ids = sorted(shown, key=hash_hotel)
    tallies = np.zeros(len(ids) + 1, TALLY)
    tallies["shown"][:-1] = [shown[hotel] for hotel in ids]
    return empty_tables()._replace(hotel_ids=np.array(list(map(hash_hotel, ids))), hotel_tallies=tallies)


def draw(session, hotels=HOTELS, order=None, fixed=(), tables=None, events=b"", paged=False):
    lists = one_list(hotels, [None] * len(hotels), session=hash_id(str(session)), events=events)
    return explore(order or range(len(hotels)), fixed, lists, tables or empty_tables(), 0.05, paged=paged)


def test_the_share_of_sessions_is_explored_and_a_larger_share_keeps_them():
    few, more = ({i for i in range(20_000) if is_explored(str(i), share)} for share in (0.05, 0.2))
    assert len(few) == pytest.approx(1000, abs=100)
    assert few < more
    assert all(is_explored(str(i), 1) and not is_explored(str(i), 0) for i in range(100))


def test_four_hotels_are_shuffled_and_the_others_keep_their_order():
    draws = [draw(session) for session in range(20)]
    assert {(*made.places, made.first) for _, made in draws} == {(1, 3, 9, 20, True), (2, 3, 9, 20, True)}
    for order, made in draws:
        shuffled = {order[place - 1] for place in made.places}
        assert shuffled == {made.places[0] - 1, 2, 8, made.lifted}
        assert [index for index in order if index not in shuffled] == sorted(set(range(25)) - shuffled)


def test_a_search_gets_the_same_draw_in_whatever_order_its_hotels_are_sent():
    for session in range(20):
        order, _ = draw(session)
        again, _ = draw(session, HOTELS[::-1], order=range(24, -1, -1))
        assert [24 - index for index in again] == order


def test_each_draw_comes_as_often_as_its_probability_says_and_unknown_hotels_are_lifted_most():
    tables = tables_with({"h0": 9, "h1": 1, "h2": 3})  # h3 is new
    draws = [draw(session, HOTELS[:4], tables=tables) for session in range(3000)]
    counts = Counter((made.places[0], *order) for order, made in draws)
    chances = {(made.places[0], *order): made.probability / 0.05 for order, made in draws}
    assert sum(chances.values()) == pytest.approx(1)
    assert all(counts[order] / 3000 == pytest.approx(chance, abs=0.025) for order, chance in chances.items())
    assert chances[1, 3, 1, 0, 2] == pytest.approx(1 / (1 + 1 / 2 + 1 / 4) / 4)


def test_fixed_hotels_keep_their_places_and_a_later_list_keeps_its_top():
    look = np.zeros(1, EVENT)
    look["action"] = Action.IMAGE
    for session in range(50):
        order, made = draw(session, fixed={0, 1, 4, 24}, paged=True)
        assert [order[i] for i in (0, 1, 2, 4, 24)] == [0, 1, 2, 4, 24]
        assert (sorted(order), made.places, made.first) == (list(range(25)), [4, 6, 12, 23], False)
        order, made = draw(session, events=look.tobytes())
        assert (order[0], made.first) == (0, False)


@pytest.mark.parametrize("length", range(3))
def test_a_list_too_short_to_shuffle_is_left_alone(length):
    assert draw("s", HOTELS[:length]) == (list(range(length)), None)
