"""The list that each visitor's search finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ranker.arrays import Doubles
from training.logs.log import SIMULATED_PREFIX
from training.simulator.catalogue import PER_RATING, city_name
from training.simulator.live.hotels import (
    CITIES,
    catalogue,
    commission_of,
    hotels_in,
    ids_of,
    km_to_centre,
    stars_of,
)
from training.simulator.site import PAGE
from training.simulator.text import FIRST_SECOND

SECONDS_APART = 300  # from one visitor to the next

PER_STAR = 0.15  # of appeal
PRICE_AVERSION = 1.0  # the appeal lost for each unit of the price's logarithm
WHIM = 1.0  # how much the site's own order varies from one search to the next

ON_BUSINESS = 0.4  # of the searches, in a market with trips
BUSINESS_PER_KM, USUAL_KM = 0.5, 2.5  # the appeal lost for each km from the centre, beyond the usual


@dataclass(frozen=True)
class Market:
    """What the site has beyond the plainest one."""

    trips: bool = False  # a search tells its `trip`. Business minds the way to the centre, and not the price
    openings: Mapping[str, int] = field(default_factory=dict)  # by hotel: the first visitor who can find it


PLAIN = Market()


@dataclass(frozen=True)
class Search:
    """One visitor's search. An offer is an index into its lists, which are in the site's own order."""

    session_id: str
    timestamp: int
    city: str
    hotels: list[str]
    prices: list[int]
    appeal: Doubles  # of each hotel at its price, to the average visitor on such a trip
    charm: Doubles  # the part of that appeal which no detail of a hotel tells
    commissions: Doubles  # what the site earns from a night at each
    context: dict[str, str]  # as /rank takes it
    stream: np.random.SeedSequence  # of all that chance decides about this visitor

    def visit(self, timestamp: int) -> dict[str, Any]:
        """The fields that a ranking and an event share. Every visitor is a new user."""
        who = {"user_id": self.session_id, "session_id": self.session_id}
        return who | {"timestamp": timestamp, "city": self.city}


def draw_searches(numbers: range, seed: int = 0, market: Market = PLAIN) -> list[Search]:
    """A visitor depends on the seed and their number alone. The hotels are the same for every seed."""
    known = catalogue()
    ids = ids_of(np.arange(len(known)))
    opening = np.array([market.openings.get(hotel, 0) for hotel in ids])
    # The site's own order knows nothing of a new hotel, and takes it for an average one.
    standing = np.where(opening > 0, known.standing.mean(), known.standing)

    def draw(number: int) -> Search:
        site_stream, visitor_stream = np.random.SeedSequence([seed, number]).spawn(2)
        rng = np.random.default_rng(site_stream)
        city = CITIES[rng.integers(len(CITIES))]
        in_city = hotels_in(city)
        found = rng.choice(in_city[opening[in_city] <= number], PAGE, replace=False)
        hotels = found[np.argsort(-(standing[found] + rng.normal(0, WHIM, PAGE)))]
        prices = np.ceil(known.price[hotels] * rng.lognormal(0, 0.15, PAGE)).astype(np.int64)
        on_business = market.trips and rng.random() < ON_BUSINESS
        if on_business:
            drawback = BUSINESS_PER_KM * (km_to_centre(hotels) - USUAL_KM)
        else:
            drawback = PRICE_AVERSION * np.log(prices / known.price_level[city])
        return Search(
            session_id=f"{SIMULATED_PREFIX}live-{seed}-{number}",
            timestamp=FIRST_SECOND + SECONDS_APART * number,
            city=city_name(city, known.towns[city]),
            hotels=[ids[hotel] for hotel in hotels],
            prices=prices.tolist(),
            appeal=known.appeal[hotels] + PER_STAR * stars_of(hotels) - drawback,
            charm=(known.appeal[hotels] - PER_RATING * known.rating[hotels]).astype(np.float64),
            commissions=commission_of(hotels) * prices,
            context={"trip": "business" if on_business else "leisure"} if market.trips else {},
            stream=visitor_stream,
        )

    return [draw(number) for number in numbers]
