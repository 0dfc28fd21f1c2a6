"""The tables of docs/quality.md.

python -m benchmarks.quality folds LOG [NAME=VALUE...]    # each model and rule, over five folds
python -m benchmarks.quality groups [SESSIONS]            # each feature group left out, on simulated data
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from aha.inputs import load_hotels, load_log
from benchmarks.reference import simulated
from ranker.arrays import Doubles
from ranker.bundle.blend import MODELS
from training.dataset.examples import examples_of
from training.dataset.vocabulary import NO_HOTELS
from training.evaluation.figures import TITLES, Bootstrap, reciprocal, with_interval
from training.evaluation.outcomes import MOMENTS, Outcomes
from training.pipeline.folds import cross_validate
from training.pipeline.train import build
from training.settings import GROUPS, Recipe
from training.simulator import HOTELS_FILE, LOG_FILE

# A full run for each group would take over an hour. These changes are the same in all.
LIGHTER = (
    *("forest_rows=600000", "lightgbm.rate=0.15", "xgboost.rate=0.15", "early_stopping=15"),
    *("network.embedding=8", "network.dense=64,32", "network.batch=8192", "network.rate=0.006", "threads=1"),
)


def scores(outcomes: Outcomes, ranker: str = "blend") -> list[Doubles]:
    return [reciprocal(outcomes[moment][ranker]) for moment in MOMENTS]


def row(name: str, ours: list[Doubles], other: list[Doubles], bootstrap: Bootstrap) -> None:
    """Its MRR, and its paired difference from the other, at both moments."""
    cells = (
        f"{mine.mean():.4f} | "
        + ("" if ours is other else with_interval(**bootstrap.estimate(mine - theirs), sign="+"))
        for mine, theirs in zip(ours, other, strict=True)
    )
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def header(other: str) -> None:
    print(f"\n| | at the click | minus {other} | before browsing | minus {other} |\n|---|--:|--:|--:|--:|")


def folds(log_path: str, *changes: str) -> None:
    """Unweighted, and with every click, as the challenge's measure is."""
    log = load_log([Path(log_path)])
    outcomes = cross_validate(log, NO_HOTELS, Recipe(changes=changes), 5)
    examples = examples_of(log).labelled()
    by_time = np.argsort(examples.lists.contexts["timestamp"], kind="stable")[::-1]
    last = by_time[np.unique(examples.owners[by_time], return_index=True)[1]]
    columns = [(outcomes, moment) for moment in MOMENTS] + [(outcomes[last], "at_click")]
    print(f"{len(outcomes):,} clicks by {len(last):,} users\n")
    print("| | at the click | before browsing | each user's last clickout |\n|---|--:|--:|--:|")
    for ranker, title in TITLES.items():
        cells = (f"{reciprocal(part[moment][ranker]).mean():.4f}" for part, moment in columns)
        print(f"| {title} |", " | ".join(cells), "|")
    for ranker in (*MODELS, "last_touched"):
        gains = (
            Bootstrap(part["owner"]).estimate(
                reciprocal(part[moment]["blend"]) - reciprocal(part[moment][ranker])
            )
            for part, moment in columns
        )
        print(
            f"| blend minus {TITLES[ranker]} |",
            " | ".join(with_interval(**gain, sign="+") for gain in gains),
            "|",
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
