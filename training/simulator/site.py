"""The search site: what each session has on screen. Its methods act for the sessions `who`, all at once."""

import numpy as np
from numpy.random import Generator

from ranker.arrays import Bools, Ints
from training.simulator.catalogue import Catalogue
from training.simulator.vocabulary import BIT, FILTERS, ORDERS, PLACES

PAGE = 25
OFFERS = 4 * PAGE  # the most that one search finds
SOLD_OUT = 0.1
NO_OFFER = -1

REQUIRES = np.array([BIT[control.requires] for control in FILTERS])
SORT_KEYS = np.array([(o.recommended, o.price, o.distance, o.rating) for o in ORDERS], np.float32)
COORDINATES = np.array(list(PLACES.values()), np.complex64)


class Site:
    """An offer is a column of `hotels` and `prices`: one hotel that the session's search found."""

    def __init__(self, rng: Generator, catalogue: Catalogue, sessions: int) -> None:
        self.rng, self.catalogue = rng, catalogue
        self.city = np.zeros(sessions, np.int64)
        self.hotels = np.zeros((sessions, OFFERS), np.int64)
        self.prices = np.zeros((sessions, OFFERS), np.float32)
        self.available = np.zeros((sessions, OFFERS), bool)
        self.recommended = np.zeros((sessions, OFFERS), np.float32)

        self.filters = np.zeros(sessions, np.int64)  # the properties required, of BIT
        self.order = np.zeros(sessions, np.int64)  # of ORDERS
        self.place = np.zeros(sessions, np.int64)  # of PLACES: where distances are measured from

        self.results = np.zeros((sessions, OFFERS), np.int8)  # offers in order, then NO_OFFER
        self.page = np.zeros(sessions, np.int64)

    def search(self, who: Ints, city: Ints) -> None:
        """Find the offers for some dates: most hotels of a town, or a sample of a big city's."""
        first = self.catalogue.starts[city, None]
        size = self.catalogue.starts[city + 1, None] - first
        dates, sample, whim = (self.rng.random((len(who), OFFERS), np.float32) for _ in range(3))
        skipped = np.sort(sample * sample) * np.maximum(size - OFFERS, 0)
        hotels = first + np.minimum(np.arange(OFFERS) + skipped.astype(np.int64), size - 1)
        available = (np.arange(OFFERS) < size) & (dates >= SOLD_OUT)
        available[:, 0] |= ~available.any(axis=1)
        season = self.rng.lognormal(0, 0.12, (len(who), 1))
        self.city[who], self.hotels[who], self.available[who] = city, hotels, available
        self.prices[who] = np.ceil(self.catalogue.price[hotels] * season * (1.2 - 0.4 * dates))
        self.recommended[who] = self.catalogue.standing[hotels] + 2.5 * whim
        self.place[who] = 0

    def arrange(self, who: Ints, first: Ints | None = None) -> None:
        """Filter and sort the offers, and show the first page. Filters that leave nothing are dropped."""
        hotels, required = self.hotels[who], self.filters[who, None]
        passes = self.catalogue.properties[hotels] & required == required
        nothing = ~(passes & self.available[who]).any(axis=1)
        self.filters[who[nothing]] = 0
        listed = self.available[who] & (passes | nothing[:, None])

        recommended, price, distance, rating = SORT_KEYS[self.order[who]].T[:, :, None]
        key = (
            price * np.log(self.prices[who])
            + distance * np.abs(self.catalogue.location[hotels] - COORDINATES[self.place[who], None])
            - rating * self.catalogue.rating[hotels]
            - recommended * self.recommended[who]
        )
        if first is not None:
            key[np.arange(len(who)), first] = -np.inf
        results = np.argsort(np.where(listed, key, np.inf), kind="stable")
        self.results[who] = np.where(np.arange(OFFERS) < listed.sum(axis=1)[:, None], results, NO_OFFER)
        self.page[who] = 0

    def shown(self, who: Ints) -> Ints:
        """The offers on each page, from the top, then NO_OFFER."""
        return self.results.reshape(-1, OFFERS // PAGE, PAGE)[who, self.page[who]].astype(np.int64)

    def has_next_page(self, who: Ints) -> Bools:
        following = (self.page[who] + 1) * PAGE
        more: Bools = (following < OFFERS) & (self.results[who, following % OFFERS] != NO_OFFER)
        return more
