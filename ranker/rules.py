"""The two rankers that need no training, against which a model must prove itself."""

import numpy as np

from ranker.arrays import Doubles
from ranker.features import columns_of, compute
from ranker.lists import Lists
from ranker.tables import Tables


def rule_scores(lists: Lists, tables: Tables) -> dict[str, Doubles]:
    """Ties keep the order shown. No value in `tables` changes the scores."""
    last = compute(lists, tables, columns_of(["is_last_touched"]), "last-event").matrix[:, 0]
    return {"last_touched": last.astype(np.float64), "as_shown": np.zeros(len(last))}
