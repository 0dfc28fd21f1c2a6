"""A small random change to an order, which gives a little-shown hotel a chance and measures position bias.

One hotel from further down is lifted to the last of a few places, and the hotels at those places are then
shuffled. Each of them is as likely at one place as at another, so whatever clicks a place draws beyond the
others are its own doing.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ranker.arrays import Doubles, Ints
from ranker.events import IS_ON_HOTEL
from ranker.ids import hash_id
from ranker.lists import Lists
from ranker.tables import Tables

# Counted among the places that `seen` and `pinned` leave free. What a click tells of the bias grows with the
# spread of the places' logarithms. The top place tells the most and costs the most, so it is given up only
# in the lists that are measured, and only in half of those.
WITH_TOP, BELOW_TOP = (1, 3, 9, 20), (2, 3, 9, 20)


class Draw(NamedTuple):
    """As the journal has it."""

    places: list[int]  # those that were shuffled, from 1
    lifted: int  # an index into the impressions
    probability: float  # that this request would get this very draw
    first: bool  # nothing was `seen` and no hotel touched yet, so no earlier draw has swayed the visitor


def is_explored(session_id: str, share: float) -> bool:
    """The prefix keeps it apart from all else that goes by a session's hash, such as the training folds."""
    return hash_id(f"explore {hash_id(session_id)}") % 2**53 < share * 2**53


def explore(
    order: Sequence[int], fixed: Collection[int], lists: Lists, tables: Tables, share: float, *, paged: bool
) -> tuple[list[int], Draw | None]:
    """`order` and `fixed` are indices into the one list of `lists`. It is `paged` if some were `seen`."""
    first = not paged and not IS_ON_HOTEL[lists.events["action"]].any()
    free = [place for place, index in enumerate(order) if index not in fixed]
    if len(free) < BELOW_TOP[1]:
        return list(order), None

    # Seeded by what a search keeps when it is ranked again, in whatever order its hotels are sent.
    hotels, rows = np.unique(lists.impressions, return_inverse=True)
    rng = np.random.default_rng(np.append(lists.contexts["session"], hotels).view(np.uint32))
    luck, moving = rng.exponential(size=len(hotels))[rows], [order[place] for place in free]
    choices = (BELOW_TOP, WITH_TOP) if first else (BELOW_TOP,)
    slots = [place - 1 for place in choices[int(rng.random() * len(choices))] if place <= len(free)]

    # The first to finish a race of exponential times wins with a chance in proportion to its speed.
    below = moving[slots[-2] + 1 :]
    speeds = 1 / (1 + _exposure(lists.impressions[below], tables))
    winner = int((luck[below] / speeds).argmin())
    moving.remove(lifted := below[winner])
    moving.insert(slots[-1], lifted)

    explored, places = np.array(order), np.array(free)[slots]
    explored[free] = moving
    explored[places] = rng.permutation(explored[places])
    probability = share / len(choices) * speeds[winner] / speeds.sum() / math.factorial(len(slots))
    return explored.tolist(), Draw((places + 1).tolist(), lifted, float(probability), first)


def _exposure(hotels: Ints, tables: Tables) -> Doubles:
    """How often each was shown in training, counted by the attention that its places got."""
    rows = tables.hotel_ids.searchsorted(hotels)
    known = tables.hotel_ids.searchsorted(hotels, "right") > rows
    return np.where(known, tables.hotel_tallies["shown"][rows], 0).astype(np.float64)
