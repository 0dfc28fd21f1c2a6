"""MRR and hit rates, with bootstrap intervals."""

from typing import Any

import numpy as np

from ranker.arrays import Array, Doubles, Ints, Records
from training.evaluation.outcomes import RANKERS, Outcomes

TITLES = {
    "network": "network",
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "blend": "blend",
    "last_touched": "rule: last touched first",
    "as_shown": "rule: order as shown",
}
SIMULATED = "Simulated data: these figures show that the plumbing works, not that the ranking is good."
WEIGHTED = "Journaled clicks are weighted: the lower their hotel was served, the more they count."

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

    def interval(self, values: Array) -> list[float]:
        return middle(self.totals(values) / self._clicks)

    def estimate(self, values: Array) -> dict[str, Any]:
        return {"value": self.mean(values), "interval": self.interval(values)}


def middle(resampled: Doubles) -> list[float]:
    """The 95% interval. A resample in which the figure does not exist is NaN, and is passed over."""
    return list(np.nanquantile(resampled, [0.025, 0.975]).tolist())


def reciprocal(ranks: Array) -> Doubles:
    """Its mean is the MRR: (1/|Q|) * sum(1/rank), equation 1 of the paper."""
    return 1 / ranks.astype(np.float64)


def summarise(outcomes: Outcomes) -> dict[str, Any]:
    """The figures at the click, and the same again under `before_browsing`."""
    bootstrap = Bootstrap(outcomes["owner"], outcomes["weight"])
    return {
        "clicks": len(outcomes),
        "users": len(np.unique(outcomes["owner"])),
        "weighted": bool((outcomes["weight"] != 1).any()),
        **_moment(outcomes["at_click"], bootstrap),
        "before_browsing": _moment(outcomes["before_browsing"], bootstrap),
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
