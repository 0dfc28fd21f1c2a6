"""MRR and hit rates, with bootstrap intervals."""

from typing import Any

import numpy as np

from ranker.arrays import Array, Doubles, Ints, Records
from training.dataset.attention import Weighting, count_places
from training.dataset.visitors import bounded_clicks, bounded_weights, count_bounded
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
    outcomes: Outcomes, moment: str, weighting: Weighting, *, plain_too: bool = False
) -> Doubles:
    """A journaled click weighs by its place, and any other 1, which is also the mean of the first kind.

    Then each visitor's weight is bounded.
    """
    weights, by_place = bounded_weights(outcomes["owner"]), outcomes["journaled"] | plain_too
    if by_place.any():
        ranks = outcomes[moment][by_place]
        voting = ranks[bounded_clicks(outcomes["owner"][by_place])]
        allowed = weighting.within(count_places(voting["place"], voting["last_place"]))
        inverse = allowed.inverse_propensities(ranks["place"])
        weights[by_place] *= inverse / np.average(inverse, weights=weights[by_place])
    return weights


def summarise(outcomes: Outcomes, weighting: Weighting) -> dict[str, Any]:
    """The figures at the click, and the same again under `before_browsing`."""
    at_click, before_browsing = (
        _moment(outcomes[moment], Bootstrap(outcomes["owner"], click_weights(outcomes, moment, weighting)))
        for moment in MOMENTS
    )
    return {
        "clicks": len(outcomes),
        "users": len(np.unique(outcomes["owner"])),
        "bounded_users": count_bounded(outcomes["owner"]),
        "weighted": bool(outcomes["journaled"].any()),
        **at_click,
        "before_browsing": before_browsing,
    }


def _moment(ranks: Records, bootstrap: Bootstrap) -> dict[str, Any]:
    scores = {ranker: reciprocal(ranks[ranker]) for ranker in RANKERS}
    return {
        "mrr": {ranker: bootstrap.mean(scores[ranker]) for ranker in RANKERS},
        "intervals": {ranker: bootstrap.interval(scores[ranker]) for ranker in RANKERS},
        "hits": {
            ranker: {str(k): bootstrap.estimate(ranks[ranker] <= k) for k in HITS} for ranker in RANKERS
        },
        "differences": {
            first: {second: bootstrap.estimate(scores[first] - scores[second]) for second in RANKERS[i + 1 :]}
            for i, first in enumerate(RANKERS[:-1])
        },
    }


def with_interval(value: float, interval: list[float], sign: str = "") -> str:
    return f"{value:{sign}.4f} [{interval[0]:{sign}.3f}, {interval[1]:{sign}.3f}]"
