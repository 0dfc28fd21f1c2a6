"""What each click earned, and so what it weighs in figures that follow the goal."""

import numpy as np

from ranker.arrays import Array, Doubles
from ranker.bundle.payoff import GOALS, Goal
from training.evaluation.outcomes import Outcomes

CLICKS_WORTH = 20  # bookings: what all the clicks count for together, so that a few bookings decide little


def goal_of(outcomes: Outcomes) -> Goal:
    return GOALS[int(outcomes["goal"][0])]


def earnings(bookings: Array, values: Array, goal: Goal) -> Doubles:
    """Per click, from its BOOKED. A booking whose value is not known has the mean of the others'."""
    bookings, values = bookings.astype(np.float64), values.astype(np.float64)
    if goal != "value":
        return bookings if goal == "bookings" else np.ones(len(bookings))
    known = ~np.isnan(values)
    mean = values[known].sum() / max(bookings[known].sum(), 1)
    return np.where(known, values, mean * bookings).clip(0)


def goal_weights(outcomes: Outcomes) -> Doubles:
    """Per click, with a mean of 1.

    A recent click that is not booked yet weighs little, for every ranker alike, and is held against none.
    """
    goal = goal_of(outcomes)
    earned, bookings = earnings(outcomes["bookings"], outcomes["value"], goal), outcomes["bookings"].sum()
    if goal == "clicks" or not earned.any():
        return np.ones(len(outcomes))
    return np.asarray((bookings * earned / earned.mean() + CLICKS_WORTH) / (bookings + CLICKS_WORTH))
