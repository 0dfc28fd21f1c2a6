"""From a split of clicks to what the trainers read: tables of statistics, and shards of features."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranker.arrays import Ints
from ranker.bundle.folder import load_arrays, save_arrays
from ranker.schema import Schema
from ranker.tables import Tables
from training.dataset.attention import Bias, Weighting, count_places, plain_share
from training.dataset.counts import total
from training.dataset.examples import Examples
from training.dataset.lateness import AT_ONCE, Lateness
from training.dataset.lessons import Lessons, lessons_of
from training.dataset.newcomers import share_to_add, with_newcomers
from training.dataset.shards import SHARD_LISTS, Shard, count_rows, sampling_reach, write_shard
from training.dataset.split import Split
from training.dataset.statistics import FOLDS, Statistics, folds_of
from training.dataset.vocabulary import (
    build_vocabulary,
    category_columns,
    count_categories,
    count_ids,
    with_categories,
)
from training.logs.log import Hotels
from training.models.job import Job
from training.pipeline.checkpoints import Checkpoints
from training.pipeline.executor import Executor
from training.pipeline.probes import probe_features
from training.progress import progress
from training.settings import Settings

THREADS_PAY_FROM = 10_000  # clicks

Divide = Callable[[Examples], Split]  # splits one partition


class Plan(NamedTuple):
    """What counting found out, which the features depend on."""

    clicks: int
    reach: float  # see `sampling_reach`
    bias: Bias


@dataclass(frozen=True)
class Fitting:
    """What one fit works from. A run has one to validate, and may have another on every click."""

    executor: Executor
    divide: Divide
    hotels: Hotels
    schema: Schema
    settings: Settings
    checkpoints: Checkpoints
    lateness: Lateness = AT_ONCE


def count(fitting: Fitting) -> Plan:
    """Write the tables of all folds, and those that leave out each one."""
    clicks, reach, bias = fitting.checkpoints.run("statistics", partial(_count, fitting))
    return Plan(clicks, reach, Bias(*bias))


def _count(fitting: Fitting, folder: Path) -> Plan:
    # Steps are sent to other machines with what they name, so they must not name `fitting`.
    executor, divide, settings = fitting.executor, fitting.divide, fitting.settings

    def places_of(_: int, examples: Examples) -> Ints:
        found = divide(examples).counted.before_browsing()
        return count_places(found.clicked_places(), found.last_places())

    def statistics_of(_: int, examples: Examples) -> Statistics:
        counted = divide(examples).counted
        return Statistics(vocabulary, counted, folds_of(counted, settings.seed), bias)

    def rows_of(_: int, examples: Examples) -> Ints:
        return count_rows(lessons_of(divide(examples).training, settings))

    with progress("Statistics"):
        places = total(executor.map("Counting places", places_of))
        allowed = Weighting.of(settings.model_dump()).within(places).position_bias
        bias = Bias(allowed, allowed if settings.plain_bias else 0, settings.weight_clip)
        vocabulary = _vocabulary(fitting)
        statistics = total(executor.map("Counting clicks", statistics_of))
        save_arrays(folder / _tables_name(None), tables := statistics.tables())
        new_share = share_to_add(tables.hotel_tallies, settings.newcomers)
        for fold in range(FOLDS):
            others = with_newcomers(statistics.tables(fold), fold, new_share, settings.seed)
            save_arrays(folder / _tables_name(fold), others)
        reach = sampling_reach(total(executor.map("Counting rows", rows_of)), settings.forest_rows)
    share = plain_share(tables.hotel_tallies)
    return Plan(int(places[0].sum()), reach, bias._replace(plain=round(bias.plain * share, 3)))


def _vocabulary(fitting: Fitting) -> Tables:
    executor, divide = fitting.executor, fitting.divide
    ids = total(executor.map("Counting ids", lambda _, examples: count_ids(divide(examples).counted)))
    tables = build_vocabulary(ids, fitting.hotels, fitting.settings, fitting.schema)
    if not category_columns(tables):
        return tables
    counted = executor.map(
        "Counting categories", lambda _, examples: count_categories(divide(examples).counted, tables)
    )
    return with_categories(tables, counted, fitting.settings.rare)


def _tables_name(without_fold: int | None) -> str:
    return "all" if without_fold is None else f"without-{without_fold}"


def load_tables(checkpoints: Path, without_fold: int | None = None) -> Tables:
    return load_arrays(checkpoints / "statistics" / _tables_name(without_fold), Tables)


def write_features(fitting: Fitting, plan: Plan) -> Job:
    executor, divide, settings, checkpoints = (
        fitting.executor,
        fitting.divide,
        fitting.settings,
        fitting.checkpoints,
    )
    features = settings.chosen_features(fitting.schema)
    columns = settings.chosen_columns(fitting.schema)
    threads = settings.threads or (executor.cpus if plan.clicks >= THREADS_PAY_FROM else 1)
    step_threads, folder = (
        settings.threads or min(threads, executor.step_cpus),
        checkpoints.folder / "features",
    )

    def write(partition: int, examples: Examples) -> dict[str, list[str]]:
        writer, parts = (
            _Writer(folder, partition, columns, settings, plan.bias, step_threads),
            divide(examples),
        )
        training = lessons_of(parts.training, settings)
        validation = lessons_of(parts.validation, settings, with_looks=False)
        folds = folds_of(training, settings.seed)
        others = [load_tables(checkpoints.folder, fold) for fold in range(FOLDS)]
        one_fold, tables = np.zeros(len(validation), np.int64), [load_tables(checkpoints.folder)]
        return {
            "training": writer.write("training", training, folds, others, plan.reach),
            "validation": writer.write("validation", validation, one_fold, tables, np.inf),
        }

    written = checkpoints.run("features", lambda _: list(executor.map("Features", write)))
    training, validation = (
        [Shard(folder / name) for names in written for name in names[role]]
        for role in ("training", "validation")
    )
    tables = load_tables(checkpoints.folder)
    return Job(
        training,
        validation,
        tables,
        probe_features(tables, columns, settings.clock),
        features,
        settings,
        threads,
        folder,
    )


@dataclass(frozen=True)
class _Writer:
    """Writes one partition's shards."""

    folder: Path
    partition: int
    columns: Ints
    settings: Settings
    bias: Bias
    threads: int

    def write(
        self, role: str, lessons: Lessons, folds: Ints, tables: Sequence[Tables], reach: float
    ) -> list[str]:
        """Deal the lists at random into shards of equal size, and name those. Each fold has its tables."""
        if not len(lessons):
            return []
        order = np.random.default_rng(self.settings.seed).permutation(len(lessons))
        dealt = np.array_split(order, math.ceil(len(order) / SHARD_LISTS))
        with (
            progress(f"Features for {role}", len(dealt)) as advance,
            ThreadPoolExecutor(self.threads) as pool,
        ):

            def write_one(index: int) -> str:
                lists, name = dealt[index], f"{role}-{self.partition}-{index}"
                parts = [
                    (lessons.take(lists[folds[lists] == fold]), tables[fold]) for fold in range(len(tables))
                ]
                rng = np.random.default_rng([self.settings.seed, index, self.partition])
                write_shard(self.folder / name, parts, self.columns, self.settings, self.bias, reach, rng)
                advance()
                return name

            return list(pool.map(write_one, range(len(dealt))))
