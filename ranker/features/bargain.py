"""How a price strikes somebody who reads down the list. "Against" is as in `price.py`."""

import math

from ranker.arrays import Floats
from ranker.features.arithmetic import count_below, fill, lesser, mean, subtract
from ranker.features.catalogue import Group
from ranker.jit import inner

feature = Group("bargain")

LEAST_SPREAD = 0.05  # prices that are all but equal must not make a cent look like a lot

PRICE_TO_FIRST = feature("price_to_first", "Its price against the first hotel's.", ordered=True)
PRICE_TO_CHEAPEST = feature("price_to_cheapest", "Its price against the cheapest listed.")
PRICE_SPREAD = feature("price_spread", "The standard deviation of the list's log prices.")
PRICE_IN_SPREADS = feature("price_in_spreads", "Its price against the list's mean, over that plus 0.05.")


@inner
def against_whole_list(out: Floats, log_prices: Floats) -> None:
    middle, cheapest = mean(log_prices), math.nan
    for i in range(len(log_prices)):
        cheapest = lesser(cheapest, float(log_prices[i]))
        out[PRICE_SPREAD, i] = (log_prices[i] - middle) ** 2
    spread = math.sqrt(mean(out[PRICE_SPREAD]))
    fill(out[PRICE_SPREAD], spread)
    subtract(out[PRICE_TO_FIRST], log_prices, float(log_prices[0]))
    subtract(out[PRICE_TO_CHEAPEST], log_prices, cheapest)
    for i in range(len(log_prices)):
        out[PRICE_IN_SPREADS, i] = (log_prices[i] - middle) / (spread + LEAST_SPREAD)


PRICE_TO_ABOVE = feature("price_to_above", "Its price against the mean of the hotels above it.", ordered=True)
PRICE_TO_THREE_ABOVE = feature(
    "price_to_three_above", "Its price against the cheapest of the three just above it.", ordered=True
)
CHEAPER_ABOVE = feature("cheaper_above", "How many hotels above it are cheaper.", ordered=True)
CHEAPER_ABOVE_SHARE = feature(
    "cheaper_above_share", "The share of the hotels above it that are cheaper.", ordered=True
)


@inner
def against_above(out: Floats, log_prices: Floats) -> None:
    total, priced = 0.0, 0.0
    for i in range(len(log_prices)):
        log_price, nearby = log_prices[i], math.nan
        if math.isnan(log_price):
            continue
        cheaper = count_below(log_prices[:i], log_price)
        for above in log_prices[max(0, i - 3) : i]:
            nearby = lesser(nearby, float(above))
        out[PRICE_TO_ABOVE, i] = log_price - total / priced
        out[PRICE_TO_THREE_ABOVE, i] = log_price - nearby
        out[CHEAPER_ABOVE, i] = cheaper
        out[CHEAPER_ABOVE_SHARE, i] = cheaper / priced
        total += log_price
        priced += 1


PLACES_SINCE_CHEAPER = feature(
    "places_since_cheaper", "Places up to a hotel that is no dearer, or to just above the list.", ordered=True
)
PLACES_UNTIL_CHEAPER = feature(
    "places_until_cheaper",
    "Places down to a hotel that is no dearer, or to just below the list.",
    ordered=True,
)


@inner
def _reach(places: Floats, log_prices: Floats, step: int) -> None:
    """Look from each hotel in the direction `step`. What a dearer hotel has passed over is dearer still."""
    length = len(log_prices)
    for nth in range(length):
        i = nth if step < 0 else length - 1 - nth
        if not math.isnan(log_prices[i]):
            j = i + step
            while 0 <= j < length and not log_prices[j] <= log_prices[i]:
                j += step if math.isnan(places[j]) else step * int(places[j])
            places[i] = abs(j - i)


@inner
def reaches(out: Floats, log_prices: Floats) -> None:
    for row in (PLACES_SINCE_CHEAPER, PLACES_UNTIL_CHEAPER):
        _reach(out[row], log_prices, -1 if row == PLACES_SINCE_CHEAPER else 1)
