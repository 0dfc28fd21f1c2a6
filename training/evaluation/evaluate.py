"""A bundle's figures on a log, and its submission for a test log."""

from pathlib import Path
from typing import Any

import numpy as np

from ranker.arrays import Ints, offsets
from ranker.bundle.bundle import Bundle
from ranker.bundle.folder import SESSIONS
from ranker.errors import AhaError
from training.dataset.attention import Weighting
from training.dataset.examples import Examples, examples_of
from training.evaluation.figures import summarise
from training.evaluation.outcomes import in_batches, orders, rank_clicks
from training.evaluation.submission import write_submission
from training.logs.log import Log


def labelled_examples(log: Log) -> Examples:
    if not len(examples := examples_of(log).labelled()):
        raise AhaError(
            "The log has no usable click: a `clickout item` row whose `reference` is one of its "
            "`impressions`. For a test log, use `aha predict`."
        )
    return examples


def evaluate(bundle: Bundle, log: Log) -> dict[str, Any]:
    examples = labelled_examples(log)
    overlap = np.isin(examples.lists.contexts["session"], np.load(bundle.folder / SESSIONS))
    return {
        **summarise(rank_clicks(bundle, examples), Weighting.of(bundle.manifest.settings)),
        "model": bundle.version,
        "overlap": int(overlap.sum()),
    }


def predict(bundle: Bundle, log: Log, submission: Path) -> int:
    """Rank the clickouts whose reference is hidden. Returns how many there were."""
    targets = examples_of(log).take(np.flatnonzero(log.clickouts["hidden"]))
    if not len(targets):
        raise AhaError(
            "The log has no target: a `clickout item` row with an empty `reference`. To score a log whose "
            "clicks are known, use `aha evaluate`."
        )

    def rank(batch: Examples) -> list[Ints]:
        lengths = batch.lists.lengths
        starts = offsets(lengths)[:-1]
        return np.split(orders(bundle.score(batch.lists).blend, lengths) - starts.repeat(lengths), starts[1:])

    ranked = (order for batch in in_batches("Scoring", bundle, targets, rank) for order in batch)
    write_submission(submission, log, targets.clickouts, ranked)
    return len(targets)
