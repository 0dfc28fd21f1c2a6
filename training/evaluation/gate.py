"""The one test for going live: nothing replaces what it is behind, at either moment."""

from typing import Any

import numpy as np

from ranker.arrays import Doubles
from training.dataset.attention import Weighting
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
    """The MRR of `new`'s blend and of `live`'s ranker on the same clicks, weighted by the place shown.

    `new`, `live` and `difference` are for the mean of the moments, and stand again under each moment.
    """
    draws = {}
    for moment in MOMENTS:
        bootstrap = Bootstrap(new["owner"], click_weights(new, moment, weighting, plain_too=True))
        scores = reciprocal(new[moment]["blend"]), reciprocal(live[moment][ranker])
        draws[moment] = np.array([np.r_[bootstrap.mean(own), bootstrap.resampled(own)] for own in scores])
    return {
        "clicks": len(new),
        "users": len(np.unique(new["owner"])),
        **_figures(*np.mean(list(draws.values()), axis=0)),
        **{moment: _figures(*own) for moment, own in draws.items()},
    }


def _figures(new: Doubles, live: Doubles) -> dict[str, Any]:
    """Each holds an MRR, and then its resamples."""
    sides = {"new": new, "live": live, "difference": new - live}
    return {name: {"value": float(own[0]), "interval": middle(own[1:])} for name, own in sides.items()}


def against_rules(validation: Outcomes, weighting: Weighting) -> dict[str, Contest]:
    return {rule: contest(validation, validation, rule, weighting) for rule in RULES}


def is_better(contest: Contest) -> bool:
    return bool(contest["difference"]["interval"][0] > 0)


def shortfalls(contest: Contest, rival: str) -> list[str]:
    """A sentence for each moment at which the new bundle is behind."""
    return [
        f"It is behind {rival} {title}: {own['new']['value']:.4f} against {own['live']['value']:.4f} of MRR "
        f"weighted by the place shown, a difference of {with_interval(**own['difference'], sign='+')}."
        for moment, title in MOMENTS.items()
        if contest["users"] >= FEWEST_USERS
        and (own := contest[moment])["difference"]["interval"][1] < -MARGIN
    ]


def objections(contests: dict[str, Contest]) -> list[str]:
    """Why a bundle with these results of `against_rules` should not go live, if there is any reason."""
    return [sentence for rule, own in contests.items() for sentence in shortfalls(own, RIVALS[rule])]
