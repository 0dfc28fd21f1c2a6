"""No one visitor decides anything."""

import numpy as np

from ranker.arrays import Doubles, Ints

MOST_CLICKS = 20  # a visitor with more counts only as much as one with so many


def bounded_weights(owners: Ints, shares: Doubles | None = None) -> Doubles:
    """For figures, which keep every click: its weight, given the visitor of each.

    With `shares`, a click counts only for so much to begin with.
    """
    visitor = np.unique(owners, return_inverse=True)[1]
    bounds = (MOST_CLICKS / np.maximum(np.bincount(visitor, shares), MOST_CLICKS))[visitor]
    return np.asarray(bounds if shares is None else bounds * shares)


def bounded_clicks(owners: Ints) -> Ints:
    """For training, where a robot's clicks would cost time too: those to keep, evenly spread over each's."""
    order = np.argsort(owners, kind="stable")
    _, firsts, clicks = np.unique(owners[order], return_index=True, return_counts=True)
    nth = np.arange(len(owners)) - firsts.repeat(clicks)
    return np.sort(order[nth * MOST_CLICKS % clicks.repeat(clicks) < MOST_CLICKS])


def count_bounded(owners: Ints) -> int:
    return int((np.unique(owners, return_counts=True)[1] > MOST_CLICKS).sum())


def bound_note(visitors: int) -> str:
    who = "1 visitor has" if visitors == 1 else f"{visitors:,} visitors have"
    return f"{who} more than {MOST_CLICKS} clicks. No visitor counts for more than {MOST_CLICKS}."
