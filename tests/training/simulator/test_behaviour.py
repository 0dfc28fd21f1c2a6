import re
from collections import defaultdict
from itertools import groupby, pairwise
from pathlib import Path
from statistics import mean

import pytest

from benchmarks.simulator import TARGETS, measure, within_tolerance
from tests.training.simulator.test_files import read
from training.simulator import HOTELS_FILE, LOG_FILE, simulate, text

SAMPLE = Path(__file__).parents[3] / "../shared/data/train_sample.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("simulated")
    simulate(out, 2_000, 0)
    return out


@pytest.fixture(scope="module")
def rows(folder):
    return read(folder / LOG_FILE)


@pytest.fixture(scope="module")
def clickouts(rows):
    return [
        row | {name: row[name].split("|") for name in ("impressions", "prices", "current_filters")}
        for row in rows
        if row["action_type"] == "clickout item"
    ]


@pytest.fixture(scope="module")
def properties(folder):
    return {row["item_id"]: set(row["properties"].split("|")) for row in read(folder / HOTELS_FILE)}


@pytest.mark.parametrize("seed", [1, 2])
def test_the_log_matches_the_table_of_the_full_log(tmp_path, seed):
    simulate(tmp_path, 20_000, seed)
    figures = measure(tmp_path / LOG_FILE)
    assert {name: figures[name] for name in TARGETS if not within_tolerance(name, figures[name])} == {}


@pytest.mark.skipif(not SAMPLE.exists(), reason="the real sample is absent")
def test_the_table_gives_the_known_figures_of_the_real_sample():
    figures = measure(SAMPLE)
    assert figures["MRR as shown"] == pytest.approx(0.447, abs=0.0015)
    assert figures["MRR with the last touched hotel first"] == pytest.approx(0.600, abs=0.0015)


def test_each_oddity_appears_at_the_rate_that_is_set(tmp_path, monkeypatch):
    for rate in ("UNLISTED_CLICKS", "RESTARTS", "BACKWARDS", "UNKNOWN_HOTELS"):
        monkeypatch.setattr(text, rate, 0.1)
    summary = simulate(tmp_path, 2_000, 0)
    figures = measure(tmp_path / LOG_FILE)
    rows = read(tmp_path / LOG_FILE)
    chances = {
        "clicks on an unlisted hotel": summary.clickouts,
        "step restarts": sum(len(list(s)) >= 3 for _, s in groupby(row["session_id"] for row in rows)),
        "backward timestamps": summary.rows - summary.sessions,
    }
    for name, count in chances.items():
        assert figures[f"{name}, per million sessions"] / 500 == pytest.approx(count / 10, rel=0.25)
    assert figures["repeated steps, per million sessions"] > figures["step restarts, per million sessions"]
    assert any(row["reference"] == "unknown" for row in rows)


def test_only_clickouts_have_a_list_and_it_holds_known_hotels_once_each(rows, clickouts, properties):
    assert sum(bool(row["impressions"] or row["prices"]) for row in rows) == len(clickouts)
    for click in clickouts:
        assert len(set(click["impressions"])) == len(click["prices"])
        assert all(hotel.isdigit() and hotel in properties for hotel in click["impressions"])
        assert all(int(price) > 0 for price in click["prices"])


def test_a_small_log_has_a_few_dozen_cities_and_each_hotel_lies_in_one(clickouts):
    cities = {click["city"] for click in clickouts}
    assert 24 <= len(cities) <= 60
    assert all(re.fullmatch(r"[A-Z][a-z]+, [A-Z][a-z]+", city) for city in cities)
    places = {(hotel, click["city"]) for click in clickouts for hotel in click["impressions"]}
    assert len(places) == len(dict(places))


def test_ratings_and_stars_are_cumulative(properties):
    for higher, lower in [
        *pairwise(["Excellent Rating", "Very Good Rating", "Good Rating", "Satisfactory Rating"]),
        *pairwise(["5 Star", "From 4 Stars", "From 3 Stars", "From 2 Stars"]),
    ]:
        assert {lower in names for names in properties.values() if higher in names} == {True}


@pytest.mark.parametrize("name", ["Car Park", "Very Good Rating", "Free WiFi (Combined)"])
def test_lists_obey_their_filters(clickouts, properties, name):
    shown = [
        hotel for click in clickouts if name in click["current_filters"] for hotel in click["impressions"]
    ]
    assert {name in properties[hotel] for hotel in shown} == {True}


def test_a_list_sorted_by_price_rises_after_its_first_hotel(clickouts):
    # A hotel that was searched for by name comes first.
    lists = [list(map(int, c["prices"][1:])) for c in clickouts if "Sort by Price" in c["current_filters"]]
    assert {prices == sorted(prices) for prices in lists} == {True}


def test_the_sessions_of_a_user_follow_one_another(rows):
    returns = [
        int(later["timestamp"]) - int(earlier["timestamp"])
        for earlier, later in pairwise(rows)
        if earlier["user_id"] == later["user_id"] and earlier["session_id"] != later["session_id"]
    ]
    assert min(returns) >= 0


def test_a_returning_user_keeps_their_budget(clickouts):
    dearness = defaultdict(dict)
    for click in clickouts:
        prices = dict(zip(click["impressions"], map(int, click["prices"]), strict=True))
        if click["reference"] in prices:
            share = mean(price < prices[click["reference"]] for price in prices.values())
            dearness[click["user_id"]][click["session_id"]] = share
    pairs = [pair for sessions in dearness.values() for pair in pairwise(sessions.values())]
    after_dear = mean(later for earlier, later in pairs if earlier > 0.5)
    after_cheap = mean(later for earlier, later in pairs if earlier <= 0.5)
    assert after_dear > after_cheap + 0.04
