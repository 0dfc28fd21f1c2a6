"""The one test for going live: nothing replaces what it is behind, at either moment."""

from typing import Any

import numpy as np

from ranker.arrays import Doubles
from training.dataset.attention import Weighting
from training.evaluation.earnings import goal_of, goal_weights
from training.evaluation.figures import (
    FEWEST_USERS,
    Bootstrap,
    click_weights,
    middle,
    reciprocal,
    with_interval,
)
from training.evaluation.outcomes import MOMENTS, RULES, Outcomes

# Where every clickout follows a look at its hotel, the rule is perfect and can only be tied.
MARGIN = 0.01  # of MRR
RIVALS = {"last_touched": "the rule", "as_shown": "the order as shown"}

Contest = dict[str, Any]


def contest(new: Outcomes, live: Outcomes, ranker: str, weighting: Weighting) -> Contest:
    """The MRR of `new`'s blend and of `live`'s ranker on the same clicks, weighted by goal and place.

    `new`, `live` and `difference` are for the mean of the moments, and stand again under each moment.
    """
    draws = {}
    for moment in MOMENTS:
        weights = click_weights(new, moment, weighting, plain_too=True) * goal_weights(new)
        bootstrap = Bootstrap(new["owner"], weights)
        sides = reciprocal(new[moment]["blend"]), reciprocal(live[moment][ranker])
        draws[moment] = np.array([np.r_[bootstrap.mean(side), bootstrap.resampled(side)] for side in sides])
    return {
        "goal": goal_of(new),
        "clicks": len(new),
        "users": len(np.unique(new["owner"])),
        **_figures(*np.mean(list(draws.values()), axis=0)),
        **{moment: _figures(*sides) for moment, sides in draws.items()},
    }


def _figures(new: Doubles, live: Doubles) -> dict[str, Any]:
    """Each holds an MRR, and then its resamples."""
    sides = {"new": new, "live": live, "difference": new - live}
    return {name: {"value": float(side[0]), "interval": middle(side[1:])} for name, side in sides.items()}


def against_rules(validation: Outcomes, weighting: Weighting) -> dict[str, Contest]:
    rules = ("last_touched",) if validation["unordered"].any() else RULES
    return {rule: contest(validation, validation, rule, weighting) for rule in rules}


def measure(contest: Contest) -> str:
    goal = contest.get("goal", "clicks")
    return "MRR weighted by the place shown" + ("" if goal == "clicks" else f" and by {goal}")


def is_better(contest: Contest) -> bool:
    return bool(contest["difference"]["interval"][0] > 0)


def shortfalls(contest: Contest, rival: str) -> list[str]:
    """A sentence for each moment at which the new bundle is behind."""
    return [
        f"It is behind {rival} {title}: {figures['new']['value']:.4f} against {figures['live']['value']:.4f} "
        f"of {measure(contest)}, a difference of {with_interval(**figures['difference'], sign='+')}."
        for moment, title in MOMENTS.items()
        if contest["users"] >= FEWEST_USERS
        and (figures := contest[moment])["difference"]["interval"][1] < -MARGIN
    ]


def objections(contests: dict[str, Contest]) -> list[str]:
    """Why a bundle with these results of `against_rules` should not go live, if there is any reason."""
    return [sentence for rule, result in contests.items() for sentence in shortfalls(result, RIVALS[rule])]
