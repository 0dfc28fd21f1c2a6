"""Rows become the records that the service would have stored."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from app.writes import to_writes
from ranker.errors import AhaError
from ranker.events import MAX_HOTELS, NO_STEP, UNLISTED
from ranker.ids import NONE, hash_hotel, hash_id, hash_name
from ranker.requests.models import parse_events
from tests.training.logs.samples import LOG, ROWS, as_csv, contents, read, write
from training.logs import read_log

SAMPLE = Path(__file__).parents[3] / "../shared/data/train_sample.csv"
CLICK = ROWS[2] | {"session_id": "other"}


def clickout_of(log, session):
    (clickout,) = log.clickouts[log.sessions[log.clickouts["event"]] == hash_id(session)]
    return clickout


def test_events_are_the_bytes_that_the_service_stores(tmp_path):
    log = read(tmp_path, LOG)
    writes = to_writes(parse_events(json.dumps(ROWS).encode()))
    assert len(writes) == 3
    for session, user, events in writes:
        assert log.events[log.sessions == session].tobytes() == events
        assert set(log.users[log.sessions == session]) == {user}


def test_a_clickout_keeps_its_list_and_context(tmp_path):
    log = read(tmp_path, LOG)
    click = clickout_of(log, "s1")
    hotels = slice(click["hotels_start"], click["hotels_stop"])
    assert log.impressions[hotels].tolist() == [hash_hotel(hotel) for hotel in ("101", "102", "103")]
    assert log.prices[hotels].tolist() == [80.5, 1250, 60]
    filters = log.filters[click["filters_start"] : click["filters_stop"]]
    assert filters.tolist() == [hash_name("pool"), hash_name("free wifi")]
    assert click[["city", "device", "hidden"]].item() == (
        hash_name("Málaga, Spain"),
        hash_name("mobile"),
        False,
    )
    assert hash_name("NA") in log.clickouts["platform"]
    assert not log.dropped
    assert not log.simulated


def test_an_empty_reference_hides_a_target_and_007_is_not_7(tmp_path):
    log = read(tmp_path, LOG)
    click = clickout_of(log, "s3")
    assert click["hidden"]
    assert log.impressions[click["hotels_start"] + 1 : click["hotels_stop"]].tolist() == [
        hash_id("7"),
        hash_id("007"),
    ]


def test_a_hotel_listed_twice_was_clicked_in_its_first_place(tmp_path):
    log = read(tmp_path, as_csv([CLICK | {"impressions": "101|102|102"}]))
    assert log.events[["position", "price"]].tolist() == [(1, 1250)]


def test_any_order_and_split_gives_the_same_log(tmp_path):
    rows = [row | {"session_id": f"{row['session_id']}-{i}"} for i in range(20) for row in ROWS]
    whole = contents(read(tmp_path, as_csv(rows)))
    random.Random(0).shuffle(rows)
    assert contents(read_log([write(tmp_path, as_csv(rows[i::3]), f"{i}.csv") for i in range(3)])) == whole


def test_events_sort_by_time_then_step_then_arrival(tmp_path):
    moments = [(20, 1, "e"), (10, 10, "d"), (10, "", "a"), (10, 9, "c"), (10, "", "b")]
    rows = [ROWS[1] | {"timestamp": t, "step": step, "reference": hotel} for t, step, hotel in moments]
    log = read(tmp_path, as_csv(rows), keep_text=True)
    assert log.events["reference"].tolist() == list(map(hash_hotel, "abcde"))
    assert log.text["reference"].to_pylist() == list("abcde")


def test_of_two_copies_the_first_to_arrive_wins(tmp_path):
    rows = [
        CLICK | {"event_id": "a", "timestamp": 20},
        CLICK | {"event_id": "a", "timestamp": 10, "prices": "1|2|3"},
        CLICK | {"event_id": "a", "session_id": "another"},
        CLICK | {"event_id": ""},
        CLICK | {"event_id": "", "prices": "1|2|3"},
    ]
    log = read(tmp_path, as_csv(rows))
    assert log.prices.tolist() == [80.5, 1250, 60] * 3
    assert log.dropped == {"repeated event": 2}


def test_four_columns_are_enough_and_such_events_are_all_separate(tmp_path):
    log = read(tmp_path, "session_id,action_type,reference,impressions\n" + "sim-1,clickout item,2,1|2\n" * 2)
    assert log.events[["timestamp", "step", "identity", "position"]].tolist() == [(0, NO_STEP, NONE, 1)] * 2
    assert np.isnan(log.prices).tolist() == [True] * 4
    assert log.simulated


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"reference": "999"}, "clicked hotel not in the list"),
        ({"reference": "unknown", "impressions": "1|unknown|3"}, "clicked hotel not in the list"),
        ({"impressions": "", "prices": ""}, "clickout without a list"),
        ({"reference": "", "impressions": "", "prices": ""}, "clickout without a list"),
    ],
)
def test_an_unusable_clickout_stays_as_history(tmp_path, change, reason):
    log = read(tmp_path, as_csv([CLICK | change, *ROWS]))
    assert (len(log.events), len(log.clickouts), len(log.impressions)) == (8, 4, 9)
    assert log.dropped == {reason: 1}
    (event,) = log.events[log.sessions == hash_id("other")]
    assert event["position"] == UNLISTED
    assert np.isnan(event["price"])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"action_type": "wishlist", "step": "x"}, "unknown action"),
        ({"session_id": ""}, "no session id"),
        ({"timestamp": "yesterday"}, "unreadable timestamp"),
        ({"timestamp": "", "session_id": "s1"}, "no timestamp in a session that has them"),
        ({"step": "-1"}, "unreadable step"),
        ({"step": "1.5"}, "unreadable step"),
        ({"prices": "1|2"}, "impressions and prices of unequal length"),
        ({"prices": "1|-2|3"}, "unreadable, negative or infinite price"),
        ({"prices": "1|1e39|3"}, "unreadable, negative or infinite price"),
        ({"prices": "1|1e13|3"}, "unreadable, negative or infinite price"),
        ({"prices": "1|free|3"}, "unreadable, negative or infinite price"),
        ({"impressions": "102||103"}, "empty hotel id in the list"),
        ({"impressions": "102" + "|1" * MAX_HOTELS, "prices": ""}, "over 1,000 hotels"),
    ],
)
def test_a_stray_row_is_counted_and_disturbs_no_other(tmp_path, change, reason):
    log = read(tmp_path, as_csv([*ROWS[:3], CLICK | change, *ROWS[3:]]))
    assert contents(log) == contents(read(tmp_path, LOG)) | {"dropped": {reason: 1}}


def test_a_line_cut_short_is_stray(tmp_path):
    assert read(tmp_path, LOG + "3,s4,17").dropped == {"too few fields": 1}
    lines = "\n".join(map(json.dumps, ROWS))
    assert read(tmp_path, lines[:-9], "log.jsonl").dropped == {"not a JSON object": 1}


def test_faulty_lists_are_weighed_against_the_lists_alone(tmp_path):
    rows = [*ROWS, *[ROWS[1]] * 500, *[CLICK | {"prices": "1"}] * 6]
    with pytest.raises(AhaError, match=r"line 509: impressions and prices .* in 6 of 10 rows"):
        read(tmp_path, as_csv(rows))


def test_what_a_visitor_typed_never_stops_a_log(tmp_path):
    typed = ["1,000", "1E+5", "[1]", '5" away']
    log = read(tmp_path, as_csv([ROWS[0] | {"reference": text} for text in typed]))
    assert log.events["reference"].tolist() == list(map(hash_name, typed))


def test_text_is_each_event_cleaned(tmp_path):
    row = ROWS[5] | {"action_type": "Clickout Item", "timestamp": "2023-11-14T22:16:00Z", "step": ""}
    assert read(
        tmp_path, as_csv([row | {"current_filters": "|4 Star"}]), keep_text=True
    ).text.to_pylist() == [
        row
        | {
            "action_type": "clickout item",
            "event_id": None,
            "step": None,
            "current_filters": ["4 Star"],
            "impressions": ["201", "202"],
            "prices": [None, 140],
        }
    ]


@pytest.mark.skipif(not SAMPLE.exists(), reason="the real sample is absent")
def test_the_real_sample_has_its_known_figures():
    log = read_log([SAMPLE])
    assert (len(log.events), len(set(log.sessions)), len(log.clickouts)) == (9_973, 575, 960)
    assert log.dropped == {"clicked hotel not in the list": 1}
    assert np.mean(1 / (log.events["position"][log.clickouts["event"]] + 1)) == pytest.approx(0.447, abs=5e-4)
