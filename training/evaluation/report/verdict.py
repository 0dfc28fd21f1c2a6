"""The one sentence that a report leads with: whether to serve its bundle."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from ranker.bundle.registry import RULE
from training.evaluation.figures import FEWEST_USERS
from training.evaluation.gate import RIVALS, Contest, is_better, shortfalls


def verdict(figures: Mapping[str, Any], version: str, simulated: bool = False) -> str:
    """`figures` is a manifest's `validation`."""
    trained = date.fromisoformat(version.partition("-")[0])
    bundle = f"bundle {version}, trained on {trained.day} {trained:%B %Y}"
    rivals, goal = contests(figures), (figures.get("trial") or figures)["goal"]
    if behind := [rival for rival, contest in rivals.items() if shortfalls(contest, rival)]:
        return f"Do not serve {bundle}: for {goal} it is behind {' and '.join(behind)}."
    if (users := min(contest["users"] for contest in rivals.values())) < FEWEST_USERS:
        return f"It is too early to say whether to serve {bundle}: too few users ({users}) judged it."
    if simulated:
        bundle += ", to simulated visitors only"
    if level := [rival for rival, contest in rivals.items() if not is_better(contest)]:
        advice = "There is no reason to serve" if figures.get("trial") else "It is safe to try"
        return f"{advice} {bundle}: for {goal} it is not clearly ahead of {' or '.join(level)}, nor behind."
    return f"Serve {bundle}: for {goal} it is clearly ahead of {' and '.join(rivals)}."


def contests(figures: Mapping[str, Any]) -> dict[str, Contest]:
    """Those that decide, by rival: retraining's trial if there was one, or else those with the rules."""
    if trial := figures.get("trial"):
        return {"the rule" if trial["against"] == RULE else f"the live bundle {trial['against']}": trial}
    return {RIVALS[rule]: contest for rule, contest in figures["gate"].items()}
