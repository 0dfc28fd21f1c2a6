"""Where a visitor goes next from the cursor, which is the most recently touched listed hotel."""

import math

import numpy as np

from ranker.arrays import Floats, Records
from ranker.events import UNLISTED, Action
from ranker.features.arithmetic import count_below, fill, greater, lesser, subtract
from ranker.features.attention import DISTANCE, EVENTS_SINCE_TOUCH, PAST_FURTHEST, TOUCHED_HOTELS
from ranker.features.catalogue import Group
from ranker.features.impression import POSITION
from ranker.features.price import PRICE_TO_TOUCHED
from ranker.jit import inner

feature = Group("scan")

PLACES_BELOW = feature("places_below", "How many hotels are listed below it.", ordered=True)
PLACES_BELOW_CURSOR = feature("places_below_cursor", "How many are listed below the cursor.", ordered=True)
STRIDE = feature(
    "stride", "The places down to the lowest touched hotel, for each hotel touched.", ordered=True
)
STRIDES_AWAY = feature("strides_away", "Its distance from the cursor, in strides.", ordered=True)
UNTOUCHED_BETWEEN = feature(
    "untouched_between",
    "Untouched hotels between the cursor and it; negative above the cursor.",
    ordered=True,
)


@inner
def strides(out: Floats, cursor: float) -> None:
    length = out.shape[1]
    for i in range(length):
        out[PLACES_BELOW, i] = length - 1 - i
    if math.isnan(cursor):
        return
    furthest = -float(out[PAST_FURTHEST, 0])
    stride = (furthest + 1) / out[TOUCHED_HOTELS, 0]
    fill(out[PLACES_BELOW_CURSOR], length - 1 - cursor)
    fill(out[STRIDE], stride)
    for i in range(length):
        out[STRIDES_AWAY, i] = out[DISTANCE, i] / stride
    for step in (-1, 1):
        untouched = 0
        for i in range(int(cursor), length if step > 0 else -1, step):
            out[UNTOUCHED_BETWEEN, i] = step * untouched
            untouched += math.isnan(out[EVENTS_SINCE_TOUCH, i])


TOUCHED_ABOVE = feature("touched_above", "Places up to the nearest touched hotel above it.", ordered=True)
TOUCHED_BELOW = feature("touched_below", "Places down to the nearest touched hotel below it.", ordered=True)


@inner
def gaps(out: Floats) -> None:
    above, below = math.nan, math.nan
    for down in range(out.shape[1]):
        up = out.shape[1] - 1 - down
        out[TOUCHED_ABOVE, down] = down - above
        out[TOUCHED_BELOW, up] = below - up
        if not math.isnan(out[EVENTS_SINCE_TOUCH, down]):
            above = down
        if not math.isnan(out[EVENTS_SINCE_TOUCH, up]):
            below = up


CHEAPER_BETWEEN = feature(
    "cheaper_between", "Below the cursor: how many hotels between the two are cheaper.", ordered=True
)
APTER_BETWEEN = feature(
    "apter_between",
    "Below the cursor: how many between the two are nearer the touched hotels' mean price.",
    ordered=True,
)


@inner
def rivals(out: Floats, log_prices: Floats, cursor: float) -> None:
    if math.isnan(cursor):
        return
    first, misfits = int(cursor) + 1, np.empty(len(log_prices), np.float32)
    for i in range(first, len(log_prices)):
        misfits[i] = abs(out[PRICE_TO_TOUCHED, i])
        if not math.isnan(log_prices[i]):
            out[CHEAPER_BETWEEN, i] = count_below(log_prices[first:i], log_prices[i])
            out[APTER_BETWEEN, i] = count_below(misfits[first:i], misfits[i])


PRICE_TO_CHEAPEST_TOUCHED = feature(
    "price_to_cheapest_touched", "Its price against the cheapest listed hotel that was touched."
)
PRICE_TO_DEAREST_TOUCHED = feature("price_to_dearest_touched", "Its price against the dearest of those.")
PRICE_GAP_TO_TOUCHED = feature(
    "price_gap_to_touched", "How far its price is from the nearest of another touched hotel."
)


@inner
def touched_prices(out: Floats, log_prices: Floats) -> None:
    cheapest, dearest = math.nan, math.nan
    for touched in range(len(log_prices)):
        if not math.isnan(out[EVENTS_SINCE_TOUCH, touched]):
            price = float(log_prices[touched])
            cheapest, dearest = lesser(cheapest, price), greater(dearest, price)
            for i in range(len(log_prices)):
                if i != touched:
                    nearest = float(out[PRICE_GAP_TO_TOUCHED, i])
                    out[PRICE_GAP_TO_TOUCHED, i] = lesser(nearest, abs(log_prices[i] - price))
    subtract(out[PRICE_TO_CHEAPEST_TOUCHED], log_prices, cheapest)
    subtract(out[PRICE_TO_DEAREST_TOUCHED], log_prices, dearest)


PRICE_TO_CHEAPEST_CLICKED = feature(
    "price_to_cheapest_clicked", "Its price against the lowest clicked in this session."
)
PRICE_TO_DEAREST_CLICKED = feature(
    "price_to_dearest_clicked", "Its price against the highest clicked in this session."
)
POSITION_TO_LAST_CLICKED = feature(
    "position_to_last_clicked", "Its position minus that of the last click, on whichever list.", ordered=True
)
TOP_CLICK_SHARE = feature("top_click_share", "The share of the session's clicks that were on a first hotel.")


@inner
def clicked_range(out: Floats, log_prices: Floats, events: Records) -> None:
    cheapest, dearest, last, on_top, placed = math.nan, math.nan, math.nan, 0.0, 0.0
    for event in events:
        if event["action"] == Action.CLICKOUT.value and event["position"] != UNLISTED:
            price = math.log1p(float(event["price"]))
            cheapest, dearest = lesser(cheapest, price), greater(dearest, price)
            last = float(event["position"])
            on_top += last == 0
            placed += 1
    subtract(out[PRICE_TO_CHEAPEST_CLICKED], log_prices, cheapest)
    subtract(out[PRICE_TO_DEAREST_CLICKED], log_prices, dearest)
    subtract(out[POSITION_TO_LAST_CLICKED], out[POSITION], last)
    fill(out[TOP_CLICK_SHARE], on_top / placed)
