"""NDCG as in Expedia's ICDM 2013 contest: one figure for each list, over the whole list.

It is sum(gain / log2(1 + rank)) over the hotels clicked, divided by the same for the best possible order.
Written as a weighted mean over the list's clicks, it can be weighted and resampled as any other figure is:
a click scores `discount(rank) / discount(ideal rank)`, and weighs its share of the best possible sum.
"""

import numpy as np

from ranker.arrays import Array, Bools, Doubles, Ints

BOOKING_GAIN, CLICK_GAIN = 31, 1


def ideal_order(lists: Ints, ranks: Array, booked: Bools) -> tuple[Ints, Doubles]:
    """For each click, its rank in the best possible order, and its share of that order's sum.

    `ranks` is any one ranker's, which tells a list's hotels apart. A hotel counts once, however often it was
    clicked, and one with rank 0 not at all: those clicks have no share.
    """
    gains = np.where(booked, BOOKING_GAIN, CLICK_GAIN)
    order = np.lexsort((-gains, lists))
    order = order[ranks[order] > 0]
    counted = order[np.sort(np.unique(np.c_[lists, ranks][order], axis=0, return_index=True)[1])]
    ideal, shares = np.ones(len(lists), np.int64), np.zeros(len(lists))
    ideal[counted] += np.arange(len(counted)) - lists[counted].searchsorted(lists[counted])
    best = gains[counted] / np.log2(1 + ideal[counted])
    shares[counted] = best / np.bincount(lists[counted], best)[lists[counted]]
    return ideal, shares


def against_ideal(ranks: Array, ideal: Array) -> Doubles:
    """A click's score. Its mean, weighted by the shares, is the NDCG."""
    return np.asarray(np.log2(1.0 + ideal) / np.log2(1.0 + np.maximum(ranks, 1)))
