"""The paper's section 3.6.3: target encodings and the city's price level."""

import math
from typing import Any

from ranker.arrays import Floats, Ints, Records
from ranker.features.arithmetic import fill
from ranker.features.catalogue import Group
from ranker.features.impression import PRICE_RANK
from ranker.jit import inner

feature = Group("aggregates", paper=True)

PRIOR_IMPRESSIONS = 50.0  # a click rate starts from this many impressions at the overall rate


@inner
def click_rate(tally: Any, overall: Any) -> float:
    """As a multiple of the overall rate, so that "nothing known" is exactly 1 in every fold."""
    rate = (overall["clicks"] + 1.0) / (overall["shown"] + 1.0)
    return float((tally["clicks"] / rate + PRIOR_IMPRESSIONS) / (tally["shown"] + PRIOR_IMPRESSIONS))


POSITION_CLICK_RATE = feature(
    "position_click_rate",
    "The smoothed click rate of its position, over the overall rate.",
    direction=1,
    ordered=True,
)
PRICE_RANK_CLICK_RATE = feature(
    "price_rank_click_rate", "The smoothed click rate of its price rank, over the overall rate.", direction=1
)


@inner
def place_rates(out: Floats, positions: Records, price_ranks: Records, overall: Any) -> None:
    for i in range(out.shape[1]):
        out[POSITION_CLICK_RATE, i] = click_rate(positions[min(i, len(positions) - 1)], overall)
        if not math.isnan(out[PRICE_RANK, i]):
            tally = price_ranks[min(int(out[PRICE_RANK, i]), len(price_ranks) - 1)]
            out[PRICE_RANK_CLICK_RATE, i] = click_rate(tally, overall)


HOTEL_CLICK_RATE = feature(
    "hotel_click_rate", "The hotel's smoothed click rate, over the overall rate.", direction=1
)
CITY_CLICK_RATE = feature(
    "city_click_rate", "The city's smoothed click rate, over the overall rate.", direction=1
)


@inner
def id_rates(out: Floats, rows: Ints, hotels: Records, city: Any, overall: Any) -> None:
    for i in range(len(rows)):
        out[HOTEL_CLICK_RATE, i] = click_rate(hotels[rows[i]], overall)
    fill(out[CITY_CLICK_RATE], click_rate(city, overall))


CITY_PRICE_BIN = feature(
    "city_price_bin",
    "Its price's decile, 0 to 9, in a log-normal fit to the city's prices (for a new city, to all prices).",
    "level",
)


@inner
def city_price_bin(out: Floats, log_prices: Floats, city: Any, overall: Any) -> None:
    market = city if city["log_price_spread"] > 0 else overall
    for i in range(len(log_prices)):
        z = (log_prices[i] - market["log_price"]) / market["log_price_spread"]
        if not math.isnan(z):
            out[CITY_PRICE_BIN, i] = min(int(5 * (1 + math.erf(z / math.sqrt(2)))), 9)
