"""The two rankers that need no training, against which a model must prove itself."""

import numpy as np

from ranker.arrays import Doubles
from ranker.features import columns_of, compute
from ranker.lists import Lists
from ranker.tables import HOTEL, PROPERTY_WORDS, TALLY, Tables

RULE_FEATURE = "is_last_touched"


def empty_tables() -> Tables:
    """Tables that know no hotel, with the types of a bundle's, so that the same compiled code reads them."""
    tallies, floats = np.zeros(1, TALLY), np.zeros(1, np.float32)
    return Tables._make(np.zeros(0, np.int64) for _ in Tables._fields)._replace(
        hotels=np.zeros(1, HOTEL),
        properties=np.zeros((1, PROPERTY_WORDS), np.int64),
        city_codes=np.zeros(1, np.int64),
        platform_codes=np.zeros(1, np.int64),
        device_codes=np.zeros(1, np.int64),
        overall=tallies,
        hotel_tallies=tallies,
        city_tallies=tallies,
        position_tallies=tallies,
        price_rank_tallies=tallies,
        touches=floats,
        pair_clicks=floats,
    )


_NO_TABLES, _COLUMNS = empty_tables(), columns_of([RULE_FEATURE])


def last_touched(lists: Lists, tables: Tables = _NO_TABLES) -> Doubles:
    """1 for the hotel that the visitor touched last, and 0 for the others."""
    return compute(lists, tables, _COLUMNS, "last-event").matrix[:, 0].astype(np.float64)


def rule_scores(lists: Lists, tables: Tables = _NO_TABLES) -> dict[str, Doubles]:
    """Ties keep the order shown. No value in `tables` changes the scores."""
    last = last_touched(lists, tables)
    return {"last_touched": last, "as_shown": np.zeros(len(last))}
