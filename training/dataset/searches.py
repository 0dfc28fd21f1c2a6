"""Which clicks were made on one list."""

import numpy as np

from ranker.arrays import Ints
from ranker.ids import NONE
from training.dataset.examples import Examples


def first_clicks(examples: Examples) -> Ints:
    """For each click, the first one on its list. Without a search id, each click is on a list of its own."""
    firsts, named = np.arange(len(examples)), np.flatnonzero(examples.searches != NONE)
    lists = np.c_[examples.lists.contexts["session"], examples.searches][named]
    _, first, which = np.unique(lists, axis=0, return_index=True, return_inverse=True)
    firsts[named] = named[first[which]]
    return firsts
