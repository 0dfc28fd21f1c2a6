"""What each model achieved live: the figures of an A/B test, from the journal."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Doubles, Ints
from ranker.ids import NONE
from training.evaluation.figures import FEWEST_USERS, Bootstrap, middle
from training.journal.clicks import Clicks, by_ranking
from training.journal.entries import (
    Entry,
    answer_of,
    files_in,
    is_replayed,
    scan,
    scan_numbered,
    session_of,
    user_of,
)
from training.journal.erasures import find_erased
from training.journal.weights import Weighting
from training.logs.log import SIMULATED_PREFIX

Group = tuple[str, str]  # the arm that was asked for, and the model that answered

LISTS, CLICKED_LISTS, CLICKS, RECIPROCALS, WEIGHTS, WEIGHTED_RECIPROCALS = range(6)
FIGURES = {  # each is one sum over another
    "ctr": (CLICKED_LISTS, LISTS),
    "mrr": (RECIPROCALS, CLICKS),
    "weighted_mrr": (WEIGHTED_RECIPROCALS, WEIGHTS),
}


class Estimate(NamedTuple):
    value: float
    resampled: Doubles | None  # if enough users are behind it

    def minus(self, other: "Estimate") -> "Estimate":
        if self.resampled is None or other.resampled is None:
            return Estimate(self.value - other.value, None)
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def as_json(self) -> dict[str, Any]:
        return {
            "value": None if np.isnan(self.value) else self.value,
            "interval": None if self.resampled is None else middle(self.resampled),
        }


def compare(folder: Path, weighting: Weighting, since: int = 0) -> dict[str, Any]:
    """The figures of the lists served from `since` on. Only `weighted_mrr` is weighted."""
    traffic = _Traffic(folder, since)
    groups = sorted({group for group, _ in traffic.lists})
    owners, sums = traffic.sums(groups, weighting)
    # Every group is resampled by the same draws, so a difference is right even if a user met both.
    bootstrap = Bootstrap(owners) if groups else None
    rows, estimates = [], []
    for (arm, model), own in zip(groups, sums, strict=True):
        assert bootstrap
        estimates.append(
            {name: _ratio(own[top], own[low], bootstrap) for name, (top, low) in FIGURES.items()}
        )
        counts = {"lists": own[LISTS].sum(), "clicks": own[CLICKS].sum(), "users": (own[LISTS] > 0).sum()}
        rows.append(
            {"arm": arm, "model": model}
            | {name: int(count) for name, count in counts.items()}
            | dict(zip(("first", "last"), traffic.periods[arm, model], strict=True))
            | {name: estimate.as_json() for name, estimate in estimates[-1].items()}
        )
    differences = [
        {side: {"arm": groups[k][0], "model": groups[k][1]} for side, k in (("this", i), ("minus", j))}
        | {name: estimates[i][name].minus(estimates[j][name]).as_json() for name in FIGURES}
        for i, j in itertools.combinations(range(len(groups)), 2)
    ]
    return {"models": rows, "differences": differences, "simulated": traffic.simulated, **traffic.left_out}


def _ratio(top: Doubles, low: Doubles, bootstrap: Bootstrap) -> Estimate:
    with np.errstate(invalid="ignore"):  # 0/0: no click
        resampled = bootstrap.totals(top) / bootstrap.totals(low)
        return Estimate(float(top.sum() / low.sum()), resampled if (low > 0).sum() >= FEWEST_USERS else None)


class _Traffic:
    """The journal, summed by group and session."""

    def __init__(self, folder: Path, since: int) -> None:
        files, self._erased, self._since = files_in(folder), find_erased([folder]), since
        self.lists: defaultdict[tuple[Group, int], int] = defaultdict(int)
        self.periods: dict[Group, tuple[int, int]] = {}
        self.simulated = False
        self._users: dict[int, int] = {}  # by session
        self._clicks = Clicks()
        self._clicked: list[tuple[Group, int, int, int, bool]] = []  # session, rank, length, is it the first?

        torn = scan_numbered(files, "event", self._add_event)
        scan_numbered(files, "rank", self._clicks.offer)
        self._clicks.join()
        self._joined = by_ranking(self._clicks)
        scan(files, rank=self._add_ranking)
        unjoined = sum(click.clicked_on is None and click.arrival.at >= since for click in self._clicks)
        self.left_out = {"unjoined_clickouts": unjoined, "torn_lines": torn}

    def _admit(self, entry: Entry) -> bool:
        if self._erased.covers(entry) or is_replayed(entry):
            return False
        if (user := user_of(entry)) != NONE:
            self._users.setdefault(session_of(entry), user)
        return True

    def _add_event(self, event: Entry, file: int) -> None:
        if self._admit(event):
            self._clicks.add(event, file)

    def _add_ranking(self, ranking: Entry) -> None:
        at, length = ranking["at"], len(ranking.get("impressions") or ())
        if length and at >= self._since and self._admit(ranking):
            group, session = (ranking["arm"], ranking["model"]), session_of(ranking)
            self.lists[group, session] += 1
            first, last = self.periods.get(group, (at, at))
            self.periods[group] = min(first, at), max(last, at)
            self.simulated |= ranking["session_id"].startswith(SIMULATED_PREFIX)
            for i, click in enumerate(self._joined.get(ranking["request_id"], ())):
                shown = answer_of(ranking) if click.shown is None else click.shown.tolist()
                self._clicked.append((group, session, shown.index(click.hotel) + 1, len(shown), i == 0))

    def sums(self, groups: Sequence[Group], weighting: Weighting) -> tuple[Ints, Doubles]:
        """The users, a session without one being its own, and the sums by (group, sum, user)."""
        owners = sorted({self._users.get(session, session) for _, session in self.lists})
        columns = {owner: i for i, owner in enumerate(owners)}
        sums = np.zeros((len(groups), 6, len(owners)))

        def cell(group: Group, session: int) -> Doubles:
            return sums[groups.index(group), :, columns[self._users.get(session, session)]]

        for (group, session), count in self.lists.items():
            cell(group, session)[LISTS] += count
        ranks, lengths = np.array([click[2:4] for click in self._clicked], np.int64).reshape(-1, 2).T
        weights = weighting.within(ranks, lengths).inverse_propensities(ranks)
        for (group, session, rank, _, first), weight in zip(self._clicked, weights, strict=True):
            cell(group, session)[CLICKED_LISTS:] += first, 1, 1 / rank, weight, weight / rank
        return np.array(owners, np.int64), sums
