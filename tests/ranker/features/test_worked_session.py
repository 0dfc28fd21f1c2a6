"""Every feature on one session, worked out from its declared meaning and the past in `conftest.py`."""

from math import log, nan

import numpy as np
import pytest

from ranker.events import Action
from ranker.features import FEATURES
from tests.made_up import click, event

# Each price here and in the past is 50 * 2**n - 1, so one price against another is a count of doublings.
LIST, PRICES, DOUBLINGS = "BADC", [199, 49, 799, 24], np.array([2, 0, 4, -1])
POSITIONS = np.arange(4)
EVENTS = [
    event(0, Action.DESTINATION, "Rome"),
    event(10, Action.SORT, "price only"),
    event(20, Action.FILTER, "Pool"),
    event(30, Action.CLICKOUT, "A", price=99, position=3),
    event(40, Action.CLICKOUT, "A", price=799, position=1),
    event(50, Action.RATING, "C"),
    event(400, Action.ITEM_SEARCH, "D"),
    event(410, Action.POI, "Pantheon"),
    event(420, Action.CLICKOUT, "B", price=24, position=0),
    event(425, Action.IMAGE, "A"),
    event(430, Action.IMAGE, "A"),
    event(440, Action.DEALS, "C"),
    event(447, Action.INFO, "E"),
    event(450, Action.INFO, "A"),
]
CLICKS = [
    click(-5000, "C", price=199, position=4),
    click(-4000, "C", price=49, position=2),
    click(-3000, "E"),
    click(-2000, "B", price=399, position=1),
    click(420, "B", price=24, position=0, session=1),  # this session's own
]
REQUEST = {"at": 470, "platform": "DE", "city": "Rome", "device": "desktop", "filters": ["WiFi", "Breakfast"]}


def doublings(*counts):
    return np.hstack(counts) * log(2)


def rate(clicks, shown):
    """The past has 4 clicks in 8 impressions, which is smoothed to 5 in 9."""
    return (clicks / (5 / 9) + 50) / (shown + 50)


EXPECTED = {
    "price": PRICES,
    "price_rank": [2, 1, 3, 0],
    "position": POSITIONS,
    "length": 4,
    "hotel": [2, 3, 0, 1],  # listed 3, 4, 0 and 1 times
    "stars": [2, 4, nan, 3],
    "rating": [0, 2, nan, 4],
    "city": 2,
    "platform": 3,
    "device": 1,
    "time_difference": 3,
    "item_time_difference": [30, 0, 50, 10],
    "is_last_touched": [0, 1, 0, 0],
    "last_touched_position": 1,
    "last_listed_position": 1,
    "predicted_position": -1,  # the visitor moved through the positions 1, 3, 2, 0, 1, 3, 1
    "clickouts": [1, 2, 0, 0],
    "image_views": [0, 2, 0, 0],
    "info_views": [0, 1, 0, 0],
    "rating_views": [0, 0, 0, 1],
    "deal_views": [0, 0, 0, 1],
    "item_searches": [0, 0, 1, 0],
    "position_click_rate": [rate(2, 4), rate(2, 3), rate(0, 1), rate(0, 1)],  # no past list had four
    "price_rank_click_rate": [rate(0, 1), rate(2, 3), rate(0, 1), rate(2, 4)],
    "hotel_click_rate": [rate(1, 3), rate(3, 4), 1, rate(0, 1)],
    "city_click_rate": rate(3, 7),
    "city_price_bin": [8, 1, 9, 0],  # Rome's doublings have mean 1 and variance 8/7
    "distance": POSITIONS - 1,
    "distance_2": POSITIONS - 3,
    "distance_from_predicted": POSITIONS + 1,
    "path_2": 3,
    "path_3": 1,
    "path_4": 0,
    "path_5": 2,
    "last_action": Action.INFO,
    "session_events": 14,
    "session_seconds": 450,
    "hotel_last_action": [Action.CLICKOUT, Action.INFO, Action.ITEM_SEARCH, Action.DEALS],
    "events_since_touch": [5, 0, 7, 2],
    "hotels_since_touch": [3, 0, 4, 2],
    "events_since_listed": 0,
    "touched_hotels": 4,
    "past_furthest": POSITIONS - 3,
    "dwell": [5, 10 + 10 + 5 + 10, 10, 300 + 7],
    "recent_touches": [0.8**5, 1 + 0.8**3 + 0.8**4 + 0.8**9 + 0.8**10, 0.8**7, 0.8**2 + 0.8**8],
    "returns": [1, 3, 1, 2],
    "session_clicks": 3,
    "clicks_since_click": [0, 1, nan, nan],
    "repeat_share": 1 / 2,
    "same_place": 1,
    "cheaper_share": [2 / 4, 1 / 4, 3 / 4, 0],
    "price_to_median": doublings(DOUBLINGS - 1),
    "price_to_previous": doublings(nan, -2, 4, -5),
    "price_to_next": doublings(2, -4, 5, nan),
    "price_to_cheapest_above": doublings(nan, -2, 4, -1),
    "rising_share": 1 / 3,
    "price_to_usual": doublings(2 - 0, 0 - 1.5, nan, -1 - 2),
    "price_to_touched": doublings(DOUBLINGS - 5 / 4),
    "price_to_last_touched": doublings(DOUBLINGS - 0),
    "price_to_clicked": doublings(DOUBLINGS - (1 + 4 - 1) / 3),
    "price_to_last_clicked": doublings(DOUBLINGS + 1),
    "position_to_clicked": POSITIONS - (3 + 1 + 0) / 3,
    "price_to_first": doublings(DOUBLINGS - 2),
    "price_to_cheapest": doublings(DOUBLINGS + 1),
    "price_spread": doublings(DOUBLINGS.std()),
    "price_in_spreads": doublings(DOUBLINGS - 5 / 4) / (doublings(DOUBLINGS.std()) + 0.05),
    "price_to_above": doublings(nan, -2, 3, -3),
    "price_to_three_above": doublings(nan, -2, 4, -1),
    "cheaper_above": [0, 0, 2, 0],
    "cheaper_above_share": [nan, 0, 1, 0],
    "places_since_cheaper": [1, 2, 1, 4],
    "places_until_cheaper": [1, 2, 1, 1],
    "places_below": [3, 2, 1, 0],
    "places_below_cursor": 2,
    "stride": 1,
    "strides_away": POSITIONS - 1,
    "untouched_between": 0,
    "touched_above": [nan, 1, 1, 1],
    "touched_below": [1, 1, 1, nan],
    "cheaper_between": [nan, nan, 0, 0],
    "apter_between": [nan, nan, 0, 0],
    "price_to_cheapest_touched": doublings(DOUBLINGS + 1),
    "price_to_dearest_touched": doublings(DOUBLINGS - 4),
    "price_gap_to_touched": doublings(2, 1, 2, 1),
    "price_to_cheapest_clicked": doublings(DOUBLINGS + 1),
    "price_to_dearest_clicked": doublings(DOUBLINGS - 4),
    "position_to_last_clicked": POSITIONS,
    "top_click_share": 1 / 3,
    "run_events": 1,
    "run_seconds": 0,
    "run_clicks": 0,
    "seconds_before_run": 3,
    "pace": 450 / 13,
    "events_since_change": 6,
    "touches_since_change": [1, 3, 0, 1],
    "looks_since_click": [0, 3, 1, 2],
    "touch_share": [1 / 5, 1, 1 / 5, 2 / 5],
    "listed_share": 9 / 10,
    "looked_first_share": 0,
    # Without position bias, each hotel of a past list expects an equal share of its click.
    "lift": [(1 + 3) / (1 / 3 + 2 / 2 + 3), (3 + 3) / (1 / 3 + 2 / 2 + 1 + 3), 1, 3 / (1 / 3 + 3)],
    "usual_position": [2 / 3, 1 / 4, nan, 2],
    "position_to_usual": [-2 / 3, 3 / 4, nan, 1],
    "exposure": [3e6 / 9, 4e6 / 9, 0, 1e6 / 9],
    "touch_rate": [1 / 23, 2 / 24, 0, 0],
    "platform_popularity": [0, 2e6 / 5, 0, 0],
    "lift_rank": [1, 3, 2, 0],
    "usual_position_rank": [1, 0, nan, 2],
    "popularity_rank": [0, 3, 0, 0],
    "stars_to_list": [-1, 1, nan, 0],
    "rating_to_list": [-2, 0, nan, 2],
    "sort_order": 2,
    "events_since_poi": 6,
    "properties": [2, 5, nan, 3],
    "filters": 2,
    "filter_match": [1 / 2, 1, nan, 1 / 2],  # of Pool and WiFi; Breakfast is no hotel's property
    "like_last_touched": [1 / 6, 2 / 5, nan, 1 / 7],  # to A, and for A itself to E
    "like_touched": [(1 / 6 + 1 / 3 + 0) / 3, (2 / 5 + 1 / 7 + 1 / 6) / 3, nan, (1 / 7 + 1 / 4 + 0) / 3],
    "user_clicks": 4,
    "user_hotel_clicks": [1, 0, 0, 2],
    "user_clicks_since": [0, nan, nan, 2],
    "user_away_seconds": 2450,
    "price_to_user": doublings(DOUBLINGS - (2 + 0 + 3) / 3),
    "position_to_user": POSITIONS - (4 + 2 + 1) / 3,
}
ON_THE_REQUEST_CLOCK = {
    "time_difference": 20,
    "item_time_difference": [50, 20, 70, 30],
    "session_seconds": 470,
    "dwell": [5, 10 + 10 + 5 + 10 + 20, 10, 300 + 7],
    "user_away_seconds": 2470,
}


def test_the_worked_values_are_those_of_the_declared_features():
    assert set(EXPECTED) == set(FEATURES)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_feature_has_its_worked_value_on_both_clocks(features, name):
    for clock, expected in (("last-event", EXPECTED), ("request", EXPECTED | ON_THE_REQUEST_CLOCK)):
        values = features(LIST, PRICES, EVENTS, CLICKS, clock=clock, **REQUEST)[name]
        np.testing.assert_allclose(values, np.broadcast_to(expected[name], 4), 1e-5, 1e-5, err_msg=clock)


@pytest.mark.parametrize("at", [None, 0, 450, 451, 80_000])
@pytest.mark.parametrize("events", [EVENTS, EVENTS[:1], []], ids=len)
def test_the_last_event_clock_ignores_when_the_request_came(features, events, at):
    usual = features(LIST, PRICES, events, CLICKS, **REQUEST)
    np.testing.assert_equal(features(LIST, PRICES, events, CLICKS, **REQUEST | {"at": at}), usual)


def test_a_visitor_who_skips_hotels_and_dwells_on_one(features):
    """What the session above leaves at zero."""
    events = [
        event(0, Action.IMAGE, "E"),
        event(20, Action.IMAGE, "C"),
        event(25, Action.CLICKOUT, "C", price=99, position=2),
        event(32, Action.INFO, "C"),
    ]
    prices = 50 * 2.0 ** np.array([0, 3, 1, 2, 3, 5, nan, 6]) - 1
    values = features("ABCDEFGH", prices.tolist(), events)
    expected = {
        "stride": 5 / 2,
        "strides_away": (np.arange(8) - 2) / 2.5,
        "untouched_between": [-1, 0, 0, 0, 1, 1, 2, 3],
        "touched_above": [nan, nan, nan, 1, 2, 1, 2, 3],
        "touched_below": [2, 1, 2, 1, nan, nan, nan, nan],
        "cheaper_between": [nan, nan, nan, 0, 1, 2, nan, 3],
        "apter_between": [nan, nan, nan, 0, 1, 2, nan, 3],
        "places_since_cheaper": [1, 1, 2, 1, 1, 1, nan, 2],
        "places_until_cheaper": [8, 1, 6, 5, 4, 3, nan, 1],
        "run_events": 3,
        "run_seconds": 12,
        "run_clicks": 1,
        "looked_first_share": 1,
    }
    for name, own in expected.items():
        np.testing.assert_allclose(values[name], np.broadcast_to(own, 8), 1e-5, err_msg=name)
