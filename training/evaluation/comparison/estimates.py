"""The figures of any part of the table, with intervals over visitors."""

from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Array, Bools, Doubles, Records
from ranker.bundle.payoff import Goal
from training.dataset.visitors import MOST_CLICKS
from training.evaluation.figures import FEWEST_USERS, Bootstrap, middle

LIST_FIGURES = {  # each is one sum over another
    "ctr": ("clicked_lists", "lists"),
    "mrr": ("reciprocals", "clicks"),
    "ndcg": ("ndcgs", "clicked_lists"),
    "weighted_mrr": ("weighted_reciprocals", "inverse_propensities"),
}


def per_user_key(goal: Goal) -> str:
    return f"{goal}_per_user"


class Estimate(NamedTuple):
    value: float  # NaN if there is nothing to take it from
    resampled: Doubles | None  # if enough visitors are behind it

    @property
    def interval(self) -> list[float] | None:
        return None if self.resampled is None else middle(self.resampled)

    def minus(self, other: "Estimate") -> "Estimate":
        if self.resampled is None or other.resampled is None:
            return Estimate(self.value - other.value, None)
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def as_json(self) -> dict[str, Any]:
        return {"value": None if np.isnan(self.value) else self.value, "interval": self.interval}


class Estimator:
    """Every part is resampled by the same draws, so a difference is right even if a visitor is in both."""

    def __init__(self, encounters: Records) -> None:
        self.encounters, self._bootstrap = encounters, Bootstrap(encounters["visitor"])
        self.earned: dict[Goal, Array] = {  # by each visitor, within the bound
            "clicks": encounters["clickouts"].clip(max=MOST_CLICKS),
            "bookings": encounters["bookings"].clip(max=MOST_CLICKS),
            "value": encounters["value"] * MOST_CLICKS / encounters["bookings"].clip(MOST_CLICKS),
        }

    def per_user(self, goal: Goal, part: Bools) -> Estimate:
        arrivals = part & self.encounters["arrival"]
        return self._ratio(self.earned[goal] * arrivals, arrivals)

    def list_figures(self, part: Bools) -> dict[str, Estimate]:
        weights = self.encounters["weight"] * part
        return {
            name: self._ratio(self.encounters[top] * weights, self.encounters[bottom] * weights)
            for name, (top, bottom) in LIST_FIGURES.items()
        }

    def _ratio(self, top: Array, bottom: Array) -> Estimate:
        with np.errstate(invalid="ignore"):  # 0/0
            value = float(top.sum() / bottom.sum())
            if np.isnan(value) or len(np.unique(self.encounters["visitor"][bottom > 0])) < FEWEST_USERS:
                return Estimate(value, None)
            return Estimate(value, self._bootstrap.totals(top) / self._bootstrap.totals(bottom))
