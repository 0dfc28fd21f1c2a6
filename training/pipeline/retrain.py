"""Train on a journal's earlier clicks, and promote the result only if it wins on the latest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ranker.arrays import Ints
from ranker.bundle.bundle import Bundle
from ranker.bundle.folder import SESSIONS
from ranker.bundle.payoff import GOALS, Goal
from ranker.bundle.registry import RULE, promote
from ranker.errors import AhaError
from training.dataset.attention import Weighting
from training.dataset.bookings import known_before
from training.dataset.examples import Examples, examples_of
from training.dataset.goal import TooFewBookingsError, choose_goal
from training.dataset.split import Census, bounded, require_enough
from training.dataset.visitors import bound_note, count_bounded
from training.evaluation import gate
from training.evaluation.outcomes import rank_clicks
from training.evaluation.position_bias import describe
from training.logs.journal.draws import NO_DRAWS, Draws
from training.logs.log import Hotels, Log
from training.pipeline.measured_bias import with_measured_bias
from training.pipeline.workspace import draft_in, publish
from training.settings import Recipe

HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 20_000  # clicks; more would only make the new bundle staler
FEWEST_CLICKS, FEWEST_USERS = 100, 30  # held out
HARDWARE = ("threads", "network.device")  # settings of the machine that the live bundle was trained on


class TooFewClicksError(AhaError):
    """For a nightly job this is no failure: there will be more tomorrow."""


@dataclass(frozen=True)
class Verdict:
    bundle: Path
    trial: dict[str, Any]  # also in the bundle's manifest
    better: bool  # on the mean of the two moments
    shortfalls: list[str]  # where it is behind
    promoted: bool  # one that passed is not, if somebody chose another meanwhile
    bounded_users: int
    bias_note: str  # what exploration measured of the position bias, and which one was used


def recipe_after(live: Bundle | None, changes: Sequence[str]) -> Recipe:
    """The live bundle's preset and changes, then these. What they leave open is sized to the new log."""
    settings: dict[str, Any] = live.manifest.settings if live else {"preset": "default", "changes": []}
    inherited = (change for change in settings["changes"] if _name(change) not in HARDWARE)
    latest = {_name(change): change for change in (*inherited, *changes)}
    return Recipe(settings["preset"], tuple(latest.values()))


def _name(change: str) -> str:
    return change.partition("=")[0].strip()


def retrain(
    log: Log, hotels: Hotels, recipe: Recipe, models: Path, live: Bundle | None, draws: Draws = NO_DRAWS
) -> Verdict:
    """`live` is the current bundle. Without one, the new bundle has to beat the rule."""
    examples = examples_of(log).labelled()
    learnt = np.load(live.folder / SESSIONS) if live else np.zeros(0, np.int64)
    earlier, latest = set_aside(bounded(examples), learnt)
    bounded_users = count_bounded(examples.owners)
    try:
        _require_enough(earlier, latest)
    except AhaError as error:
        raise TooFewClicksError(f"{error} {bound_note(bounded_users)}" if bounded_users else error) from None
    try:
        choose_goal(recipe.settings(len(earlier)), Census.of(earlier))
    except TooFewBookingsError as error:
        raise TooFewClicksError(error) from None

    from training.pipeline.train import build, seal  # torch takes seconds to import

    recipe, exploration = with_measured_bias(recipe, draws, live.manifest if live else None)
    with draft_in(models) as draft:
        run = build(log, earlier, hotels, recipe, draft)
        run.manifest.data["bounded_users"] = bounded_users
        run.manifest.data["exploration"] = exploration
        # A journal that is short of bookings trains for clicks, which is no reason to give up the live goal.
        fell_back = run.manifest.goal == "clicks" and recipe.settings(len(earlier)).goal == "auto"
        goal = live.manifest.goal if live and fell_back else run.manifest.goal
        trial = _compare(Bundle(draft, run.manifest, "cpu"), live, latest, goal)
        run.manifest.validation["trial"] = trial
        bundle = publish(draft, models / seal(log, run, draft))
    better, shortfalls = gate.is_better(trial), gate.shortfalls(trial, live.version if live else "the rule")
    promoted = better and not shortfalls and promote(models, bundle.name, replacing=trial["against"])
    return Verdict(bundle, trial, better, shortfalls, promoted, bounded_users, describe(run.manifest))


def set_aside(examples: Examples, learnt: Ints) -> tuple[Examples, Examples]:
    """The clicks to train on, and later ones to judge by, none of them in the sessions `learnt`.

    Only whole sessions judge. Of one that straddles the cut, the later clicks are in neither part: they
    could not judge, and would tell training about the time that does. So would a booking made in that time.
    """
    contexts, count = examples.lists.contexts, len(examples)
    places = np.argsort(np.argsort(contexts["timestamp"], kind="stable"))
    _, firsts, session = np.unique(contexts["session"], return_index=True, return_inverse=True)
    late = np.minimum.reduceat(places, firsts)[session] >= count - min(HELD_OUT_SHARE * count, MOST_HELD_OUT)
    judged = late & ~np.isin(contexts["session"], learnt)
    cut = places[judged].min(initial=count)
    earlier, latest = examples.take(np.flatnonzero(places < cut)), examples.take(np.flatnonzero(judged))
    if len(latest):
        earlier = replace(earlier, booked=known_before(earlier.booked, contexts["timestamp"][judged].min()))
    return earlier, latest


def _require_enough(earlier: Examples, latest: Examples) -> None:
    choices = latest.owners[latest.lists.lengths > 1]
    if len(choices) < FEWEST_CLICKS or len(np.unique(choices)) < FEWEST_USERS:
        raise AhaError(
            f"Too few clicks so far. Judging a bundle takes {FEWEST_CLICKS} by {FEWEST_USERS} users among "
            f"the journal's latest {HELD_OUT_SHARE:.0%}, new to the live bundle too, and there are "
            f"{len(choices):,} by {len(np.unique(choices)):,}."
        )
    require_enough(earlier)


def _compare(new: Bundle, live: Bundle | None, clicks: Examples, goal: Goal) -> gate.Contest:
    ours, weighting = rank_clicks(new, clicks), Weighting.of(new.manifest.settings)
    ours["goal"] = GOALS.index(goal)
    if live is None:
        return {"against": RULE, **gate.contest(ours, ours, "last_touched", weighting)}
    return {"against": live.version, **gate.contest(ours, rank_clicks(live, clicks), "blend", weighting)}
