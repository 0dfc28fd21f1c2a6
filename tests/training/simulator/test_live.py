from itertools import pairwise

import numpy as np
import pytest

from tests.training.simulator.test_files import read
from training.logs import read_log
from training.simulator import live
from training.simulator.live import Funnel, Habits, OwnOrder, TrueOrder, browse, count_clicks, draw_searches
from training.simulator.live.browsing import CLICKOUT, OPEN

SEARCHES = draw_searches(range(1500))
RANK = "rank"


class Watched(TrueOrder):
    """It notes each call, as (what, hotel)."""

    def __init__(self):
        super().__init__(opened_first=True)
        self.calls = []

    def order(self, search, timestamp, opened):
        self.calls.append((RANK, None if opened is None else search.hotels[opened]))
        return super().order(search, timestamp, opened)

    def record(self, event):
        self.calls.append((event["action_type"], event["reference"]))


def visits(funnel, **options):
    for search in SEARCHES[:500]:
        browse(search, Habits(funnel), watched := Watched(), **options)
        yield watched.calls


def before_clicks(funnel):
    """For each clickout, what came just before it, and whether that was about the same hotel."""
    steps = (step for calls in visits(funnel) for step in pairwise(calls))
    return [(before, its == hotel) for (before, its), (what, hotel) in steps if what == CLICKOUT]


def test_in_the_list_funnel_most_clickouts_are_on_unopened_hotels():
    opened = np.mean([before == (OPEN, True) for before in before_clicks(Funnel.LIST)])
    assert 0.1 < opened < 0.3


def test_in_the_page_funnel_every_clickout_is_on_the_open_page():
    assert set(before_clicks(Funnel.PAGE)) == {(OPEN, True)}


def test_in_the_return_funnel_every_clickout_follows_a_return_from_that_hotel():
    assert set(before_clicks(Funnel.RETURN)) == {(RANK, True)}


@pytest.mark.parametrize("funnel", Funnel)
def test_the_true_order_wins_and_the_opened_hotel_first_helps_only_those_who_seek_it(funnel):
    own, true, opened_first = (
        count_clicks(SEARCHES, Habits(funnel), orderer)
        for orderer in (OwnOrder(), TrueOrder(), TrueOrder(True))
    )
    assert 0.75 < own.mean() < 1.1
    assert 1.2 < true.mean() / own.mean() < 1.45
    assert (opened_first.mean() > true.mean()) == (funnel == Funnel.RETURN)
    assert own.max() > 1
    assert np.var(true - own) < 0.4 * (np.var(true) + np.var(own))  # what pairing saves


@pytest.mark.parametrize("funnel", Funnel)
def test_the_order_acts_through_the_position_bias_alone(funnel):
    habits, searches = Habits(funnel, position_bias=0), SEARCHES[:200]
    assert np.array_equal(
        count_clicks(searches, habits, OwnOrder()), count_clicks(searches, habits, TrueOrder(True))
    )


@pytest.mark.parametrize("funnel", Funnel)
def test_no_hotel_is_opened_or_clicked_twice(funnel):
    assert all(len(set(calls)) == len(calls) for calls in visits(funnel))


@pytest.mark.parametrize("funnel", Funnel)
def test_an_arm_that_does_not_rank_again_ranks_once(funnel):
    def rankings(**options):
        return {sum(what == RANK for what, _ in calls) for calls in visits(funnel, **options)}

    assert rankings(ranks_again=False) == {1}
    assert rankings() >= {1, 2, 3}


def test_a_clickout_carries_the_order_on_screen():
    clicks = [
        (search, event)
        for search in SEARCHES[:50]
        for event in browse(search, Habits(Funnel.RETURN), TrueOrder(opened_first=True))
        if event["action_type"] == CLICKOUT
    ]
    assert len(clicks) > 20
    for search, click in clicks:
        assert click["impressions"][0] == click["reference"]
        shown = zip(click["impressions"], click["prices"], strict=True)
        assert dict(shown) == dict(zip(search.hotels, search.prices, strict=True))


def test_a_visitor_depends_on_the_seed_and_their_number_alone():
    def played(searches):
        return [browse(search, Habits(Funnel.LIST), OwnOrder()) for search in searches]

    assert played(draw_searches(range(20, 40))) == played(SEARCHES[:40])[20:]
    assert [search.hotels for search in draw_searches(range(5), seed=1)] != [s.hotels for s in SEARCHES[:5]]


def test_the_log_reads_whole_and_every_hotel_is_in_the_hotel_file(tmp_path):
    habits, searches = Habits(Funnel.PAGE), SEARCHES[:200]
    live.write_log(tmp_path / "log.csv", searches, habits)
    live.write_hotels(tmp_path / "hotels.csv")
    log = read_log([tmp_path / "log.csv"])
    assert log.simulated
    assert not log.dropped
    assert len(log.clickouts) == count_clicks(searches, habits, OwnOrder()).sum()
    listed = {hotel for search in searches for hotel in search.hotels}
    assert {row["item_id"] for row in read(tmp_path / "hotels.csv")} == listed


def test_no_file_is_overwritten(tmp_path):
    (path := tmp_path / "real.csv").write_text("real")
    with pytest.raises(FileExistsError):
        live.write_log(path, SEARCHES, Habits(Funnel.PAGE))
    with pytest.raises(FileExistsError):
        live.write_hotels(path)
    assert path.read_text() == "real"


class Heard(OwnOrder):
    def __init__(self):
        self.events = []

    def record(self, event):
        self.events.append(event)


def test_bookings_follow_clickouts_some_in_a_later_session_and_the_latest_are_not_yet_known():
    habits, heard = Habits(Funnel.LIST), Heard()
    outcomes = live.count_outcomes(SEARCHES, habits, heard)
    assert np.array_equal(outcomes["clicks"], count_clicks(SEARCHES, habits, OwnOrder()))
    clicked, delays, later = {}, [], []
    for event in heard.events:
        if event["action_type"] == CLICKOUT:
            clicked[event["user_id"], event["reference"]] = event["timestamp"]
        elif event["action_type"] == "booking":
            delays.append(event["timestamp"] - clicked[event["user_id"], event["reference"]])
            later.append(event["session_id"] != event["user_id"])
            assert event["timestamp"] <= SEARCHES[-1].timestamp and event["value"] > 0
    assert outcomes["value"].mean() == pytest.approx(outcomes["expected_value"].mean(), rel=0.15)
    assert min(delays) > 0 and max(delays) > 2 * 86_400
    assert 0.25 < np.mean(later) < 0.45
    assert 0.7 < len(delays) / outcomes["bookings"].sum() < 0.95


def test_on_a_business_trip_the_way_to_the_centre_counts_and_the_price_does_not():
    km = {row["item_id"]: row["km_to_centre"] for row in live.hotel_rows(columns=True)}
    trips = draw_searches(range(100), market=live.Market(trips=True))
    assert {search.context["trip"] for search in trips} == {"business", "leisure"}
    for trip, plain in zip(trips, SEARCHES, strict=False):
        assert (trip.hotels, trip.prices) == (plain.hotels, plain.prices)
        change = trip.appeal - plain.appeal
        if trip.context["trip"] == "leisure":
            assert not change.any()
        else:
            assert np.ptp(change - np.log(trip.prices) + 0.5 * np.array([km[h] for h in trip.hotels])) < 0.06


def test_a_hotel_is_found_only_once_it_has_opened(tmp_path):
    hotel = SEARCHES[0].hotels[0]
    searches = draw_searches(range(200), market=live.Market(openings={hotel: 100}))
    assert min(i for i, search in enumerate(searches) if hotel in search.hotels) >= 100
    live.write_hotels(tmp_path / "hotels.csv", columns=True, without=[hotel])
    rows = read(tmp_path / "hotels.csv")
    assert len(rows) == 268 and hotel not in {row["item_id"] for row in rows}
    assert all(0.03 < float(row["commission"]) < 0.4 for row in rows)
