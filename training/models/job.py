"""What a trainer is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ranker.arrays import Floats
from ranker.features import Feature, Features
from ranker.tables import Tables
from training.dataset.choices import Choices
from training.dataset.shards import Shard
from training.settings import Settings

WATCHED_LISTS = 25_000  # more would cost time in every round, and hardly move the best one
SMALL_BYTES = 256 * 2**20  # some 500,000 rows of the built-in features


@dataclass(frozen=True)
class Job:
    training: Sequence[Shard]
    validation: Sequence[Shard]  # empty in a refit
    tables: Tables
    probes: Features
    features: Sequence[Feature]
    settings: Settings
    threads: int
    bundle: Path
    # Trainers that work together each get the whole job, and their rank. The caller has joined them.
    rank: int = 0
    peers: int = 1

    def share(self, rank: int) -> Sequence[Shard]:
        """The shards that one peer trains on. All of them validate on the same."""
        return self.training[rank :: self.peers]

    @property
    def leads(self) -> bool:
        """All peers end with the same model, and the first writes it."""
        return self.rank == 0

    @property
    def is_small(self) -> bool:
        """Whether a few copies of the features hardly matter to memory."""
        return sum(shard.features().matrix.nbytes for shard in self.training) <= SMALL_BYTES

    @property
    def directions(self) -> list[int]:
        return [feature.direction * self.settings.monotone for feature in self.features]

    def watched_shards(self) -> Sequence[Shard]:
        lists = np.cumsum([len(shard.choices().lengths) for shard in self.validation])
        return self.validation[: int(np.searchsorted(lists, WATCHED_LISTS)) + 1]

    def watched(self) -> tuple[Floats, Choices]:
        """The validation rows that the forests score after every round."""
        shards = self.watched_shards()
        return np.concatenate([shard.sampled_matrix() for shard in shards]), sampled_choices(shards)

    @property
    def patience(self) -> int:
        return self.settings.early_stopping if self.validation else 0


@dataclass(frozen=True)
class Trained:
    margins: list[float]  # of the probes, by the training library itself
    steps: int  # trees kept, or the network's updates
    curve: list[tuple[int, float]]  # validation loss by step
    gains: list[float] = field(default_factory=list)  # per feature


Trainer = Callable[[Job], Trained]


def sampled_choices(shards: Sequence[Shard]) -> Choices:
    return Choices.joined([shard.sample()[1] for shard in shards])


def numbered(losses: Sequence[float] | Sequence[tuple[float, float]]) -> list[tuple[int, float]]:
    return list(enumerate(np.asarray(losses, float).tolist(), 1))
