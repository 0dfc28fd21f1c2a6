from math import log, nan

import numpy as np
import pytest

from ranker.events import MAX_HOTELS, Action
from ranker.features import FEATURES, HISTORY, columns_of, compute
from ranker.lists import one_list
from tests.made_up import DAY, click, event, stored
from training.dataset.examples import examples_of


def check(values, **expected):
    assert not any(np.isinf(column).any() for column in values.values())
    for name, wanted in expected.items():
        wanted = np.broadcast_to(wanted, len(values[name]))
        np.testing.assert_allclose(values[name], wanted, 1e-5, 1e-5, err_msg=name)


@pytest.mark.parametrize("clock", ["last-event", "request"])
def test_without_events_counts_are_zero_and_the_rest_is_missing(features, clock):
    values = features(clock=clock)
    groups = ("session", "attention", "user")
    own = {name: values[name] for name, feature in FEATURES.items() if feature.group in groups}
    zero = {name for name, column in own.items() if (column == 0).all()}
    assert zero == {
        *("is_last_touched", "clickouts", "image_views", "info_views", "rating_views", "deal_views"),
        *("item_searches", "last_action", "session_events", "hotel_last_action", "touched_hotels", "dwell"),
        *("recent_touches", "returns", "session_clicks", "user_clicks", "user_hotel_clicks"),
    }
    assert all(np.isnan(own[name]).all() for name in own.keys() - zero)
    check(values, price_to_touched=nan, price_to_clicked=nan, like_touched=nan, filter_match=nan)


def test_one_event_has_no_gap_before_it_and_predicts_no_move(features):
    values = features(events=[event(0, Action.IMAGE, "B")])
    check(values, time_difference=nan, last_listed_position=1, predicted_position=nan, distance_2=nan)


@pytest.mark.parametrize(
    ("action", "name"),
    [(Action.RATING, "rating_views"), (Action.DEALS, "deal_views"), (Action.INFO, "info_views")],
)
def test_each_kind_of_view_has_its_own_count(features, action, name):
    counts = {"rating_views": 0, "deal_views": 0, "info_views": 0, "image_views": 0}
    check(features(events=[event(0, action, "B")]), **counts | {name: [0, 1, 0]})


def test_the_two_last_touched_positions_differ_when_that_hotel_is_not_listed(features):
    events = [event(0, Action.IMAGE, "B"), event(1, Action.IMAGE, "E"), event(2, Action.FILTER, "Pool")]
    check(
        features(events=events),
        is_last_touched=0,
        last_touched_position=nan,
        last_listed_position=1,
        events_since_listed=2,
        touched_hotels=1,
        past_furthest=[-1, 0, 1],
    )


def test_names_and_lost_ids_touch_no_hotel(features):
    events = [event(0, Action.IMAGE, "8"), event(1, Action.POI, "7"), event(2, Action.IMAGE, "unknown")]
    check(features(["7", "8", "unknown"], events=events), is_last_touched=[0, 1, 0], returns=[0, 1, 0])


def test_a_hotel_that_moved_is_not_in_the_same_place(features):
    check(features(events=[event(0, Action.CLICKOUT, "B", 100, 2)]), same_place=0, repeat_share=nan)


def test_a_new_destination_ends_the_point_of_interest(features):
    events = [event(0, Action.POI, "Pantheon"), event(1, Action.DESTINATION, "Oslo")]
    check(features(events=events), events_since_poi=nan)


def test_the_sort_order_is_the_filter_in_force_or_else_the_latest_chosen(features):
    events = [event(0, Action.SORT, "price only"), event(1, Action.FILTER, "Sort by Rating")]
    check(features(events=events), sort_order=4)
    check(features(events=events, filters=["Best Value"]), sort_order=1)
    check(features(events=[*events, event(2, Action.SORT, "our recommendations")]), sort_order=0)


def test_one_hotel_has_no_neighbours(features):
    values = features("A")
    check(values, length=1, price_rank=0, cheaper_share=0, price_to_median=0, stars_to_list=0)
    check(values, price_to_previous=nan, price_to_next=nan, price_to_cheapest_above=nan, rising_share=nan)


def test_touches_go_to_the_first_copy_of_a_hotel_listed_twice_as_its_click_does(features):
    values = features("ABA", events=[event(0, Action.IMAGE, "A")])
    check(values, is_last_touched=[1, 0, 0], image_views=[1, 0, 0], touched_hotels=1, stars=[4, 2, 4])


def test_an_unknown_price_is_passed_over(features):
    check(
        features("ABCD", [99, None, 49, 199], [event(0, Action.IMAGE, "A"), event(1, Action.IMAGE, "B")]),
        price_rank=[1, nan, 0, 2],
        cheaper_share=[1 / 3, nan, 0, 2 / 3],
        price_to_median=[0, nan, -log(2), log(2)],
        price_to_cheapest_above=[nan, nan, -log(2), log(4)],
        price_to_touched=[0, nan, -log(2), log(2)],
        price_to_last_touched=nan,
        rising_share=1,
    )


def test_without_prices_every_price_feature_is_missing(features):
    values = features(prices=[None] * 3, events=[event(0, Action.CLICKOUT, "A", 80, 0)])
    check(values, cheaper_share=nan, rising_share=nan, **{name: nan for name in FEATURES if "price" in name})


def test_a_price_of_zero_is_the_cheapest_and_nothing_is_infinite(features):
    values = features(prices=[0, 9, 99], events=[event(0, Action.CLICKOUT, "A", 0, 0)])
    check(values, price_rank=[0, 1, 2], price_to_clicked=[0, log(10), log(100)])


def test_unknown_ids_get_the_rare_code_and_neutral_statistics(features):
    # Against all prices: their doublings of 50 have mean 1 and variance 1.
    values = features("XY", [49, 199], city="Atlantis", platform="ZZ", device="fridge")
    check(values, hotel=0, city=0, platform=0, device=0, city_price_bin=[1, 8])
    check(values, hotel_click_rate=1, city_click_rate=1, lift=1, exposure=0, price_to_usual=nan)


def test_the_longest_list_borrows_the_last_position_seen_in_training(features):
    hotels, prices = [f"h{i}" for i in range(MAX_HOTELS)], np.arange(MAX_HOTELS)[::-1]
    values = features(hotels, prices, [event(0, Action.IMAGE, hotels[-1])])
    check(values, price_rank=prices, last_touched_position=MAX_HOTELS - 1)
    np.testing.assert_allclose(values["position_click_rate"][2:], 50 / 51, 1e-6)


@pytest.mark.parametrize(("later", "views"), [(499, 1), (500, 0)])
def test_only_the_latest_500_events_count(features, later, views):
    events = [event(0, Action.INFO, "A"), *(event(1 + i, Action.IMAGE, "B") for i in range(later))]
    check(features(events=events), session_events=500, info_views=[views, 0, 0])


@pytest.mark.parametrize(("later", "count"), [(49, 1), (50, 0)])
def test_only_the_latest_50_clicks_count(features, later, count):
    clicks = [click(0, "A"), *(click(1 + i, "B") for i in range(later))]
    check(features(clicks=clicks), user_clicks=50, user_hotel_clicks=[count, later, 0])


@pytest.mark.parametrize("clock", ["last-event", "request"])
@pytest.mark.parametrize(("silence", "kept"), [(DAY, 1), (DAY + 0.001, 0)])
def test_a_day_of_silence_expires_what_came_before(features, clock, silence, kept):
    first = event(0, Action.IMAGE, "A")
    check(features(events=[first], at=silence, clock=clock), session_events=kept)
    events = [first, event(silence, Action.IMAGE, "B")]
    check(features(events=events, at=silence + 5, clock=clock), image_views=[kept, 1, 0])


def test_a_session_that_never_falls_silent_outlives_a_day(features):
    events = [event(i * DAY * 0.9, Action.IMAGE, "A") for i in range(4)]
    check(features(events=events, at=3 * DAY), session_events=4)


@pytest.mark.parametrize(("age", "kept"), [(30 * DAY, 1), (30 * DAY + 0.001, 0)])
def test_a_click_is_remembered_for_30_days(features, age, kept):
    check(features(clicks=[click(-age, "A"), click(-1, "B")], at=0), user_hotel_clicks=[kept, 1, 0])


def test_a_request_without_a_timestamp_forgets_the_clicks_that_training_forgets(features):
    known = {
        "events": [event(0, Action.IMAGE, "C")],
        "clicks": [click(-58 * DAY, "A"), click(-29 * DAY, "B")],
    }
    check(features(**known, at=0), user_hotel_clicks=[0, 1, 0])
    check(features(**known), user_hotel_clicks=[0, 1, 0])


def test_a_request_dated_before_its_events_gets_no_negative_time(features):
    values = features(events=[event(9, Action.IMAGE, "A")], clicks=[click(5, "B")], at=0, clock="request")
    check(values, time_difference=0, session_seconds=0, dwell=0, user_away_seconds=0)


def test_the_network_is_given_the_latest_hotels_and_actions(tables):
    events = [event(i, Action.IMAGE, "C") for i in range(40)]
    events += [event(40, Action.FILTER, "Pool"), event(41, Action.INFO, "X"), event(42, Action.DEALS, "A")]
    computed = compute(one_list("AEX", [1] * 3, **stored(events)), tables, columns_of(["price"]), "request")
    latest = [[0, Action.FILTER], [0, Action.INFO], [3, Action.DEALS]]
    assert computed.history[0].tolist() == [[1, Action.IMAGE]] * (HISTORY - 3) + latest
    assert computed.known.tolist() == [True, False, False]


def test_a_list_has_the_same_features_alone_and_among_others_in_any_column_order(log, bundle):
    lists, columns = examples_of(log).lists.take(slice(200)), columns_of(FEATURES)
    together = compute(lists, bundle.tables, columns, "last-event").matrix
    backwards = columns_of(reversed(FEATURES))
    alone = [compute(lists.take(slice(i, i + 1)), bundle.tables, backwards, "last-event") for i in range(200)]
    np.testing.assert_array_equal(np.concatenate([own.matrix for own in alone])[:, ::-1], together)
