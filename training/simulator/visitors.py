"""Who visits: budgets, tastes and habits, which a returning user keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ranker.arrays import Doubles, Floats, Ints
from training.simulator.catalogue import Catalogue, draw
from training.simulator.vocabulary import AMENITIES, BIT, DEVICES, PLATFORMS

RETURNING = 0.1975  # of sessions
SAME_TRIP = 0.6  # of returns are to the city of the first visit

# A visitor's own feeling for a hotel is looked up, not drawn, so that it is the same at every visit.
FANCIES = np.random.default_rng(0).standard_normal(65_521, np.float32)


@dataclass(frozen=True)
class Visitors:
    """One entry per session. A user's sessions lie together, earliest first."""

    user: Ints
    city: Ints  # where the session begins
    platform: Ints
    device: Ints
    budget: Floats  # the log of the price that they have in mind, against the city's level
    tastes: Ints  # the amenities that they care for, of BIT
    fancy: Ints  # where their feelings begin in FANCIES
    haste: Doubles  # how fast their attention falls down the list
    persistence: Doubles  # the higher, the longer they stay and the more photos they open
    photos: Doubles  # how many they page through at a time, on average

    def __len__(self) -> int:
        return len(self.user)

    def liking(self, who: Ints, catalogue: Catalogue, city: Ints, hotels: Ints, prices: Floats) -> Floats:
        """How much each visitor likes each hotel of a row, as log odds. Too dear is worse than too cheap."""
        excess = np.log(prices) - (np.log(catalogue.price_level[city]) + self.budget[who])[:, None]
        shared = np.bitwise_count(catalogue.properties[hotels] & self.tastes[who, None])
        fancy = FANCIES[(hotels + self.fancy[who, None]) % len(FANCIES)]
        misfit = np.maximum(1.6 * excess, -0.7 * excess)
        liking: Floats = (0.45 * catalogue.appeal[hotels] + 0.4 * shared + 0.6 * fancy - misfit).astype(
            np.float32
        )
        return liking


def draw_visitors(rng: Generator, catalogue: Catalogue, sessions: int) -> Visitors:
    user = np.concatenate([[0], np.cumsum(rng.random(sessions - 1) >= RETURNING)])
    users = int(user[-1]) + 1
    trip = draw(rng, catalogue.popularity, users)[user]
    thoroughness = rng.uniform(-1, 1, users)[user]
    amenities = np.array([BIT[name] for name in AMENITIES])
    return Visitors(
        user=user,
        city=np.where(rng.random(sessions) < SAME_TRIP**0.5, trip, draw(rng, catalogue.popularity, sessions)),
        platform=draw(rng, PLATFORMS.values(), users)[user],
        device=draw(rng, DEVICES.values(), users)[user],
        budget=rng.normal(-0.2, 0.45, users).astype(np.float32)[user],
        tastes=np.bitwise_or.reduce(rng.choice(amenities, (users, 3)), axis=1)[user],
        fancy=rng.integers(len(FANCIES), size=users)[user],
        haste=rng.lognormal(0.15, 0.4, users)[user],
        persistence=np.exp(1.5 * thoroughness),
        photos=1 + np.exp(0.7 * thoroughness) * rng.lognormal(1.22, 0.8, users)[user],
    )
