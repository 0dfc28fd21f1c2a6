"""From a split of clicks to the files that score: tables, three models and probes."""

import math
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ranker.arrays import Ints
from ranker.bundle import TABLES, save_arrays
from ranker.cpus import cpu_count
from ranker.features import columns_of
from ranker.tables import Tables
from training.examples import Examples
from training.logs.log import Hotels
from training.models.job import Job, Trained
from training.models.lightgbm import train_lightgbm
from training.models.network import train_network
from training.models.xgboost import train_xgboost
from training.probes import write_probes
from training.progress import stage
from training.settings import Settings
from training.shards import SHARD_LISTS, Shard, sampling_reach, write_shard
from training.split import Split
from training.statistics import FOLDS, Statistics
from training.vocabulary import build_vocabulary

TRAINERS = {"network": train_network, "lightgbm": train_lightgbm, "xgboost": train_xgboost}
THREADS_PAY_FROM = 10_000  # clicks


def fit(split: Split, hotels: Hotels, settings: Settings, bundle: Path) -> dict[str, Trained]:
    """The shards go beside `bundle`, and are removed afterwards."""
    with tempfile.TemporaryDirectory(dir=bundle.parent) as shards:
        job = prepare(split, hotels, settings, bundle, Path(shards))
        models = {name: trainer(job) for name, trainer in TRAINERS.items()}
    save_arrays(bundle / TABLES, job.tables)
    write_probes(bundle, job.tables, settings, models)
    return models


def prepare(split: Split, hotels: Hotels, settings: Settings, bundle: Path, shards: Path) -> Job:
    """Count the statistics and write the feature shards."""
    threads = settings.threads or (cpu_count() if len(split.training) >= THREADS_PAY_FROM else 1)
    with stage("Statistics"):
        folds = split.training.folds(FOLDS, settings.seed)
        counted = folds[np.isin(split.training.clickouts, split.counted.clickouts)]
        statistics = Statistics(build_vocabulary(split.counted, hotels, settings), split.counted, counted)
        tables, others = statistics.tables(), [statistics.tables(fold) for fold in range(FOLDS)]
    reach = sampling_reach(split.training, settings.forest_rows)
    training = _write(shards / "training", split.training, folds, others, settings, reach, threads)
    one_fold = np.zeros(len(split.validation), np.int64)
    validation = _write(
        shards / "validation", split.validation, one_fold, [tables], settings, np.inf, threads
    )
    return Job(training, validation, tables, settings, threads, bundle)


def _write(
    folder: Path,
    examples: Examples,
    folds: Ints,
    tables: Sequence[Tables],
    settings: Settings,
    reach: float,
    threads: int,
) -> list[Shard]:
    """Deal the lists at random into shards of equal size."""
    if not len(examples):
        return []
    order = np.random.default_rng(settings.seed).permutation(len(examples))
    hands = np.array_split(order, math.ceil(len(order) / SHARD_LISTS))
    columns = columns_of(feature.name for feature in settings.chosen_features())
    with stage(f"Features for {folder.name}", len(hands)) as advance, ThreadPoolExecutor(threads) as pool:

        def write(index: int) -> Shard:
            hand = hands[index]
            parts = [(examples.take(hand[folds[hand] == fold]), own) for fold, own in enumerate(tables)]
            rng = np.random.default_rng([settings.seed, index])
            shard = write_shard(folder / str(index), parts, columns, settings.clock, reach, rng)
            advance()
            return shard

        return list(pool.map(write, range(len(hands))))
