"""The comparison as `aha compare --json` prints it."""

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ranker.arrays import Bools, Ints, Records
from ranker.bundle.payoff import GOALS, Goal
from training.dataset.attention import Weighting
from training.dataset.goal import ENOUGH_BOOKINGS
from training.dataset.visitors import MOST_CLICKS
from training.evaluation.comparison.estimates import LIST_FIGURES, Estimator, per_user_key
from training.evaluation.comparison.pairs import Pair, judge, side_by_side
from training.evaluation.comparison.table import tabulate
from training.evaluation.comparison.traffic import Group, SliceField, read_traffic

Json = dict[str, Any]

ALL_MODELS = "all models"  # stands for a model where those of one arm are taken together


class Comparison:
    """Of what was served, clicked and booked from `since` on. `weighting` is for `weighted_mrr` alone.

    The verdicts go by `goal`. Without one they go by bookings if there are enough, and else by clicks.
    """

    def __init__(
        self,
        folder: Path,
        weighting: Weighting,
        since: int = 0,
        by: SliceField | None = None,
        goal: Goal | None = None,
    ) -> None:
        traffic = read_traffic(folder, since, by)
        self._by, self._simulated, self._left_out = by, traffic.simulated, traffic.left_out
        self._to_come = traffic.bookings_to_come
        self._groups, self._slices, self.encounters = tabulate(traffic.visitors, weighting)
        self._estimator = Estimator(self.encounters) if self._groups else None
        has_bookings = self.encounters["bookings"].clip(max=MOST_CLICKS).sum() >= ENOUGH_BOOKINGS
        self.goal: Goal = goal or ("bookings" if has_bookings else "clicks")

    @property
    def estimator(self) -> Estimator:
        assert self._estimator, "nothing was served"
        return self._estimator

    def part(self, group: Group) -> Bools:
        chosen = [group in (one, Group(one.arm, ALL_MODELS)) for one in self._groups]
        served: Bools = np.array(chosen)[self.encounters["group"]]
        return served

    def pair(self, this: Group, minus: Group) -> Pair:
        return side_by_side(self.encounters, self.part(this), self.part(minus))

    def as_json(self) -> Json:
        figures = self._figures(np.ones(len(self.encounters), bool))
        if self._by:
            slices = [
                {"value": value} | self._figures(self.encounters["slice"] == number)
                for number, value in enumerate(self._slices)
            ]
            figures["by"] = {"field": self._by, "slices": slices}
        arms = np.unique([group.arm for group in self._groups], return_inverse=True)[1]
        return figures | {
            "goal": self.goal,
            "bookings_to_come": self._to_come,
            "users_in_several_arms": self._users_with_several(arms[self.encounters["group"]]),
            "users_with_several_models": self._users_with_several(self.encounters["group"]),
            "bounded": {
                "most_clicks": MOST_CLICKS,
                "users": _users(self.encounters[self.encounters["weight"] < 1]),
                "clickouts_left_out": int((self.encounters["clickouts"] - MOST_CLICKS).clip(0).sum()),
            },
            "excess_bookings": int((self.encounters["bookings"] - MOST_CLICKS).clip(0).sum()),
            "simulated": self._simulated,
            **self._left_out,
        }

    def _figures(self, within: Bools) -> Json:
        """By model, and also by arm if a promotion has split one."""
        figures, models = self._of_groups(self._groups, within), Counter(group.arm for group in self._groups)
        arms = sorted({Group(arm, ALL_MODELS if models[arm] > 1 else model) for arm, model in self._groups})
        return figures | {"arms": self._of_groups(arms, within)} if arms != self._groups else figures

    def _of_groups(self, groups: Sequence[Group], within: Bools) -> Json:
        parts = {group: part for group in groups if (part := self.part(group) & within).any()}
        by_list = {group: self.estimator.list_figures(part) for group, part in parts.items()}
        rows = [
            group._asdict()
            | {per_user_key(goal): self.estimator.per_user(goal, part).as_json() for goal in GOALS}
            | _counts(self.encounters[part])
            | {name: estimate.as_json() for name, estimate in by_list[group].items()}
            for group, part in parts.items()
        ]
        differences = []
        for this, minus in itertools.combinations(parts, 2):
            pair = self.pair(this, minus)
            pair = pair._replace(this=pair.this & within, minus=pair.minus & within)
            differences.append(
                {"this": this._asdict(), "minus": minus._asdict()}
                | judge(self.estimator, pair, self.goal)
                | {name: by_list[this][name].minus(by_list[minus][name]).as_json() for name in LIST_FIGURES}
            )
        return {"models": rows, "differences": differences}

    def _users_with_several(self, values: Ints) -> int:
        visitors, _ = np.unique([self.encounters["visitor"], values], axis=1)
        return int(np.count_nonzero(np.unique(visitors, return_counts=True)[1] > 1))


def _users(encounters: Records) -> int:
    return len(np.unique(encounters["visitor"]))


def _counts(encounters: Records) -> dict[str, int]:
    return {
        "visitors": int(encounters["arrival"].sum()),
        "clickouts": int(encounters["clickouts"].clip(max=MOST_CLICKS).sum()),
        "bookings": int(encounters["bookings"].clip(max=MOST_CLICKS).sum()),
        "lists": int(encounters["lists"].sum()),
        "clicks": int(encounters["clicks"].sum()),
        "users": _users(encounters),
        "first": int(encounters["first"].min()),
        "last": int(encounters["last"].max()),
    }
