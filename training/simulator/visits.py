"""What happened in a chunk of sessions, before it becomes text."""

from dataclasses import dataclass

import numpy as np

from ranker.arrays import Ints, Records
from training.simulator.vocabulary import BIT, ORDERS, SORT_BUTTON

WORDS = [SORT_BUTTON, *(o.name for o in ORDERS), *(o.filter for o in ORDERS), *BIT]

ROW = np.dtype(
    [
        ("session", "<i4"),
        ("action", "u1"),
        ("subject", "<i4"),  # a hotel, a city, one of PLACES or one of WORDS, by action
        ("pause", "<i4"),  # seconds since the row before
        ("city", "<i4"),
        ("filters", "<i8"),
        ("order", "u1"),
        ("list", "<i4"),  # of a clickout: its row of `Visits.impressions`
    ]
)


@dataclass(frozen=True)
class Visits:
    rows: Records  # ROW, session by session
    impressions: Ints  # PAGE wide
    prices: Ints
    lengths: Ints
