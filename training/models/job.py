"""What a trainer is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ranker.arrays import Array, Floats
from ranker.features import Features
from ranker.tables import Tables
from training.settings import Settings
from training.shards import Shard


@dataclass(frozen=True)
class Job:
    training: Sequence[Shard]
    validation: Sequence[Shard]  # empty in a refit
    tables: Tables
    settings: Settings
    threads: int
    bundle: Path

    @property
    def directions(self) -> list[int]:
        return [feature.direction * self.settings.monotone for feature in self.settings.chosen_features()]

    @property
    def patience(self) -> int:
        return self.settings.early_stopping if self.validation else 0


@dataclass(frozen=True)
class Trained:
    margins: Callable[[Features], Array]  # by the training library itself, for the probes
    steps: int  # trees kept, or the network's updates
    curve: list[tuple[int, float]]  # validation loss by step
    gains: list[float] = field(default_factory=list)  # per feature


def sampled(shard: Shard) -> tuple[Floats, Floats, Floats]:
    """A shard's rows, labels and weights for the forests."""
    rows, weights = shard.sample()
    return shard.features().matrix[rows], shard.labels()[rows], weights


def numbered(losses: Sequence[float] | Sequence[tuple[float, float]]) -> list[tuple[int, float]]:
    return list(enumerate(np.asarray(losses, float).tolist(), 1))
