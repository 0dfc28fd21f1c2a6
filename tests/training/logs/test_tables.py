"""Logs with one row for each hotel shown, and the site file's part in reading any log."""

import json
import random

import numpy as np
import pandas as pd
import pytest

from ranker.errors import AhaError
from ranker.events import MAX_HOTELS, Action, site_code
from ranker.ids import hash_hotel, hash_id, hash_name
from ranker.schema import MAX_COLUMNS, column_id
from ranker.site import NO_SITE, Site
from ranker.values import read_value
from tests.made_up import START, milliseconds, write_csv
from tests.training.logs.samples import ROWS, contents
from tests.training.logs.tables import SITE, random_tables, read_tables, renamed, shown, told, without
from training.dataset.examples import examples_of
from training.logs import delimited, json_lines, parquet, read_log

OUTCOMES = "clicked", "booked", "value"
CLICK, BOOKING, IMAGE = "clickout item", "booking", "interaction item image"


def hotels(*names):
    return list(map(hash_hotel, names))


def column(log, scope, name):
    return log.values[:, log.columns.tolist().index(column_id(scope, name))]


def histories(log):
    """By (search, hotel clicked): the hotels of its session's events and user's clicks, at each moment."""
    examples, found = examples_of(log), {}
    for moment in (examples, examples.before_browsing()):
        lists = moment.lists
        for clickout, context in zip(log.clickouts, lists.contexts, strict=True):
            seen = [
                getattr(lists, part)["reference"][context[f"{part}_start"] : context[f"{part}_stop"]].tolist()
                for part in ("events", "clicks")
            ]
            found.setdefault((clickout["search"], log.events["reference"][clickout["event"]]), []).append(
                seen
            )
    return found


def key(search, hotel):
    return hash_id(search), hash_hotel(hotel)


def test_rows_become_a_list_a_clickout_and_a_booking(tmp_path):
    asked = {"nights": 2, "city": "Oslo", "current_filters": "Pool|Spa"}
    rows = [
        shown("q", "c", 30, km=3, board="none", clicked=0, booked=1, value=12.5, **asked),
        shown("idle", "a", 1, km=9, clicked=0),
        shown("q", "a", -1, km=1, board="bb", clicked=0, booked=0, value=99, **asked),
        shown("q", "b", 4, km="", board="", clicked="false", **asked),
    ]
    log = read_tables(tmp_path, rows)
    assert log.impressions.tolist() == hotels("a", "b", "c") and log.prices.tolist() == [99, 104, 130]
    assert log.events[["action", "price", "position"]].tolist() == [(1, 130, 2), (11, 12.5, -1)]
    assert log.sessions.tolist() == [hash_id("q")] * 2
    assert log.clickouts[["search", "city"]].tolist() == [(hash_id("q"), hash_name("Oslo"))]
    assert log.filters.tolist() == [hash_name("Pool"), hash_name("Spa")]
    np.testing.assert_array_equal(column(log, "fields", "km"), [1, np.nan, 3])
    np.testing.assert_array_equal(column(log, "fields", "board"), list(map(read_value, ["bb", None, "none"])))
    assert column(log, "context", "nights").tolist() == [2, 2, 2]
    assert log.names[column_id("fields", "km")] == "fields.km"
    assert log.dropped == {"row of a search without a click": 1}


@pytest.mark.parametrize("outcomes", ["in rows", "in events", "in both"])
def test_row_order_files_formats_and_names_change_nothing(tmp_path, monkeypatch, outcomes):
    rows, events = random_tables(60)
    rows = without(rows, *OUTCOMES) if outcomes == "in events" else rows
    tables = [rows] if outcomes == "in rows" else [rows, events]
    expected = read_tables(tmp_path, *tables)
    assert len(expected.clickouts) == sum(event["action_type"] == CLICK for event in events)
    assert (expected.events["action"] == Action.BOOKING).sum() == sum(
        e["action_type"] == BOOKING for e in events
    )

    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 2_000)
    monkeypatch.setattr(json_lines, "BLOCK_ROWS", 30)
    monkeypatch.setattr(parquet, "BLOCK_ROWS", 30)
    (folder := tmp_path / "export").mkdir()
    for number, table in enumerate(tables):
        table = renamed(
            random.Random(0).sample(table, len(table)), item_id="Hotel No", timestamp=f"at{number}"
        )
        write_csv(folder / f"{number}.csv", table[::3])
        typed = [{name: value for name, value in row.items() if value != ""} for row in table]
        (folder / f"{number}.jsonl").write_text("\n".join(map(json.dumps, typed[1::3])))
        pd.DataFrame(typed[2::3]).to_parquet(folder / f"{number}.parquet")
    write_csv(folder / "hotels.csv", [{"Hotel No": "h1", "stars": 4}])
    site = Site(**SITE.model_dump() | {"columns": {"item_id": "hotel_no", "timestamp": ["at0", "at1"]}})
    assert contents(read_log([folder], site=site)) == contents(expected)


def test_a_part_with_a_misnamed_id_is_not_taken_for_a_hotel_file(tmp_path):
    write_csv(tmp_path / "1.csv", TWO)
    write_csv(tmp_path / "2.csv", renamed(TWO, search_id="query"))
    with pytest.raises(AhaError, match=r"2\.csv, line 1: no column is named"):
        read_log([tmp_path])


def test_without_positions_the_rows_keep_their_order(tmp_path):
    rows = without([shown("q", hotel, 0, clicked=int(hotel == "a")) for hotel in "cab"], "position")
    assert read_tables(tmp_path, rows, site=NO_SITE).impressions.tolist() == hotels(*"cab")


def test_a_repeated_row_counts_once_and_keeps_its_outcome(tmp_path):
    rows = [shown("q", "a", 1, booked=0), shown("q", "b", 2, booked=0), shown("q", "a", 3, booked=1, value=5)]
    log = read_tables(tmp_path, rows, rows, site=NO_SITE)
    assert log.impressions.tolist() == hotels("a", "b") and log.events["price"].tolist() == [101, 5]
    assert log.dropped == {"repeated row of a search": 4}


@pytest.mark.parametrize("timed", [True, False])
def test_no_outcome_in_a_row_is_in_the_history_of_another_of_its_search(tmp_path, timed):
    rows = [
        shown(search, hotel, place, session_id="s", user_id="u", timestamp=START + second, booked=1)
        for search, second, listed in (("first", 0, "ab"), ("second", 60, "cd"), ("tied", 60, "ef"))
        for place, hotel in enumerate(listed)
    ]
    seen = histories(read_tables(tmp_path, rows if timed else without(rows, "timestamp"), site=NO_SITE))
    earlier = [hotels(*"abab"), hotels(*"ab")] if timed else [[], []]
    assert seen == {
        **{key("first", hotel): [[[], []]] * 2 for hotel in "ab"},
        **{key("second", hotel): [earlier] * 2 for hotel in "cd"},
        **{key("tied", hotel): [earlier] * 2 for hotel in "ef"},
    }


def test_a_click_in_an_events_table_has_two_moments_and_sees_no_outcome_in_a_row(tmp_path):
    asked = {"user_id": "u", "timestamp": START}
    rows = [shown("q", "a", 1, booked=1, **asked), shown("q", "b", 2, clicked=1, **asked)]
    log = read_tables(tmp_path, rows, [told("q", 10, IMAGE, "a"), told("q", 20, CLICK, "a")], site=NO_SITE)
    assert histories(log) == {key("q", "a"): [[hotels("a"), []], [[], []]], key("q", "b"): [[[], []]] * 2}
    assert log.events["action"].tolist() == [Action.IMAGE, Action.CLICKOUT, Action.CLICKOUT, Action.BOOKING]


@pytest.mark.parametrize("timed", [True, False])
def test_a_booking_never_foretells_the_click_that_it_ties_with(tmp_path, timed):
    rows = [shown("q", hotel, 1, timestamp=START) for hotel in "ab"]
    events = [told("q", 5, BOOKING, "a"), told("q", 5, CLICK, "a")]
    log = read_tables(tmp_path, rows, events if timed else without(events, "timestamp"), site=NO_SITE)
    assert histories(log) == {key("q", "a"): [[[], []]] * 2}
    assert log.events["timestamp"].tolist() == [milliseconds(5 * timed)] * 2


def test_a_booking_in_an_events_table_implies_its_click(tmp_path):
    rows = [shown("q", hotel, 1, timestamp=START) for hotel in "ab"]
    events = [told("q", 5, IMAGE, "b"), told("q", 9, BOOKING, "b", value=7)]
    log = read_tables(tmp_path, rows, events, site=NO_SITE)
    assert histories(log) == {key("q", "b"): [[[], []]] * 2}
    assert examples_of(log).booked[["count", "value"]].tolist() == [(1, 7)]


def test_events_and_searches_lend_each_other_their_visitor(tmp_path):
    rows = [shown("q", hotel, 1, user_id="u", clicked=int(hotel == "b")) for hotel in "ab"]
    events = [told("q", 1, CLICK, "a", session_id="s"), told("", 2, IMAGE, "z", session_id="s")]
    log = read_tables(tmp_path, rows, events, site=NO_SITE)
    assert log.sessions.tolist() == [hash_id("s")] * 3 and log.users.tolist() == [hash_id("u")] * 2 + [0]


@pytest.mark.parametrize("table", ["searches", "events"])
def test_a_search_without_a_session_joins_no_stranger_whose_session_has_its_number(tmp_path, table):
    rows = [shown(search, hotel, 1) for search in (1, 2) for hotel in "ab"]
    events = [told(search, search, CLICK, "a") for search in (1, 2)]
    for row in rows if table == "searches" else events:
        row["session_id"] = 2 if row["search_id"] == 1 else ""
    log = read_tables(tmp_path, rows, events, site=NO_SITE, keep_text=True)
    assert len(set(log.sessions)) == 2 and log.text["session_id"].to_pylist() == ["2", "2"]


def test_the_text_of_tables_has_their_ids(tmp_path):
    rows = [shown("q", hotel, place, user_id="u") for place, hotel in enumerate(["7.0", "unknown", "b"])]
    log = read_tables(tmp_path, rows, [told("q", 0, CLICK, "")], site=NO_SITE, keep_text=True)
    assert log.clickouts["hidden"].all()
    [text] = log.text.to_pylist()
    assert text == {"search_id": "q", "user_id": "u", "session_id": "q", "step": None} | {
        "timestamp": "2023-11-14 22:13:20.000",
        "impressions": ["7", "unknown", "b"],
    }


def test_trivagos_format_takes_columns_actions_and_bookings(tmp_path):
    rows = [
        ROWS[1] | {"action_type": "Wishlist", "nights": "01/02/2027", "value": "anything"},
        ROWS[2] | {"nights": 2, "km": "1.5||3", "board": '["bb", "none", "bb"]', "search_id": "q"},
        ROWS[2] | {"step": 4, "action_type": BOOKING, "value": "1,250.50", "impressions": "", "prices": ""},
        ROWS[2] | {"step": 5, "km": "1|2"},
    ]
    log = read_tables(tmp_path, rows)
    assert log.events["action"].tolist() == [Action.SITE_HOTEL, Action.CLICKOUT, Action.BOOKING]
    assert log.names[log.events["position"][0]] == "wishlist" == log.names[site_code("wishlist")]
    assert log.events["price"][2] == 1250.5 and log.clickouts["search"].tolist() == [hash_id("q")]
    np.testing.assert_array_equal(column(log, "fields", "km"), [1.5, np.nan, 3])
    assert column(log, "fields", "board").tolist() == list(map(read_value, ["bb", "none", "bb"]))
    assert column(log, "context", "nights").tolist() == [2, 2, 2]
    assert log.dropped == {"impressions and fields.km of unequal length": 1}


def test_a_value_may_be_anything_but_on_a_booking(tmp_path):
    rows = [ROWS[1] | {"value": {"zoom": 3}}, ROWS[1] | {"action_type": BOOKING, "value": {"zoom": 3}}]
    pd.DataFrame(rows).to_parquet(tmp_path / "log.parquet")
    log = read_log([tmp_path / "log.parquet"])
    assert len(log.events) == 1 and log.dropped == {"unreadable, negative or infinite value": 1}


def test_a_pattern_picks_none_of_ours_and_a_name_goes_first(tmp_path):
    rows = [shown("q", "a", 1, x_won=1, x_nights=2, x_km=3, value=8, x_fee=4, clicked=0)]
    columns = {"booked": "x_won", "value": "x_fee"}
    log = read_tables(
        tmp_path, rows, site=Site(columns=columns, learn={"context": ["x_nights"], "fields": ["*"]})
    )
    assert sorted(log.names[column] for column in log.columns) == ["context.x_nights", "fields.x_km"]
    assert log.events["price"][1] == 4


def test_a_site_may_say_that_it_has_no_such_column(tmp_path):
    rows = [shown("q", hotel, 1, city=hotel, time="noon", clicked=1) for hotel in "ab"]
    site = Site(columns={"city": [], "timestamp": []}, learn={"fields": ["city"]})
    assert column(read_tables(tmp_path, rows, site=site), "fields", "city")[1] == read_value("b")


TWO = [shown("q", "a", 1, clicked=1, km=1), shown("q", "b", 2, clicked=0, km=2)]
REFUSED = {
    r"line 2 and .*line 3: `km` differs within one search.*\[learn\] fields": (
        [TWO],
        {"learn": {"context": ["km"]}},
    ),
    "session_id differs within one search": ([[row | {"session_id": row["km"]} for row in TWO]], {}),
    r'"kmm" under \[learn\] fields, which matches no column.*"km"': ([TWO], {"learn": {"fields": ["kmm"]}}),
    r'"pri\*" under \[learn\] fields, which matches no column': ([TWO], {"learn": {"fields": ["pri*"]}}),
    r'"price" under \[learn\] fields, which is one of ours': ([TWO], {"learn": {"fields": ["price"]}}),
    r'\[columns\] city = "town", but the log has no such column': ([TWO], {"columns": {"city": "town"}}),
    "no column is named .*`aha site": ([renamed(TWO, search_id="query")], {}),
    "Rename 'rank' to position.*`aha site": ([renamed(TWO, position="rank")], {}),
    "nothing says which were clicked.*`aha site": ([without(TWO, "clicked")], {}),
    "table1.csv has no position": ([TWO, without(TWO, "position")], {}),
    "click on a search that has no rows": ([TWO, [told("other", i, CLICK, "a") for i in range(9)]], {}),
    "clicked hotel not in the list": ([TWO, [told("q", i, CLICK, "z") for i in range(9)]], {}),
    r"unreadable clicked \('maybe' in hit\)": (
        [[shown("q", hotel, 1, hit="maybe") for hotel in "ab"]],
        {"columns": {"clicked": "hit"}},
    ),
    "a value without a click": ([[shown("q", i, i, clicked=int(i == 0), value=5) for i in range(9)]], {}),
    "line 2: '01/02/2027' in km is unreadable": (
        [[TWO[0] | {"km": "01/02/2027"}]],
        {"learn": {"fields": ["km"]}},
    ),
    "nearly every hotel": ([[shown(i // 10, i, i, clicked=1) for i in range(5_010)]], {}),
    "over 1,000 hotels": ([[shown("q", i, i, clicked=1) for i in range(MAX_HOTELS + 1)]], {}),
    "129 columns .* limit is 128": (
        [[TWO[0] | {f"x{i}": i for i in range(MAX_COLUMNS + 1)}]],
        {"learn": {"fields": ["x*"]}},
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_tables_that_would_be_misread_are_refused(tmp_path, message):
    tables, site = REFUSED[message]
    with pytest.raises(AhaError, match=message):
        read_tables(tmp_path, *tables, site=Site(**site))
