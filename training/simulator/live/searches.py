"""The site's hotels, and the list that each visitor's search finds."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ranker.arrays import Doubles, Ints
from training.logs.log import SIMULATED_PREFIX
from training.simulator.catalogue import Catalogue, build_catalogue, city_name, hotel_id
from training.simulator.site import PAGE
from training.simulator.text import FIRST_SECOND
from training.simulator.vocabulary import BIT

CITIES = (2, 5, 10, 18)  # of the catalogue: its first with 50 to 100 hotels
SECONDS_APART = 300  # from one visitor to the next

PER_STAR = 0.15  # of appeal
PRICE_AVERSION = 1.0  # the appeal lost for each unit of the price's logarithm
WHIM = 1.0  # how much the site's own order varies from one search to the next


@dataclass(frozen=True)
class Search:
    """One visitor's search. An offer is an index into its lists, which are in the site's own order."""

    session_id: str
    timestamp: int
    city: str
    hotels: list[str]
    prices: list[int]
    appeal: Doubles  # of each hotel at its price, to the average visitor
    stream: np.random.SeedSequence  # of all that chance decides about this visitor

    def context(self, timestamp: int) -> dict[str, Any]:
        """The fields that a ranking and an event share. Every visitor is a new user."""
        who = {"user_id": self.session_id, "session_id": self.session_id}
        return who | {"timestamp": timestamp, "city": self.city}


@cache
def catalogue() -> Catalogue:
    return build_catalogue(sessions=1)


def hotels_in(city: int) -> Ints:
    return np.arange(*catalogue().starts[city : city + 2])


def draw_searches(numbers: range, seed: int = 0) -> list[Search]:
    """A visitor depends on the seed and their number alone. The hotels are the same for every seed."""
    return [_draw_search(number, seed) for number in numbers]


def _draw_search(number: int, seed: int) -> Search:
    site_stream, visitor_stream = np.random.SeedSequence([seed, number]).spawn(2)
    rng, known = np.random.default_rng(site_stream), catalogue()
    city = CITIES[rng.integers(len(CITIES))]
    found = rng.choice(hotels_in(city), PAGE, replace=False)
    hotels = found[np.argsort(-(known.standing[found] + rng.normal(0, WHIM, PAGE)))]
    prices = np.ceil(known.price[hotels] * rng.lognormal(0, 0.15, PAGE)).astype(np.int64)
    stars = sum(count * (known.properties[hotels] & BIT[f"{count} Star"] != 0) for count in range(1, 6))
    dearness = np.log(prices / known.price_level[city])
    return Search(
        session_id=f"{SIMULATED_PREFIX}live-{seed}-{number}",
        timestamp=FIRST_SECOND + SECONDS_APART * number,
        city=city_name(city, known.towns[city]),
        hotels=[str(hotel) for hotel in hotel_id(hotels)],
        prices=prices.tolist(),
        appeal=known.appeal[hotels] + PER_STAR * stars - PRICE_AVERSION * dearness,
        stream=visitor_stream,
    )
