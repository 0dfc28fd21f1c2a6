"""Two groups against each other: which of their visitors can be compared, and what that shows."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Bools, Records
from ranker.bundle.payoff import GOALS, Goal
from training.evaluation.comparison.estimates import Estimate, Estimator, per_user_key
from training.evaluation.figures import FEWEST_USERS

FLUKE = 0.001  # about how often a random split loses some of its visitors to `side_by_side`
FEWEST_TURNS = 3  # from one group's visitors to the other's; fewer are a promotion, or one and its rollback
SMALLEST_GAIN = 0.01  # worth waiting for, as a share of what the better side earns

# To show in four tests of five, a difference must be so many times half its 95% interval.
_NEEDED = 1 + NormalDist().inv_cdf(0.8) / NormalDist().inv_cdf(0.975)


class Pair(NamedTuple):
    """The visitors on each side, as their arrivals among the encounters."""

    this: Bools
    minus: Bools
    side_by_side: bool


def side_by_side(encounters: Records, this: Bools, minus: Bools) -> Pair:
    """Keep the visitors who arrived while both groups were taking visitors, or all if there was no such time.

    Those of another time differ, if only in how long they have had to come back. When a group starts late,
    stops early or is replaced by a promotion, the other gets a longer run of arrivals than chance would give.
    """
    whole = Pair(this & encounters["arrival"], minus & encounters["arrival"], side_by_side=False)
    if not (whole.this.any() and whole.minus.any()):
        return whole
    rows = np.flatnonzero(whole.this | whole.minus)
    sides = whole.this[rows]
    runs = np.cumsum(np.r_[True, sides[1:] != sides[:-1]])
    shares = np.where(sides, sides.mean(), 1 - sides.mean())
    kept = np.zeros(len(encounters), bool)
    kept[rows] = runs[-1] * shares ** (np.bincount(runs)[runs] - 1) > FLUKE
    pair = Pair(whole.this & kept, whole.minus & kept, side_by_side=True)
    shares_kept = pair.this.sum() / whole.this.sum(), pair.minus.sum() / whole.minus.sum()
    mingled = np.count_nonzero(np.diff(sides[kept[rows]])) >= FEWEST_TURNS
    return pair if mingled and max(shares_kept) >= 0.5 else whole


def judge(estimator: Estimator, pair: Pair, goal: Goal) -> dict[str, Any]:
    sides = {one: (estimator.per_user(one, pair.this), estimator.per_user(one, pair.minus)) for one in GOALS}
    this, minus = sides[goal]
    difference, both = this.minus(minus), pair.this | pair.minus
    # A bootstrap is too sure of itself while hardly anyone has clicked, or booked.
    enough = np.count_nonzero(estimator.earned[goal][both]) >= FEWEST_USERS
    return {
        **{per_user_key(one): Estimate.minus(*sides[one]).as_json() for one in GOALS},
        "baseline": minus.as_json()["value"],
        "visitors": {"this": int(pair.this.sum()), "minus": int(pair.minus.sum())},
        "side_by_side": pair.side_by_side,
        "verdict": "undecided",
        "needs": None,
    } | (_verdict(difference, max(this.value, minus.value), int(both.sum())) if enough else {})


def _verdict(difference: Estimate, per_user: float, visitors: int) -> dict[str, Any]:
    if difference.interval is None:
        return {}
    low, high = difference.interval
    if low > 0 or high < 0:
        return {"verdict": "better" if low > 0 else "worse"}
    sought = max(abs(difference.value), SMALLEST_GAIN * per_user)
    more = visitors * (_NEEDED * (high - low) / 2 / sought) ** 2 - visitors
    if more <= 0:
        return {"verdict": "level"}
    return {"needs": {"more_visitors": math.ceil(float(f"{more:.2g}")), "to_show": sought}}
