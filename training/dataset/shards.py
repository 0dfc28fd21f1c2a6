"""Features on disk, in shards that the trainers stream: a large log's would not fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ranker.arrays import Array, Floats, Ints, offsets, spans
from ranker.events import MAX_HOTELS, UNLISTED
from ranker.features import Features, compute
from ranker.tables import Tables
from training.dataset.attention import Bias, click_credits
from training.dataset.choices import Choices
from training.dataset.lessons import Lessons
from training.settings import Settings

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

    def choices(self) -> Choices:
        return Choices(*map(self._load, Choices._fields))

    def sample(self) -> tuple[Ints, Choices]:
        """The rows that the forests train on, and the choices among those."""
        return self.choices().sampled(self._load("chances"))

    def sampled_matrix(self) -> Floats:
        return self.features().matrix[self._load("chances") > 0]


def write_shard(
    folder: Path,
    parts: Sequence[tuple[Lessons, Tables]],
    columns: Ints,
    settings: Settings,
    bias: Bias,
    reach: float,
    rng: np.random.Generator,
) -> None:
    """Each part is computed with its own tables. For `reach`, see `sampling_reach`."""
    computed = [compute(lessons.lists, tables, columns, settings.clock) for lessons, tables in parts]
    features = Features(*map(np.concatenate, zip(*computed, strict=True)))
    choices = Choices.joined([_choices(lessons, bias, settings) for lessons, _ in parts if len(lessons)])
    places = np.concatenate([lessons.places[lessons.rows()] for lessons, _ in parts])
    chances = _chances(reach, np.maximum(places, 1)).astype(np.float32)
    kept = (choices.labels > 0) | ((choices.attention > 0) & (rng.random(len(chances)) < chances))
    folder.mkdir(exist_ok=True)  # a step that died may be run again
    for name, array in {**features._asdict(), **choices._asdict(), "chances": chances * kept}.items():
        np.save(folder / f"{name}.npy", array)


def _choices(lessons: Lessons, bias: Bias, settings: Settings) -> Choices:
    attention, lengths = bias.attention(lessons).astype(np.float32), lessons.lists.lengths
    attention[(offsets(lengths)[:-1] + lessons.left)[lessons.left != UNLISTED]] = 0
    labels, weights = np.zeros(len(attention), np.float32), lessons.weights
    labels[lessons.clicked_rows()] = 1
    if settings.loss == "binary":  # it has no term for attention, so a click that had little weighs more
        weights = weights * click_credits(attention[labels > 0], settings.weight_clip)
        attention = np.sign(attention)
    return Choices(lengths, weights, labels, attention)


def _chances(reach: float | Array, places: Array) -> Array:
    return np.asarray(np.minimum(1, reach / np.sqrt(places)))


def count_rows(lessons: Lessons) -> Ints:
    """For each place from 1, the rows that were shown there, and the clicked ones among them."""
    counts = np.zeros((2, MAX_HOTELS + 1), np.int64)
    for batch in lessons.batches(10 * SHARD_LISTS):
        for count, places in zip(counts, (batch.places[batch.rows()], batch.clicked_places()), strict=True):
            count += np.bincount(places, minlength=len(count))
    return counts[:, 1:]


def sampling_reach(counted: Ints, most_rows: int) -> float:
    """How far to keep unclicked hotels so that about `most_rows` remain; infinite if all fit.

    One at place p is kept with chance `reach / sqrt(p)`, because those near the top are the ones mistaken
    for the click. The losses make up for that chance.
    """
    shown, clicks = counted
    if not most_rows or shown.sum() <= most_rows:
        return np.inf
    reaches = np.geomspace(0.05, 32, 400)
    rows = clicks.sum() + _chances(reaches[:, None], np.arange(1, len(shown) + 1)) @ (shown - clicks)
    return float(np.interp(most_rows, rows, reaches))
