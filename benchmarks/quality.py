"""The tables of docs/quality.md.

python -m benchmarks.quality folds LOG [HOTELS]     # feature sets and clocks, over five folds
python -m benchmarks.quality groups [SESSIONS]      # each feature group left out, on simulated data
"""

import sys
import tempfile
from pathlib import Path

from aha.inputs import load_hotels, load_log
from benchmarks.reference import simulated
from ranker.arrays import Doubles
from training.evaluation.figures import Bootstrap, reciprocal, with_interval
from training.evaluation.folds import cross_validate
from training.evaluation.outcomes import Outcomes
from training.examples import examples_of
from training.settings import GROUPS, Recipe
from training.simulator import HOTELS_FILE, LOG_FILE
from training.train import build

MOMENTS = ("at_click", "before_browsing")
# Nine full runs would take an hour. These changes are the same in all nine.
LIGHTER = (
    *("forest_rows=600000", "lightgbm.rate=0.15", "xgboost.rate=0.15", "early_stopping=15"),
    *("network.embedding=8", "network.dense=64,32", "network.batch=8192", "network.rate=0.006", "threads=1"),
)


def scores(outcomes: Outcomes, ranker: str = "blend") -> list[Doubles]:
    return [reciprocal(outcomes[moment][ranker]) for moment in MOMENTS]


def row(name: str, own: list[Doubles], other: list[Doubles], bootstrap: Bootstrap) -> None:
    """Its MRR, and its paired difference from the other, at both moments."""
    cells = (
        f"{mine.mean():.4f} | "
        + ("" if own is other else with_interval(**bootstrap.estimate(mine - theirs), sign="+"))
        for mine, theirs in zip(own, other, strict=True)
    )
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def header(other: str) -> None:
    print(f"\n| | at the click | minus {other} | before browsing | minus {other} |\n|---|--:|--:|--:|--:|")


def folds(log_path: str, hotels_path: str = "") -> None:
    log, hotels = load_log([Path(log_path)]), load_hotels(Path(hotels_path) if hotels_path else None)
    clocks, sets = ("last-event", "request"), ("paper", "all")
    runs = {
        (clock, features): cross_validate(
            log, hotels, Recipe(changes=[f"clock={clock}", f"features={features}"]), 5
        )
        for clock in clocks
        for features in sets
    }
    first = next(iter(runs.values()))
    bootstrap, rule = Bootstrap(first["owner"]), scores(first, "last_touched")
    header("the rule")
    row("order as shown", scores(first, "as_shown"), rule, bootstrap)
    row("last touched first (the rule)", rule, rule, bootstrap)
    for (clock, features), outcomes in runs.items():
        row(f"`features={features}`, `clock={clock}`", scores(outcomes), rule, bootstrap)
    header("`features=paper`")
    for clock in clocks:
        row(
            f"`features=all`, `clock={clock}`",
            scores(runs[clock, "all"]),
            scores(runs[clock, "paper"]),
            bootstrap,
        )


def groups(sessions: str = "100000") -> None:
    data = simulated(int(sessions))
    log, hotels = load_log([data / LOG_FILE]), load_hotels(data / HOTELS_FILE)

    def validate(*changes: str) -> Outcomes:
        with tempfile.TemporaryDirectory() as folder:
            (draft := Path(folder, "bundle")).mkdir()
            recipe = Recipe(changes=[*LIGHTER, *changes])
            return build(log, examples_of(log).labelled(), hotels, recipe, draft).validation

    whole = validate()
    bootstrap, blend = Bootstrap(whole["owner"]), scores(whole)
    header("the blend")
    row("the blend", blend, blend, bootstrap)
    for ranker in ("network", "lightgbm", "xgboost", "last_touched", "as_shown"):
        row(ranker, scores(whole, ranker), blend, bootstrap)
    for group in GROUPS:
        row(f"the blend without `{group}`", scores(validate(f"without={group}")), blend, bootstrap)


if __name__ == "__main__":
    if sys.argv[1:2] not in (["folds"], ["groups"]):
        sys.exit(__doc__)
    (folds if sys.argv[1] == "folds" else groups)(*sys.argv[2:])
