"""A price against other prices. "Against" is the difference of log(1 + price): about the log of the ratio."""

import math

from ranker.arrays import Floats, Ints, Records
from ranker.events import UNLISTED, Action
from ranker.features.arithmetic import fill, nth_smallest, rank, subtract
from ranker.features.catalogue import Group
from ranker.features.impression import POSITION
from ranker.jit import inner

feature = Group("price")

CHEAPER_SHARE = feature("cheaper_share", "The share of listed hotels that are cheaper.", direction=-1)
PRICE_TO_MEDIAN = feature("price_to_median", "Its price against the list's median.", direction=-1)


@inner
def against_list(out: Floats, log_prices: Floats) -> None:
    cheaper = out[CHEAPER_SHARE]
    priced = rank(cheaper, log_prices)
    if priced:
        lower = nth_smallest(log_prices, cheaper, (priced - 1) // 2)
        upper = nth_smallest(log_prices, cheaper, priced // 2)
        subtract(out[PRICE_TO_MEDIAN], log_prices, (lower + upper) / 2)
        for i in range(len(log_prices)):
            cheaper[i] /= priced


PRICE_TO_PREVIOUS = feature(
    "price_to_previous", "Its price against the hotel just above it.", direction=-1, ordered=True
)
PRICE_TO_NEXT = feature(
    "price_to_next", "Its price against the hotel just below it.", direction=-1, ordered=True
)
PRICE_TO_CHEAPEST_ABOVE = feature(
    "price_to_cheapest_above",
    "Its price against the cheapest hotel anywhere above it.",
    direction=-1,
    ordered=True,
)
RISING_SHARE = feature(
    "rising_share", "The share of neighbours whose price does not fall: 1 if sorted by it.", ordered=True
)


@inner
def against_neighbours(out: Floats, log_prices: Floats) -> None:
    cheapest, rising, pairs = math.nan, 0.0, 0.0
    for i in range(1, len(log_prices)):
        if math.isnan(cheapest) or log_prices[i - 1] < cheapest:
            cheapest = log_prices[i - 1]
        step = log_prices[i] - log_prices[i - 1]
        out[PRICE_TO_PREVIOUS, i] = step
        out[PRICE_TO_NEXT, i - 1] = -step
        out[PRICE_TO_CHEAPEST_ABOVE, i] = log_prices[i] - cheapest
        rising += step >= 0
        pairs += not math.isnan(step)
    fill(out[RISING_SHARE], rising / pairs)


PRICE_TO_USUAL = feature("price_to_usual", "Its price against its usual price.", direction=-1)


@inner
def against_usual(out: Floats, log_prices: Floats, rows: Ints, hotels: Records) -> None:
    for i in range(len(rows)):
        out[PRICE_TO_USUAL, i] = log_prices[i] - hotels[rows[i]]["log_price"]


PRICE_TO_TOUCHED = feature(
    "price_to_touched", "Its price against the mean of the listed hotels that were touched."
)
PRICE_TO_LAST_TOUCHED = feature(
    "price_to_last_touched", "Its price against the most recently touched listed hotel's."
)


@inner
def against_touched(out: Floats, log_prices: Floats, recency: Floats, path: Floats) -> None:
    total, count = 0.0, 0.0
    for i in range(len(log_prices)):
        if not math.isnan(recency[i] + log_prices[i]):
            total += log_prices[i]
            count += 1
    subtract(out[PRICE_TO_TOUCHED], log_prices, total / count)
    if not math.isnan(path[0]):
        subtract(out[PRICE_TO_LAST_TOUCHED], log_prices, float(log_prices[int(path[0])]))


PRICE_TO_CLICKED = feature(
    "price_to_clicked", "Its price against the mean of the prices clicked in this session."
)
PRICE_TO_LAST_CLICKED = feature(
    "price_to_last_clicked", "Its price against the last price clicked in this session."
)
POSITION_TO_CLICKED = feature(
    "position_to_clicked", "Its position minus the mean of those clicked in this session.", ordered=True
)


@inner
def against_clicked(out: Floats, log_prices: Floats, events: Records) -> None:
    prices, priced, last, positions, placed = 0.0, 0.0, math.nan, 0.0, 0.0
    for event in events:
        if event["action"] != Action.CLICKOUT.value:
            continue
        if not math.isnan(event["price"]):
            last = math.log1p(event["price"])
            prices += last
            priced += 1
        if event["position"] != UNLISTED:
            positions += event["position"]
            placed += 1
    subtract(out[PRICE_TO_CLICKED], log_prices, prices / priced)
    subtract(out[PRICE_TO_LAST_CLICKED], log_prices, last)
    subtract(out[POSITION_TO_CLICKED], out[POSITION], positions / placed)
