"""Train and test within one log: every click is ranked by a bundle that never saw its user."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from ranker.bundle.bundle import Bundle
from ranker.errors import AhaError
from training.dataset.examples import examples_of
from training.dataset.goal import choose_goal
from training.dataset.lateness import lateness_of
from training.dataset.split import Census, require_enough
from training.evaluation.outcomes import OUTCOME, Outcomes, rank_clicks
from training.logs.log import Hotels, Log
from training.pipeline.train import build
from training.progress import console
from training.settings import Recipe

SEED = 0  # the same folds for every recipe, so that two can be compared click by click


def cross_validate(log: Log, hotels: Hotels, recipe: Recipe, count: int) -> Outcomes:
    examples = examples_of(log).labelled()
    (census := Census.of(examples)).require_enough()
    settings, lateness = recipe.settings(len(examples)), lateness_of(examples)
    # The whole log's goal, which a fold that lacks a part of the bookings might not choose.
    recipe = replace(recipe, changes=(*recipe.changes, f"goal={choose_goal(settings, census)}"))
    on_cpu = settings.network.device == "cpu"  # CUDA is not demanded: torch may have it where ONNX has none
    folds = examples.folds(count, SEED)
    if (users := folds.max() + 1) < count:
        raise AhaError(f"{count} folds need as many users with a click, and the log has {users}. Use fewer.")
    outcomes = np.zeros(len(examples), OUTCOME)
    for fold in range(count):
        console.print(f"Fold {fold + 1} of {count}", style="bold")
        others, judged = examples.take(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
        require_enough(others)
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "bundle")
            draft.mkdir()
            manifest = build(log, others, hotels, recipe, draft).manifest
            bundle = Bundle(draft, manifest, "cpu" if on_cpu else "auto")
            outcomes[judged] = rank_clicks(bundle, examples.take(judged), lateness)
    return outcomes
