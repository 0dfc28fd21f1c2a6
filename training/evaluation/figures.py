"""MRR, NDCG, hit rates and what was earned, with bootstrap intervals."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from ranker.arrays import Array, Doubles, Ints
from ranker.bundle.payoff import Goal
from training.dataset.attention import Weighting
from training.dataset.visitors import bound_note, bounded_weights, count_bounded
from training.evaluation.earnings import earnings, goal_of, goal_weights
from training.evaluation.ndcg import against_ideal
from training.evaluation.outcomes import MOMENTS, RANKERS, Outcomes

TITLES = {
    "network": "network",
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "blend": "blend",
    "last_touched": "rule: last touched first",
    "as_shown": "rule: order as shown",
}
SIMULATED = "Simulated data: these figures show that the plumbing works, not that the ranking is good."
WEIGHTED = "Journaled clicks are weighted: the lower their hotel was shown, the more they count."

HITS = (1, 3, 5)
RESAMPLES = 2_000
MOST_GROUPS = 2_000
FEWEST_USERS = 10  # with fewer, a bootstrap interval would mislead
FEW_USERS = f"With fewer than {FEWEST_USERS} users the intervals mean nothing. Use a longer log."


class Bootstrap:
    """Weighted means over clicks, with 95% percentile intervals.

    One user's clicks are not independent, so users are resampled. Beyond MOST_GROUPS they are resampled
    in random groups, which gives the same spread at a bounded cost. Every figure uses the same draws.
    """

    def __init__(self, owners: Ints, weights: Array | None = None) -> None:
        self._weights = np.ones(len(owners)) if weights is None else weights.astype(np.float64)
        distinct, index = np.unique(owners, return_inverse=True)  # hashes, so their order is random
        count = min(len(distinct), MOST_GROUPS)
        self._groups = index % count
        draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
        self._draws = np.array([np.bincount(draw, minlength=count) for draw in draws], np.float64)
        self._clicks = self.totals(np.ones(len(owners)))

    def reweighted(self, weights: Doubles) -> "Bootstrap":
        """The same draws of the same clicks."""
        other = copy.copy(self)
        other._weights = weights
        other._clicks = other.totals(np.ones(len(weights)))
        return other

    def totals(self, values: Array) -> Doubles:
        """Their weighted sum in each resample."""
        totals: Doubles = self._draws @ np.bincount(self._groups, values * self._weights)
        return totals

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self._weights))

    def resampled(self, values: Array) -> Doubles:
        """Their mean in each resample."""
        return self.totals(values) / self._clicks

    def interval(self, values: Array) -> list[float]:
        return middle(self.resampled(values))

    def estimate(self, values: Array) -> dict[str, Any]:
        return {"value": self.mean(values), "interval": self.interval(values)}


def middle(resampled: Doubles) -> list[float]:
    """The 95% interval. A resample in which the figure does not exist is NaN, and is passed over."""
    return list(np.nanquantile(resampled, [0.025, 0.975]).tolist())


def reciprocal(ranks: Array) -> Doubles:
    """Its mean is the MRR: (1/|Q|) * sum(1/rank), equation 1 of the paper."""
    return 1 / ranks.astype(np.float64)


def click_weights(
    outcomes: Outcomes,
    moment: str,
    weighting: Weighting,
    *,
    plain_too: bool = False,
    shares: Doubles | None = None,
) -> Doubles:
    """A journaled click weighs by its place, and any other 1, which is also the mean of the first kind.

    Then each visitor's weight is bounded. `shares` counts each click for only so much of one.
    """
    weights, by_place = bounded_weights(outcomes["owner"], shares), outcomes["journaled"] | plain_too
    if weights[by_place].any():
        ranks = outcomes[moment][by_place]
        allowed = weighting.allowed_by(outcomes["owner"][by_place], ranks["place"], ranks["last_place"])
        inverse = allowed.inverse_propensities(ranks["place"])
        weights[by_place] *= inverse / np.average(inverse, weights=weights[by_place])
    return weights


def summarise(outcomes: Outcomes, weighting: Weighting) -> dict[str, Any]:
    """The figures at the click, and the same again under `before_browsing`."""
    at_click, before_browsing = (_moment(outcomes, moment, weighting) for moment in MOMENTS)
    return {
        "goal": goal_of(outcomes),
        "given_order": not outcomes["unordered"].any(),
        "clicks": len(outcomes),
        "lists": round(outcomes["at_click"]["share"].sum()),
        "bookings": int(outcomes["bookings"].sum()),
        "users": len(np.unique(outcomes["owner"])),
        "bounded_users": count_bounded(outcomes["owner"]),
        "weighted": bool(outcomes["journaled"].any()),
        "bookings_per_user": _per_user(outcomes, "bookings"),
        "value_per_user": _per_user(outcomes, "value"),
        **at_click,
        "before_browsing": before_browsing,
    }


def _per_user(outcomes: Outcomes, goal: Goal) -> dict[str, Any] | None:
    """Of the users who clicked, with what their recent clicks are still to bring."""
    if not (earned := earnings(outcomes["bookings"], outcomes["value"], goal)).any():
        return None
    bootstrap = Bootstrap(outcomes["owner"], bounds := bounded_weights(outcomes["owner"]))
    _, visitor, clicks = np.unique(outcomes["owner"], return_inverse=True, return_counts=True)
    users, maturity = 1 / (clicks[visitor] * bounds), outcomes["maturity"]
    value = bootstrap.mean(earned) / bootstrap.mean(maturity) / bootstrap.mean(users)
    with np.errstate(invalid="ignore"):  # 0/0: no click of a resample has had time for a booking
        resampled = bootstrap.resampled(earned) / bootstrap.resampled(maturity) / bootstrap.resampled(users)
    return {"value": value, "interval": middle(resampled)}


def _moment(outcomes: Outcomes, moment: str, weighting: Weighting) -> dict[str, Any]:
    ranks, weights = outcomes[moment], click_weights(outcomes, moment, weighting)
    by_click = Bootstrap(outcomes["owner"], weights)
    by_goal = by_click.reweighted(weights * goal_weights(outcomes))
    by_list = by_click.reweighted(click_weights(outcomes, moment, weighting, shares=ranks["share"]))
    reciprocals = {ranker: reciprocal(ranks[ranker]) for ranker in RANKERS}
    gains = {ranker: against_ideal(ranks["in_list"][ranker], ranks["ideal"]) for ranker in RANKERS}
    return {
        **_measure("mrr", reciprocals, by_click),
        **_measure("ndcg", gains, by_list),
        **_measure("goal_mrr", reciprocals, by_goal),
        "hits": {ranker: {str(k): by_click.estimate(ranks[ranker] <= k) for k in HITS} for ranker in RANKERS},
    }


def _measure(name: str, scores: dict[str, Doubles], bootstrap: Bootstrap) -> dict[str, Any]:
    return {
        name: {ranker: bootstrap.mean(scores[ranker]) for ranker in RANKERS},
        key_of(name, "intervals"): {ranker: bootstrap.interval(scores[ranker]) for ranker in RANKERS},
        key_of(name, "differences"): {
            first: {second: bootstrap.estimate(scores[first] - scores[second]) for second in RANKERS[i + 1 :]}
            for i, first in enumerate(RANKERS[:-1])
        },
    }


def key_of(measure: str, part: str) -> str:
    """Where a moment's figures have a measure's `intervals` or `differences`."""
    return part if measure == "mrr" else f"{measure}_{part}"


def titles(figures: Mapping[str, Any]) -> dict[str, str]:
    """Of the rankers. Where the order shown gets no credit, that rule has nothing to go by."""
    return TITLES if figures.get("given_order", True) else TITLES | {"as_shown": "rule: random order"}


def measures(figures: Mapping[str, Any]) -> dict[str, str]:
    """The titles of those worth showing, by their keys."""
    goal = figures["goal"]
    by_goal = {"goal_mrr": f"MRR by {goal}"} if goal != "clicks" and figures["bookings"] else {}
    return {"mrr": "MRR", "ndcg": "NDCG", **by_goal}


def notes(figures: Mapping[str, Any]) -> list[str]:
    """What a reader of the figures should know besides."""
    earned = [
        f"{with_interval(**figure)} {unit}"
        for key, unit in (("bookings_per_user", "bookings"), ("value_per_user", "of value"))
        if (figure := figures.get(key))
    ]
    sentences = {
        FEW_USERS: figures["users"] < FEWEST_USERS,
        bound_note(figures["bounded_users"]): figures["bounded_users"],
        WEIGHTED: figures["weighted"],
        f"A user who clicks brings {' and '.join(earned)}, with those still to come.": earned,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def with_interval(value: float, interval: list[float], sign: str = "") -> str:
    return f"{value:{sign}.4f} [{interval[0]:{sign}.3f}, {interval[1]:{sign}.3f}]"
