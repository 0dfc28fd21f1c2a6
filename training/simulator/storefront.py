"""The simulated hotels as a visitor would see them: the catalogue that the demo shows."""

from typing import Any

import numpy as np

from training.logs.log import SIMULATED_PREFIX
from training.simulator.catalogue import Catalogue, build_catalogue, city_name, hotel_id
from training.simulator.vocabulary import AMENITIES, BIT, RATINGS, STARRED_KINDS, UNSTARRED_KINDS

FORMAT = 1
CITIES = 6
HOTELS = 12  # in each city: few enough to watch them move

FIRST_WORDS = "Amber Juniper Copper Willow Saffron Marble Cedar Indigo Linden Coral Heron Olive Velvet"
SECOND_WORDS = "Court Harbour Garden Lantern Terrace Quay Gate Mill Bridge Orchard Tower"


def storefront(sessions: int) -> dict[str, Any]:
    """The busiest cities of a log of this many sessions, each with its hotels in the site's own order."""
    catalogue = build_catalogue(sessions)
    cities = [
        {
            "name": city_name(number, catalogue.towns[number]),
            "hotels": [
                _hotel(catalogue, hotel) for hotel in range(*catalogue.starts[number : number + 2])[:HOTELS]
            ],
        }
        for number in np.argsort(-catalogue.popularity)[:CITIES].tolist()
    ]
    return {"format": FORMAT, "session_prefix": SIMULATED_PREFIX, "cities": cities}


def _hotel(catalogue: Catalogue, hotel: int) -> dict[str, Any]:
    has = {name for name, bit in BIT.items() if catalogue.properties[hotel] & bit}
    # Both counts are prime, so a name comes back only after their product.
    words = (choices[hotel % len(choices)] for choices in (FIRST_WORDS.split(), SECOND_WORDS.split()))
    verdicts = [name.removesuffix(" Rating").capitalize() for name in RATINGS if name in has]
    return {
        "id": str(hotel_id(hotel)),
        "name": " ".join(words),
        "kind": next(name for name in STARRED_KINDS | UNSTARRED_KINDS if name in has),
        "stars": next((count for count in range(1, 6) if f"{count} Star" in has), 0),
        "rating": round(8 + 1.8 * float(np.tanh(catalogue.rating[hotel] / 2)), 1),  # out of 10
        "verdict": verdicts[-1] if verdicts else "Fair",
        "price": int(np.ceil(catalogue.price[hotel])),
        "distance": round(float(abs(catalogue.location[hotel])), 1),
        "amenities": [name.partition(" (")[0] for name in reversed(AMENITIES) if name in has][:3],
    }
