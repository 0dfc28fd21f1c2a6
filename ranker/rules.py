"""The two rankers that need no training, against which a model must prove itself."""

import numpy as np

from ranker.arrays import Doubles
from ranker.features import columns_of, compute
from ranker.lists import Lists
from ranker.tables import Tables, empty_tables

RULE_FEATURE = "is_last_touched"


_NO_TABLES, _COLUMNS = empty_tables(), columns_of([RULE_FEATURE])


def last_touched(lists: Lists, tables: Tables = _NO_TABLES) -> Doubles:
    """1 for the hotel that the visitor touched last, and 0 for the others."""
    return compute(lists, tables, _COLUMNS, "last-event").matrix[:, 0].astype(np.float64)


def rule_scores(lists: Lists, tables: Tables = _NO_TABLES) -> dict[str, Doubles]:
    """Ties keep the order shown. No value in `tables` changes the scores."""
    last = last_touched(lists, tables)
    return {"last_touched": last, "as_shown": np.zeros(len(last))}
