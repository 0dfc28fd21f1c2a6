"""Some hotels pass for new in training, so that the models learn to judge a hotel by its details alone.

Where a log knows all of its hotels well, their statistics explain the clicks, and details add nothing. A
hotel that opens later has only its details, and would sink however good they are.
"""

import numpy as np

from ranker.arrays import Records
from ranker.ids import NONE
from ranker.tables import RARE, Tables
from training.dataset.split import random_by_id
from training.dataset.statistics import FOLDS

HARDLY_KNOWN = (
    1.0  # a hotel is as good as new while its places alone would not have brought it so many clicks
)


def share_to_add(hotels: Records, wanted: float) -> float:
    """Most large logs have enough hotels that are as good as new, by their tallies, and need no more."""
    shown = hotels["shown"].astype(np.float64)
    return max(wanted - float(shown[hotels["expected"] < HARDLY_KNOWN].sum() / max(shown.sum(), 1)), 0)


def with_newcomers(tables: Tables, fold: int, share: float, seed: int) -> Tables:
    """One fold's tables, in which this share of the hotels has no statistics. Each fold takes others."""
    turns = (random_by_id(tables.hotel_ids, seed) / 2**32 + fold / FOLDS) % 1
    if not len(new := np.flatnonzero(turns < share)):
        return tables
    hotels, tallies, touches = tables.hotels.copy(), tables.hotel_tallies.copy(), tables.touches.copy()
    hotels["code"][new], tallies[new], touches[new] = RARE, tallies[-1], 0
    pair_clicks = tables.pair_clicks.copy()
    for platform in (NONE, *tables.platform_ids):
        pair_clicks[:-1][np.isin(tables.pair_ids ^ platform, tables.hotel_ids[new])] = 0
    return tables._replace(hotels=hotels, hotel_tallies=tallies, touches=touches, pair_clicks=pair_clicks)
