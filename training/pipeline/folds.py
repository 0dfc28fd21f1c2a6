"""Train and test within one log: every click is ranked by a bundle that never saw its user."""

import tempfile
from pathlib import Path

import numpy as np

from ranker.bundle.bundle import Bundle
from ranker.errors import AhaError
from training.dataset.examples import examples_of
from training.dataset.split import require_enough
from training.evaluation.outcomes import OUTCOME, Outcomes, rank_clicks
from training.logs.log import Hotels, Log
from training.pipeline.train import build
from training.progress import console
from training.settings import Recipe

SEED = 0  # the same folds for every recipe, so that two can be compared click by click


def cross_validate(log: Log, hotels: Hotels, recipe: Recipe, count: int) -> Outcomes:
    examples = examples_of(log).labelled()
    require_enough(examples)
    settings = recipe.settings(len(examples))
    on_cpu = settings.network.device == "cpu"  # CUDA is not demanded: torch may have it where ONNX has none
    folds = examples.folds(count, SEED)
    if (users := folds.max() + 1) < count:
        raise AhaError(f"{count} folds need as many users with a click, and the log has {users}. Use fewer.")
    outcomes = np.zeros(len(examples), OUTCOME)
    for fold in range(count):
        console.print(f"Fold {fold + 1} of {count}", style="bold")
        others, own = examples.take(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
        require_enough(others)
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "bundle")
            draft.mkdir()
            manifest = build(log, others, hotels, recipe, draft).manifest
            outcomes[own] = rank_clicks(
                Bundle(draft, manifest, "cpu" if on_cpu else "auto"), examples.take(own)
            )
    return outcomes
