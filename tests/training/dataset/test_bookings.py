"""Which click a booking is credited to, and how late bookings come."""

import numpy as np
import pytest

from ranker.events import Action
from ranker.features import FEATURES, columns_of, compute
from ranker.tables import empty_tables
from tests.made_up import DAY, START, milliseconds, row
from tests.training.markets import booking, log_with_bookings, market
from training.dataset.bookings import BOOKED
from training.dataset.examples import examples_of
from training.dataset.lateness import estimate_lateness, lateness_of
from training.pipeline.retrain import set_aside


def click(session, second, hotel, **columns):
    return row(session, second, Action.CLICKOUT, hotel, "ABC", **columns)


def booked_in(folder, *rows):
    """In the order of the clicks' times."""
    return np.sort(examples_of(log_with_bookings(folder, rows)).booked, order="clicked_at")


def test_a_booking_is_credited_once_to_the_latest_click_on_its_hotel(tmp_path):
    clicks = [click("s", second, hotel) for second, hotel in zip((1, 2, 3, 9), "AABA", strict=True)]
    booked = booked_in(tmp_path, *clicks, booking("s", 5, "A", 40))
    assert booked["count"].tolist() == [0, 1, 0, 0]
    assert booked["value"].tolist() == [0, 40, 0, 0]
    assert booked["booked_at"][1] == milliseconds(5)


@pytest.mark.parametrize(
    ("made", "count"),
    [
        (booking("s", 10, "A"), 1),  # in the same second
        (booking("s", 9, "A"), 0),
        (booking("s", 11, "B"), 0),
        (booking("later", 10 + 30 * DAY, "A", user_id="ann"), 1),
        (booking("later", 11 + 30 * DAY, "A", user_id="ann"), 0),
        (booking("later", 11, "A", user_id="bob"), 0),
        (booking("later", 11, "A"), 0),
    ],
)
def test_it_is_the_same_visitors_and_up_to_30_days_later(tmp_path, made, count):
    signs_in = row("s", 10, Action.IMAGE, "C", user_id="ann")
    assert booked_in(tmp_path, made, click("s", 10, "A"), signs_in)["count"].tolist() == [count]


def test_two_bookings_add_up_and_a_value_may_be_missing(tmp_path):
    made = booking("s", 3, "A", 40), booking("s", 4, "A", 2), booking("s", 5, "B")
    booked = booked_in(tmp_path, click("s", 1, "A"), click("s", 2, "B"), *made)
    assert booked["count"].tolist() == [2, 1]
    np.testing.assert_array_equal(booked["value"], [42, np.nan])


def test_no_feature_of_a_click_tells_of_its_booking(tmp_path):
    rows = [click("s", 1, "A", user_id="u"), click("s", 2, "B", user_id="u")]
    made = [booking("s", 2, "B", 40, user_id="u"), booking("t", 3, "A", 9, user_id="u")]
    without, after = (examples_of(log_with_bookings(tmp_path, some)) for some in (rows, rows + made))
    assert after.booked["count"].all()
    features = (
        compute(one.lists, empty_tables(), columns_of(FEATURES), "request") for one in (without, after)
    )
    for ours, theirs in zip(*features, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """Ten days of clicks, of which half are booked, evenly within eight days."""
    rows = market(4_000, every=216, delay=lambda rng: rng.integers(8 * DAY), rate=lambda _: 0.5)
    return examples_of(log_with_bookings(tmp_path_factory.mktemp("slow"), rows))


def test_lateness_allows_for_the_bookings_that_the_logs_end_cut_off(slow):
    lateness, probes = lateness_of(slow), np.zeros(3, BOOKED)
    probes["clicked_at"] = lateness.end - 1000 * DAY * np.array([2, 4, 6])
    assert lateness.maturity(probes) == pytest.approx(
        [0.25, 0.5, 0.75], abs=0.07
    )  # 0.38, 0.67 and 0.88 of those seen
    assert slow.booked["count"].mean() < 0.33
    assert slow.booked["count"].sum() / lateness.maturity(slow.booked).sum() == pytest.approx(0.5, abs=0.06)


def test_partitions_give_the_same_lateness(slow):
    parts = [slow.take(np.flatnonzero(slow.owners % 3 == part)) for part in range(3)]
    merged, whole = estimate_lateness(lambda _, step: map(step, range(3), parts)), lateness_of(slow)
    assert merged.end == whole.end
    np.testing.assert_allclose(merged.arrived, whole.arrived)


@pytest.mark.parametrize("delay", [0, 5])
def test_clicks_from_before_a_site_sent_bookings_did_not_fail(tmp_path, delay):
    rows = market(1_200, delay=lambda _: delay, rate=lambda _: 0.5)
    sent = [one for one in rows if one["action_type"] != "booking" or one["timestamp"] >= START + 800 * 60]
    examples = examples_of(log_with_bookings(tmp_path, sent))
    assert lateness_of(examples).maturity(examples.booked).sum() == pytest.approx(400, abs=8)


def test_one_wrong_clock_does_not_move_the_logs_end(tmp_path):
    examples = examples_of(log_with_bookings(tmp_path, [*market(50), click("wrong", 900 * DAY, "A")]))
    assert lateness_of(examples).end <= milliseconds(50 * 60)


@pytest.mark.parametrize("delay", [0, 5])
def test_where_bookings_come_at_once_a_young_log_is_mature(tmp_path, delay):
    examples = examples_of(log_with_bookings(tmp_path, market(300, every=1, delay=lambda _: delay)))
    assert (lateness_of(examples).maturity(examples.booked) == 1).mean() >= (0.95 if delay else 1)


def test_retraining_learns_no_booking_from_the_time_that_judges(slow):
    earlier, latest = set_aside(slow, np.zeros(0, np.int64))
    cut, kept = latest.booked["clicked_at"].min(), slow.booked[np.isin(slow.clickouts, earlier.clickouts)]
    assert earlier.booked["booked_at"].max() < cut < kept["booked_at"].max()
    assert earlier.booked["count"].sum() == kept["count"][kept["booked_at"] < cut].sum()
    assert not earlier.booked["value"][earlier.booked["count"] == 0].any()
    assert lateness_of(earlier).end < cut
    assert latest.booked["count"].any()
