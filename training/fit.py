"""From a split of clicks to the files that score: tables, three models and probes."""

import functools
import math
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ranker.arrays import Ints
from ranker.bundle import TABLES, load_arrays, save_arrays
from ranker.features import columns_of
from ranker.tables import Tables
from training.examples import Examples
from training.logs.log import Hotels
from training.machines import Machines, total
from training.models.job import Job, Trained
from training.models.lightgbm import train_lightgbm
from training.models.network import train_network
from training.models.xgboost import train_xgboost
from training.probes import probe_features, write_probes
from training.progress import stage
from training.settings import Settings
from training.shards import SHARD_LISTS, Shard, count_positions, sampling_reach, write_shard
from training.split import Split
from training.stages import Stages
from training.statistics import FOLDS, Statistics, folds_of
from training.vocabulary import build_vocabulary, count_ids

TRAINERS = {"network": train_network, "lightgbm": train_lightgbm, "xgboost": train_xgboost}
THREADS_PAY_FROM = 10_000  # clicks

Divide = Callable[[Examples], Split]  # splits one partition


def fit(
    machines: Machines, divide: Divide, hotels: Hotels, settings: Settings, bundle: Path, stages: Stages
) -> dict[str, Trained]:
    """The bundle's files are copied from the stages, so it is the same whichever of them ran just now."""
    # Once all three models are finished, nothing asks for the features.
    job = functools.cache(prepare(machines, divide, hotels, settings, stages))

    def train(name: str, folder: Path) -> dict[str, object]:
        return asdict(machines.train(name, TRAINERS[name], replace(job(), bundle=folder)))

    models = {name: Trained(**stages.run(name, functools.partial(train, name))) for name in TRAINERS}
    stages.discard("features")
    for name in TRAINERS:
        shutil.copytree(stages.folder / name, bundle, dirs_exist_ok=True)
    tables = _tables(stages.folder)
    save_arrays(bundle / TABLES, tables)
    write_probes(bundle, tables, models)
    return models


def prepare(
    machines: Machines, divide: Divide, hotels: Hotels, settings: Settings, stages: Stages
) -> Callable[[], Job]:
    """Count the statistics. What is returned writes the features."""
    counted = stages.run("statistics", lambda folder: _count(machines, divide, hotels, settings, folder))
    return lambda: _job(machines, divide, settings, stages, **counted)


def _count(
    machines: Machines, divide: Divide, hotels: Hotels, settings: Settings, folder: Path
) -> dict[str, float]:
    """Write the tables of all folds, and those that leave out each one."""

    def count(_: int, examples: Examples) -> Statistics:
        counted = divide(examples).counted
        return Statistics(vocabulary, counted, folds_of(counted, settings.seed))

    with stage("Statistics"):
        ids = total(machines.map("Counting ids", lambda _, own: count_ids(divide(own).counted)))
        vocabulary = build_vocabulary(ids, hotels, settings)
        statistics = total(machines.map("Counting clicks", count))
        for fold in (None, *range(FOLDS)):
            save_arrays(folder / _tables_name(fold), statistics.tables(fold))
        positions = total(machines.map("Counting rows", lambda _, own: count_positions(divide(own).training)))
    return {"clicks": int(positions[0, 0]), "reach": sampling_reach(positions, settings.forest_rows)}


def _tables_name(without_fold: int | None) -> str:
    return "all" if without_fold is None else f"without-{without_fold}"


def _tables(stages: Path, without_fold: int | None = None) -> Tables:
    return load_arrays(stages / "statistics" / _tables_name(without_fold), Tables)


def _job(
    machines: Machines, divide: Divide, settings: Settings, stages: Stages, clicks: int, reach: float
) -> Job:
    threads = settings.threads or (machines.cpus if clicks >= THREADS_PAY_FROM else 1)
    step_threads, folder = settings.threads or min(threads, machines.step_cpus), stages.folder / "features"

    def write(partition: int, examples: Examples) -> tuple[list[str], list[str]]:
        training, validation, _ = divide(examples)
        folds, others = folds_of(training, settings.seed), [_tables(stages.folder, i) for i in range(FOLDS)]
        one_fold, tables = np.zeros(len(validation), np.int64), [_tables(stages.folder)]
        shards = functools.partial(_write, folder, partition, settings, step_threads)
        return (
            shards("training", training, folds, others, reach),
            shards("validation", validation, one_fold, tables, np.inf),
        )

    written = stages.run("features", lambda _: list(machines.map("Features", write)))
    training, validation = ([Shard(folder / name) for own in written for name in own[i]] for i in (0, 1))
    tables = _tables(stages.folder)
    return Job(training, validation, tables, probe_features(tables, settings), settings, threads, folder)


def _write(
    folder: Path,
    partition: int,
    settings: Settings,
    threads: int,
    role: str,
    examples: Examples,
    folds: Ints,
    tables: Sequence[Tables],
    reach: float,
) -> list[str]:
    """Deal the lists at random into shards of equal size, and name those."""
    if not len(examples):
        return []
    order = np.random.default_rng(settings.seed).permutation(len(examples))
    hands = np.array_split(order, math.ceil(len(order) / SHARD_LISTS))
    columns = columns_of(feature.name for feature in settings.chosen_features())
    with stage(f"Features for {role}", len(hands)) as advance, ThreadPoolExecutor(threads) as pool:

        def write(index: int) -> str:
            hand, name = hands[index], f"{role}-{partition}-{index}"
            parts = [(examples.take(hand[folds[hand] == fold]), own) for fold, own in enumerate(tables)]
            rng = np.random.default_rng([settings.seed, index, partition])
            write_shard(folder / name, parts, columns, settings.clock, reach, rng)
            advance()
            return name

        return list(pool.map(write, range(len(hands))))
