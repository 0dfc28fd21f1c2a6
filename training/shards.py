"""Features on disk, in shards that the trainers stream: a large log's would not fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ranker.arrays import Array, Floats, Ints, offsets, spans
from ranker.events import MAX_HOTELS
from ranker.features import Clock, Features, compute
from ranker.tables import Tables
from training.examples import Examples

SHARD_LISTS = 10_000


def take_lists(features: Features, which: Ints) -> tuple[Features, Ints]:
    """Some of the lists, and the rows that they were."""
    edges = offsets(features.lengths)
    rows = spans(edges[which], edges[which + 1])
    taken = features.matrix[rows], features.lengths[which], features.history[which], features.known[rows]
    return Features(*taken), rows


@dataclass(frozen=True)
class Shard:
    folder: Path

    def _load(self, name: str) -> Array:
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="c"))

    def features(self) -> Features:
        return Features(*map(self._load, Features._fields))

    def labels(self) -> Floats:
        return self._load("labels")

    def weights(self) -> Floats:
        """Per list."""
        return self._load("list_weights")

    def sample(self) -> tuple[Ints, Floats]:
        """The rows that the forests train on, and their weights."""
        weights = self._load("weights")
        return np.flatnonzero(weights), weights[weights > 0]


def write_shard(
    folder: Path,
    parts: Sequence[tuple[Examples, Tables]],
    columns: Ints,
    clock: Clock,
    reach: float,
    rng: np.random.Generator,
) -> None:
    """Each part is computed with its own tables. For `reach`, see `sampling_reach`."""
    computed = [compute(examples.lists, tables, columns, clock) for examples, tables in parts]
    features = Features(*map(np.concatenate, zip(*computed, strict=True)))
    starts = offsets(features.lengths)[:-1]
    labels = np.zeros(len(features.matrix), np.float32)
    labels[starts + np.concatenate([examples.labels for examples, _ in parts])] = 1
    positions = np.arange(len(labels)) - np.repeat(starts, features.lengths)
    chances = np.where(labels, 1, _chances(reach, positions))
    list_weights = np.concatenate([examples.weights for examples, _ in parts])
    weights = list_weights.repeat(features.lengths) * (rng.random(len(labels)) < chances) / chances
    arrays = {"labels": labels, "weights": weights.astype(np.float32), "list_weights": list_weights}
    folder.mkdir(exist_ok=True)  # a step that died may be run again
    for name, array in {**features._asdict(), **arrays}.items():
        np.save(folder / f"{name}.npy", array)


def _chances(reach: float | Array, positions: Array) -> Array:
    return np.asarray(np.minimum(1, reach / np.sqrt(positions + 1)))


def count_positions(examples: Examples) -> Ints:
    """For each position, the lists that reach it, and the clicks on it."""
    reaching = np.bincount(examples.lists.lengths - 1, minlength=MAX_HOTELS)[::-1].cumsum()[::-1]
    return np.array([reaching, np.bincount(examples.labels, minlength=MAX_HOTELS)])


def sampling_reach(positions: Ints, most_rows: int) -> float:
    """How far to keep unclicked hotels so that about `most_rows` remain; infinite if all fit.

    One at position p is kept with chance `reach / sqrt(p + 1)`, because those near the top are the ones
    mistaken for the click. It then weighs one over that chance, so that the loss stays unbiased.
    """
    lists_reaching, clicks = positions
    if not most_rows or lists_reaching.sum() <= most_rows:
        return np.inf
    unclicked = lists_reaching - clicks
    reaches = np.geomspace(0.05, 32, 400)
    rows = clicks.sum() + _chances(reaches[:, None], np.arange(len(unclicked))) @ unclicked
    return float(np.interp(most_rows, rows, reaches))
