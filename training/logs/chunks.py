"""A block of a log's rows, checked as the service would check them, and hashed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranker.arrays import Array, Bools, Floats, Ints, offsets
from ranker.events import ACTIONS, EVENT, IS_ON_HOTEL, MAX_HOTELS, NO_STEP, UNLISTED, Action, identify
from ranker.ids import NONE, hash_id, hash_name
from ranker.row import read_action
from training.logs.cells import (
    NO_TIMESTAMP,
    UNREADABLE,
    Cells,
    read_ids,
    read_prices,
    read_steps,
    read_text,
    read_timestamps,
)
from training.logs.log import SIMULATED_PREFIX
from training.logs.rows import Arrow, Fault, Rows
from training.logs.strangers import are_clock_times

# A log may well hold actions of the site's own, so many of them prove nothing.
UNKNOWN_ACTION = Fault("unknown action", f"The actions are: {', '.join(ACTIONS)}.", stray_share=0.5)
NO_SESSION = Fault("no session id", "Give every row a session_id of its visitor's own.")
TOO_MANY_HOTELS = Fault(f"over {MAX_HOTELS:,} hotels", f"Cut each list to its first {MAX_HOTELS:,}.")
EMPTY_HOTEL = Fault("empty hotel id in the list", "Put one | between hotels, and none at the ends.")
UNEQUAL_LISTS = Fault(
    "impressions and prices of unequal length",
    "Give one price per hotel, put | between the values of both lists, and check for shifted columns.",
)
BAD_PRICE = Fault("unreadable, negative or infinite price", "Write plain numbers, separated by |.")
NOT_LISTED = Fault(
    "clicked hotel not in the list",
    "Separate impressions with |, and spell ids there as in reference.",
    stray_share=0.5,
    drops=False,
)

# A clickout, until the chunks are joined. Its hotels and filters follow those of the one before.
SHOWN = np.dtype(
    [(name, "<i8") for name in ("platform", "city", "device", "hotels", "filters")] + [("hidden", "?")]
)


@dataclass(frozen=True)
class Chunk:
    arrays: dict[str, Array]
    simulated: bool
    clock_ids: bool  # its session ids are the seconds at which the sessions began
    names: dict[int, str]
    text: Arrow


def clean(rows: Rows, hash_hotel: Callable[[str | None], int], keep_text: bool) -> Chunk:
    cells = {name: read_ids(rows, name) for name in ("user_id", "session_id", "event_id")}
    for name in ("action_type", "platform", "city", "device", "timestamp", "current_filters"):
        cells[name] = read_text(rows, name)
    actions = cells["action_type"].map(lambda text: read_action(text) or 0)
    on_hotel = IS_ON_HOTEL[actions]
    cells["reference"] = read_ids(rows, "reference", hotels=on_hotel)
    cells["impressions"] = read_ids(rows, "impressions", hotels=True)
    sessions, shown, filters = cells["session_id"], cells["impressions"], cells["current_filters"]

    events = np.zeros(len(rows), EVENT)
    events["action"] = actions
    rows.kept &= sessions.given | cells["action_type"].given | cells["reference"].given  # empty rows
    rows.check(~sessions.given, NO_SESSION, "session_id", among=rows.kept)
    rows.check(actions == 0, UNKNOWN_ACTION, "action_type", among=rows.kept)
    timestamps = read_timestamps(cells["timestamp"])
    events["timestamp"] = np.maximum(timestamps, 0)
    events["step"] = read_steps(rows)
    prices = _read_list_prices(rows, shown)

    events["reference"][on_hotel] = cells["reference"].take(on_hotel).map(hash_hotel)
    events["reference"][~on_hotel] = cells["reference"].take(~on_hotel).map(hash_name)
    events["identity"] = cells["event_id"].map(hash_id)
    identify(events, timestamps != NO_TIMESTAMP)

    kept = rows.kept
    clickouts = kept & (actions == Action.CLICKOUT)
    impressions = shown.map(hash_hotel)
    _find_clicked(events, clickouts, shown, impressions, prices)
    named = clickouts & cells["reference"].given & (shown.lengths > 0)
    rows.check(named & (events["position"] == UNLISTED), NOT_LISTED, "reference", among=named)
    listed = clickouts.repeat(shown.lengths)
    in_force = clickouts.repeat(filters.lengths) & filters.given

    contexts = np.zeros(clickouts.sum(), SHOWN)
    for name in ("platform", "city", "device"):
        contexts[name] = cells[name].take(clickouts).map(hash_name)
    contexts["hotels"] = shown.lengths[clickouts]
    contexts["filters"] = filters.count(in_force)[clickouts]
    contexts["hidden"] = ~cells["reference"].given[clickouts]
    arrays = {
        "events": events[kept],
        "timed": (timestamps != NO_TIMESTAMP)[kept],
        "sessions": sessions.map(hash_id)[kept],
        "users": cells["user_id"].map(hash_id)[kept],
        "shown": contexts,
        "impressions": impressions[listed],
        "prices": prices[listed],
        "filters": filters.map(hash_name)[in_force],
    }
    simulated = pc.starts_with(sessions.values, SIMULATED_PREFIX).true_count > 0
    spelled = (name for column in ("device", "platform") for name in cells[column].values.to_pylist() if name)
    text = _text(cells, events["step"], prices).filter(kept) if keep_text else None
    clock_ids = are_clock_times(sessions, timestamps)
    return Chunk(arrays, simulated, clock_ids, {hash_name(name): name for name in spelled}, text)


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
    aligned = np.full(len(shown.codes), np.nan, np.float32)
    aligned[(hotels == amounts).repeat(hotels)] = prices[(hotels == amounts).repeat(amounts)]
    return aligned


def _find_clicked(events: Array, clickouts: Bools, shown: Cells, impressions: Ints, prices: Floats) -> None:
    """Give each clickout the position and price of its hotel's first place in the list."""
    events["position"], events["price"] = UNLISTED, np.nan
    clicked = np.where(clickouts, events["reference"], NONE).repeat(shown.lengths)
    matches = np.flatnonzero((impressions == clicked) & (clicked != NONE))
    found, first = np.unique(shown.row_of(matches), return_index=True)
    events["position"][found] = matches[first] - offsets(shown.lengths)[found]
    events["price"][found] = prices[matches[first]]


def _text(cells: dict[str, Cells], steps: Array, prices: Floats) -> Arrow:
    columns = {name: column.text() for name, column in cells.items()}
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
