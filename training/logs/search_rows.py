"""A block of a table that has one row for each hotel shown, checked and hashed.

Rows that follow each other and say the same of their search become one list, which `searches.py` merges with
the rest of that search.
"""

from collections.abc import Callable

import numpy as np

from ranker.arrays import Array, Bools, Doubles, Ints, spans
from ranker.ids import hash_id, hash_name
from ranker.values import Form, forms_of
from training.logs.arrays import SHOWN
from training.logs.cells import UNREADABLE, read_amounts, read_ids, read_prices, read_text, read_timestamps
from training.logs.chunks import BAD_PRICE, Chunk, distinct_ids, is_simulated, names_by_hash
from training.logs.columns import is_positive, read_column
from training.logs.layouts import in_scope
from training.logs.rows import Fault, Rows
from training.logs.strangers import are_clock_times

NO_SEARCH = Fault("no search id", "Give every row a search_id.")
NO_HOTEL = Fault("no hotel id", "Give every row an item_id.")
BAD_POSITION = Fault("unreadable position", "Write a number.")
VALUE_OF_ALL = Fault(
    "a value without a click",
    "Add a column for booked. If these are not bookings, write value = [] under [columns] in the site file.",
    stray_share=0.5,
    drops=False,
)

# Who made a search and when, with the place in the files that says so. For `has_sessions`, see LINK.
ASKER = np.dtype(
    [(name, "<i8") for name in ("session", "user", "timestamp", "file", "line")] + [("has_sessions", "?")]
)
OUTCOME = np.dtype([("position", "<f8"), ("value", "<f4"), ("clicked", "?"), ("booked", "?")])


def clean_searches(rows: Rows, hash_hotel: Callable[[str | None], int], keep_text: bool) -> Chunk:
    ids = {name: read_ids(rows, name) for name in ("search_id", "session_id", "user_id")}
    names = {name: read_text(rows, name) for name in ("platform", "city", "device")}
    hotels, filters = read_ids(rows, "item_id", hotels=True), read_text(rows, "current_filters")
    rows.kept &= ids["search_id"].given | hotels.given  # empty rows
    rows.check(~ids["search_id"].given, NO_SEARCH, "search_id", among=rows.kept)
    rows.check(~hotels.given, NO_HOTEL, "item_id", among=rows.kept)
    timestamps = read_timestamps(read_text(rows, "timestamp"))
    prices = read_prices(read_text(rows, "price"))
    rows.check(prices == UNREADABLE, BAD_PRICE, "price")
    outcomes = _read_outcomes(rows)

    kept = np.flatnonzero(rows.kept)
    said = {name: cells.map(hash_id) for name, cells in ids.items()} | {"timestamp": timestamps}
    said |= {name: cells.map(hash_name) for name, cells in names.items()}
    context = {label: read_column(rows, label) for label in in_scope(rows.columns, "context")}
    starts = _changes([*said.values(), *context.values(), filters.lengths], kept)
    firsts = kept[starts]

    shown, askers = np.zeros(len(firsts), SHOWN), np.zeros(len(firsts), ASKER)
    for name in names:
        shown[name] = said[name][firsts]
    shown["search"], shown["hotels"] = said["search_id"][firsts], np.diff(starts, append=len(kept))
    shown["filters"] = filters.count(filters.given)[firsts]
    askers["session"], askers["user"] = said["session_id"][firsts], said["user_id"][firsts]
    askers["timestamp"] = np.maximum(timestamps[firsts], 0)
    askers["has_sessions"] = "session_id" in rows.columns
    askers["file"], askers["line"] = rows.source.number, rows.lines[firsts]
    assert filters.starts is not None
    in_force = spans(filters.starts[firsts], filters.starts[firsts + 1])
    arrays = {
        "shown": shown,
        "askers": askers,
        "filters": filters.map(hash_name)[in_force[filters.given[in_force]]],
        "impressions": hotels.map(hash_hotel)[kept],
        "prices": prices[kept],
        "outcomes": outcomes[kept],
    }
    arrays |= {label: values[firsts] for label, values in context.items()}
    arrays |= {label: read_column(rows, label)[kept] for label in in_scope(rows.columns, "fields")}
    simulated = is_simulated(ids["session_id"]) or is_simulated(ids["search_id"])
    return Chunk(
        "searches",
        arrays,
        simulated,
        are_clock_times(ids["session_id"], timestamps),
        names_by_hash(names),
        distinct_ids([*ids.values(), hotels]) if keep_text else None,
    )


def _changes(columns: list[Array], rows: Ints) -> Ints:
    """Which of these rows differ from the one before. Bits are compared, so that NaN equals NaN."""
    changed = np.arange(len(rows)) == 0
    for column in columns:
        bits = column[rows].view(np.int64)
        changed[1:] |= bits[1:] != bits[:-1]
    return np.flatnonzero(changed)


def _read_outcomes(rows: Rows) -> Array:
    outcomes = np.zeros(len(rows), OUTCOME)
    outcomes["position"] = positions = read_column(rows, "position")
    rows.check(~np.isin(forms_of(positions), (Form.NUMBER, Form.MISSING)), BAD_POSITION, "position")
    clicked, booked = (_happened(rows, name, read_column(rows, name)) for name in ("clicked", "booked"))
    if "clicked" in rows.columns and "booked" not in rows.columns:  # so a value must tell of a booking
        outcomes["value"] = read_amounts(rows, rows.kept.copy())
        booked = outcomes["value"] > 0
        rows.check(booked & ~clicked, VALUE_OF_ALL, "value", among=booked)
    else:
        outcomes["value"] = read_amounts(rows, booked)
    outcomes["clicked"], outcomes["booked"] = clicked | booked, booked
    return outcomes


def _happened(rows: Rows, column: str, values: Doubles) -> Bools:
    fault = Fault(f"unreadable {column}", "Write 1 or 0, or true or false.")
    rows.check((forms_of(values) == Form.TEXT) | (values < 0), fault, column)
    return is_positive(values)
