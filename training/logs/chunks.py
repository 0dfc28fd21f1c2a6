"""A block of a log's rows, checked as the service would check them, and hashed."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranker.arrays import Array, Bools, Doubles, Floats, Ints, offsets
from ranker.events import (
    ACTIONS,
    EVENT,
    IS_ON_HOTEL,
    MAX_HOTELS,
    NO_STEP,
    UNLISTED,
    Action,
    identify,
    site_code,
)
from ranker.ids import NONE, hash_id, hash_name, plain_name
from ranker.schema import MAX_ACTIONS
from training.logs.arrays import SHOWN, Arrays
from training.logs.cells import (
    NO_TIMESTAMP,
    UNREADABLE,
    Cells,
    read_amounts,
    read_ids,
    read_prices,
    read_steps,
    read_text,
    read_timestamps,
)
from training.logs.columns import read_cells, read_column
from training.logs.layouts import EVENTS, in_scope
from training.logs.log import SIMULATED_PREFIX
from training.logs.rows import Arrow, Fault, Rows
from training.logs.strangers import are_clock_times

# A log may well hold actions of the site's own, so many of them prove nothing.
UNKNOWN_ACTION = Fault(
    "unknown action",
    f"The actions are: {', '.join(ACTIONS)}. `aha site` writes a site file that maps others.",
    stray_share=0.5,
)
NO_SESSION = Fault("no session id", "Give every row a session_id of its visitor's own.")
TOO_MANY_HOTELS = Fault(f"over {MAX_HOTELS:,} hotels", f"Cut each list to its first {MAX_HOTELS:,}.")
EMPTY_HOTEL = Fault("empty hotel id in the list", "Put one | between hotels, and none at the ends.")
UNEQUAL_LISTS = Fault(
    "impressions and prices of unequal length",
    "Give one price per hotel, put | between the values of both lists, and check for shifted columns.",
)
BAD_PRICE = Fault("unreadable, negative or infinite price", "Write plain numbers, separated by | in a list.")
NOT_LISTED = Fault(
    "clicked hotel not in the list",
    "Separate impressions with |, and spell ids there as in reference.",
    stray_share=0.5,
    drops=False,
)

# What ties a row of an events table to its search. It is `undated` if the table has no timestamps, and
# `has_sessions` if it has a column for them.
LINK = np.dtype(
    [("search", "<i8"), ("file", "<i8"), ("line", "<i8"), ("undated", "?"), ("has_sessions", "?")]
)

# A log's events have their lists. Those of an events table must first be joined with their searches.
Stream = Literal["log", "events", "searches"]


@dataclass(frozen=True)
class Chunk:
    stream: Stream
    arrays: Arrays
    simulated: bool
    clock_ids: bool  # its session ids are the seconds at which the sessions began
    names: dict[int, str]
    text: Arrow  # on request: a log's rows, or the `distinct_ids` of a table


def clean(rows: Rows, hash_hotel: Callable[[str | None], int], keep_text: bool) -> Chunk:
    cells = {name: read_ids(rows, name) for name in ("user_id", "session_id", "event_id", "search_id")}
    for name in ("action_type", "platform", "city", "device", "timestamp", "current_filters"):
        cells[name] = read_text(rows, name)
    actions, codes, action_names = _read_actions(cells["action_type"])
    on_hotel = IS_ON_HOTEL[actions]
    cells["reference"] = read_ids(rows, "reference", hotels=on_hotel)
    cells["impressions"] = read_ids(rows, "impressions", hotels=True)
    sessions, shown, filters = cells["session_id"], cells["impressions"], cells["current_filters"]

    events = np.zeros(len(rows), EVENT)
    events["action"], events["position"] = actions, codes
    is_table = rows.source.layout.kind == EVENTS.kind
    users_booking = cells["user_id"].given & (actions == Action.BOOKING)
    placed = sessions.given | ((cells["search_id"].given | users_booking) & is_table)
    rows.kept &= placed | cells["action_type"].given | cells["reference"].given  # empty rows
    rows.check(~placed, NO_SESSION, "session_id", among=rows.kept)
    rows.check(actions == 0, UNKNOWN_ACTION, "action_type", among=rows.kept)
    _count_unknown(cells["action_type"].take(placed & (actions == 0)))
    timestamps = read_timestamps(cells["timestamp"])
    events["timestamp"] = np.maximum(timestamps, 0)
    events["step"] = read_steps(rows)
    prices = _read_list_prices(rows, shown)
    events["price"] = read_amounts(rows, actions == Action.BOOKING)
    fields = {
        label: _read_field(rows, label, shown, actions == Action.CLICKOUT)
        for label in in_scope(rows.columns, "fields")
    }

    events["reference"][on_hotel] = cells["reference"].take(on_hotel).map(hash_hotel)
    events["reference"][~on_hotel] = cells["reference"].take(~on_hotel).map(hash_name)
    events["identity"] = cells["event_id"].map(hash_id)
    identify(events, timestamps != NO_TIMESTAMP)

    kept = rows.kept
    clickouts = kept & (actions == Action.CLICKOUT)
    listed = clickouts.repeat(shown.lengths)
    impressions = shown.map(hash_hotel)[listed]
    find_clicked(events, np.flatnonzero(clickouts), shown.lengths[clickouts], impressions, prices[listed])
    named = clickouts & cells["reference"].given & (shown.lengths > 0)
    rows.check(named & (events["position"] == UNLISTED), NOT_LISTED, "reference", among=named)
    in_force = clickouts.repeat(filters.lengths) & filters.given

    contexts = np.zeros(clickouts.sum(), SHOWN)
    for name in ("platform", "city", "device"):
        contexts[name] = cells[name].take(clickouts).map(hash_name)
    contexts["search"] = cells["search_id"].take(clickouts).map(hash_id)
    contexts["hotels"] = shown.lengths[clickouts]
    contexts["filters"] = filters.count(in_force)[clickouts]
    contexts["hidden"] = ~cells["reference"].given[clickouts]
    arrays = {
        "events": events[kept],
        "timed": (timestamps != NO_TIMESTAMP)[kept],
        "sessions": sessions.map(hash_id)[kept],
        "users": cells["user_id"].map(hash_id)[kept],
        "shown": contexts,
        "impressions": impressions,
        "prices": prices[listed],
        "filters": filters.map(hash_name)[in_force],
    }
    arrays |= {label: values[listed] for label, values in fields.items()}
    for label in in_scope(rows.columns, "context"):
        arrays[label] = read_column(rows, label, clickouts)[clickouts]
    if is_table:
        arrays |= _links(rows, cells["search_id"], actions)
        text = (
            distinct_ids(cells[name] for name in ("search_id", "session_id", "user_id"))
            if keep_text
            else None
        )
    else:
        text = _text(cells, events["step"], prices).filter(kept) if keep_text else None
    return Chunk(
        "events" if is_table else "log",
        arrays,
        is_simulated(sessions) or is_simulated(cells["search_id"]),
        are_clock_times(sessions, timestamps),
        names_by_hash(cells) | action_names,
        text,
    )


def distinct_ids(columns: Iterable[Cells]) -> Arrow:
    return pa.concat_arrays([cells.values for cells in columns])


def is_simulated(ids: Cells) -> bool:
    return bool(pc.starts_with(ids.values, SIMULATED_PREFIX).true_count)


def names_by_hash(cells: Mapping[str, Cells]) -> dict[int, str]:
    """Of the devices and platforms, by their hashes."""
    names = (name for column in ("device", "platform") for name in cells[column].values.to_pylist() if name)
    return {hash_name(name): name for name in names}


def _read_actions(cells: Cells) -> tuple[Ints, Ints, dict[int, str]]:
    """Each row's Action or 0, and its `site_code` or UNLISTED; then the names that go with those codes."""
    known = cells.rows.source.layout.site.deeds
    deeds = [known.get(plain_name(text or "")) for text in cells.values.to_pylist()]
    codes = {deed: site_code(deed.name) for deed in deeds if deed and deed.action >= Action.SITE_HOTEL}
    return (
        cells.spread(np.array([deed.action if deed else 0 for deed in deeds], np.int64)),
        cells.spread(np.array([codes.get(deed, UNLISTED) if deed else UNLISTED for deed in deeds], np.int64)),
        {code: deed.name for deed, code in codes.items()},
    )


def _count_unknown(actions: Cells) -> None:
    """Only the commonest, as a column that is misread has no end of names."""
    if len(actions.codes):
        names = Counter(text[:80] for text in actions.text().to_pylist() if text)
        actions.rows.source.tally.unknown_actions.update(dict(names.most_common(MAX_ACTIONS)))


def _links(rows: Rows, searches: Cells, actions: Ints) -> Arrays:
    links = np.zeros(len(rows), LINK)
    links["search"], links["undated"] = searches.map(hash_id), "timestamp" not in rows.columns
    links["has_sessions"] = "session_id" in rows.columns
    links["file"], links["line"] = rows.source.number, rows.lines
    # Among ties a booking comes last, however the table is sorted, or it would foretell its own click.
    arrivals = ((actions == Action.BOOKING) << 60) + (rows.source.number << 36) + rows.lines
    return {"links": links[rows.kept], "arrivals": arrivals[rows.kept]}


def _read_list_prices(rows: Rows, shown: Cells) -> Floats:
    """A price for each hotel shown, NaN in a row that has none. Rows with a faulty list are dropped."""
    priced = read_text(rows, "prices")
    prices = read_prices(priced)
    hotels, amounts = shown.lengths, priced.lengths
    lists = (hotels > 0) | (amounts > 0)
    rows.check(hotels > MAX_HOTELS, TOO_MANY_HOTELS, "impressions", lists)
    rows.check((amounts > 0) & (amounts != hotels), UNEQUAL_LISTS, "prices", lists)
    rows.check(shown.count(~shown.given) > 0, EMPTY_HOTEL, "impressions", lists)
    rows.check(priced.count(prices == UNREADABLE) > 0, BAD_PRICE, "prices", lists)
    return _aligned(prices, amounts, hotels)


def _read_field(rows: Rows, label: str, shown: Cells, clickouts: Bools) -> Doubles:
    """The same for a field."""
    cells = read_text(rows, label)
    unequal = Fault(f"impressions and {label} of unequal length", "Give one value per hotel, with | between.")
    rows.check(clickouts & (cells.lengths > 0) & (cells.lengths != shown.lengths), unequal, label, clickouts)
    return _aligned(
        read_cells(cells, (clickouts & rows.kept).repeat(cells.lengths)), cells.lengths, shown.lengths
    )


def _aligned(values: Array, counts: Ints, hotels: Ints) -> Array:
    aligned = np.full(hotels.sum(), np.nan, values.dtype)
    aligned[(hotels == counts).repeat(hotels)] = values[(hotels == counts).repeat(counts)]
    return aligned


def find_clicked(events: Array, at: Ints, lengths: Ints, impressions: Ints, prices: Floats) -> None:
    """Give each clickout of `events[at]` the position and price of its hotel's first place in its list."""
    events["position"][at], events["price"][at] = UNLISTED, np.nan
    clicked, edges = events["reference"][at].repeat(lengths), offsets(lengths)
    matches = np.flatnonzero((impressions == clicked) & (clicked != NONE))
    found, first = np.unique(edges.searchsorted(matches, "right") - 1, return_index=True)
    events["position"][at[found]] = matches[first] - edges[found]
    events["price"][at[found]] = prices[matches[first]]


def _text(cells: dict[str, Cells], steps: Array, prices: Floats) -> Arrow:
    columns = {name: column.text() for name, column in cells.items() if name != "search_id"}
    filters = cells["current_filters"]
    return pa.table(
        columns
        | {
            "action_type": pc.utf8_lower(columns["action_type"]),
            "step": pa.array(steps, pa.int64(), mask=steps == NO_STEP),
            "current_filters": pa.ListArray.from_arrays(
                offsets(filters.count(filters.given)), columns["current_filters"].values.drop_null()
            ),
            "prices": cells["impressions"].by_row(pa.array(prices, pa.float64(), mask=np.isnan(prices))),
        }
    )
