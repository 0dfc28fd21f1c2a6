"""Cities and their hotels. They come from a fixed seed, and a small catalogue begins every larger one."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from ranker.arrays import Array, Doubles, Floats, Ints, offsets
from training.simulator.vocabulary import AMENITIES, BIT, BREAKFAST, RATINGS, STARRED_KINDS, UNSTARRED_KINDS

Index = TypeVar("Index", int, Ints)

FEWEST_HOTELS = 2_000
MOST_HOTELS = 1_000_000
PER_RATING = 0.5  # of appeal
SYLLABLES = [consonant + vowel for consonant in "bdlmnrstv" for vowel in "aeio"]
COUNTRIES = ["Aldoria", "Brevany", "Calmora", "Drusia", "Estovar", "Fenland", "Galvia", "Halmark", "Istrel"]


@dataclass(frozen=True)
class Catalogue:
    """City `c` has the hotels from `starts[c]` to `starts[c + 1]`, those that the site favours first."""

    towns: list[str]
    starts: Ints
    popularity: Doubles  # per city
    price_level: Doubles  # per city
    price: Floats  # per hotel from here on: its usual price
    rating: Floats
    appeal: Floats  # what its photos and its name do for it; no file tells this
    standing: Floats  # how the site's own order favours it
    commission: Floats  # how much more than others it pays the site, in standard deviations
    location: Array  # complex
    properties: Ints  # of BIT

    def __len__(self) -> int:
        return len(self.price)


def draw(rng: Generator, weights: Iterable[float], count: int) -> Ints:
    """`count` indices into `weights`, each as likely as its weight."""
    edges = np.cumsum(np.fromiter(weights, float))
    drawn: Ints = np.searchsorted(edges, rng.random(count) * edges[-1], side="right")
    return drawn


def hotel_id(hotel: Index) -> Index:
    """Eight digits, above trivago's own ids, and scrambled so that an id says nothing of its hotel."""
    return 20_000_000 + (hotel + 1) * 41_475_557 % 2**26


def city_name(number: int, town: str) -> str:
    return f"{town}, {COUNTRIES[number % len(COUNTRIES)]}"


def build_catalogue(sessions: int) -> Catalogue:
    """About one hotel per session, as in the challenge."""
    sizes = _city_sizes(min(max(sessions, FEWEST_HOTELS), MOST_HOTELS))
    city = np.repeat(np.arange(len(sizes)), sizes)
    # Each quantity has a stream of its own, so that more hotels leave the earlier ones as they were.
    level_rng, traits_rng, properties_rng = np.random.default_rng(2019).spawn(3)
    price_level = 80 * level_rng.lognormal(0, 0.45, len(sizes))
    traits = traits_rng.standard_normal((len(city), 7), np.float32)
    comfort, service, charm, commission, markup, east, north = traits.T
    rating = 0.3 * comfort + 0.95 * service
    appeal = PER_RATING * rating + 0.85 * charm
    standing = 0.6 * appeal + 0.3 * comfort + 0.7 * commission
    location = east + 1j * north
    price = price_level[city] * np.exp(0.4 * comfort + 0.3 * markup - 0.1 * abs(location))
    order = np.lexsort((-standing, city))
    return Catalogue(
        towns=[_town(number) for number in range(len(sizes))],
        starts=offsets(sizes),
        popularity=sizes / np.power(np.arange(len(sizes)) + 30, 0.7),
        price_level=price_level,
        price=price[order].astype(np.float32),
        rating=rating[order],
        appeal=appeal[order],
        standing=standing[order],
        commission=commission[order],
        location=location[order],
        properties=_properties(properties_rng, comfort, rating)[order],
    )


def _city_sizes(hotels: int) -> Ints:
    """Log-normal, at quantiles that the golden ratio spreads evenly, so a few dozen cities are typical."""
    sizes: list[int] = []
    while hotels > 0:
        quantile = (len(sizes) + 1) * 0.6180339887 % 1
        sizes.append(int(np.ceil(np.exp(NormalDist(3.45, 0.95).inv_cdf(quantile)))))
        hotels -= sizes[-1]
    return np.array(sizes)


def _town(number: int) -> str:
    base = len(SYLLABLES)
    code = (number + 1) * 28_837 % base**3  # one to one, for more cities than MOST_HOTELS can fill
    return "".join(SYLLABLES[code // base**place % base] for place in range(3)).title()


def _properties(rng: Generator, comfort: Floats, rating: Floats) -> Ints:
    properties = np.zeros(len(comfort), np.int64)
    stars = np.digitize(comfort, [-0.5, -0.45, 0, 0.85, 1.8])
    for count in range(1, 6):
        properties[stars == count] |= BIT[f"{count} Star"]
    for count in range(2, 5):
        properties[stars >= count] |= BIT[f"From {count} Stars"]
    for name, least in RATINGS.items():
        properties[rating >= least] |= BIT[name]
    for kinds, among in ((STARRED_KINDS, stars > 0), (UNSTARRED_KINDS, stars == 0)):
        bits = np.array([BIT[name] for name in kinds])
        properties |= among * bits[draw(rng.spawn(1)[0], kinds.values(), len(stars))]
    for name, share in (AMENITIES | {BREAKFAST: 0.6}).items():
        equipment = 0.5 * comfort + 0.87 * rng.spawn(1)[0].standard_normal(len(stars), np.float32)
        properties |= (equipment > NormalDist().inv_cdf(1 - share)) * BIT[name]
    return properties
