"""Train LightGBM on the shards."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import lightgbm as lgb
import numpy as np

from ranker.arrays import Array, Floats
from ranker.bundle import LIGHTGBM
from training.models.job import Job, Trained, numbered, sampled
from training.progress import stage
from training.shards import Shard

FEWEST_ROWS = 50  # that a tree draws


class _Rows(lgb.Sequence):
    """LightGBM reads the shards in order, so only one is in memory at a time."""

    batch_size = 65_536

    def __init__(self, shard: Shard, load: Callable[[Shard], Floats]) -> None:
        self._shard, self._load, self._length = shard, load, len(shard.sample()[0])

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int | slice | list[int]) -> Array:
        rows = self._load(self._shard)[index]
        return rows if isinstance(index, slice) else rows.astype(np.float64)  # it bins from doubles


def _dataset(shards: Sequence[Shard], **options: Any) -> lgb.Dataset:
    load = lru_cache(maxsize=1)(lambda shard: sampled(shard)[0])
    return lgb.Dataset(
        [_Rows(shard, load) for shard in shards],
        label=np.concatenate([shard.labels()[shard.sample()[0]] for shard in shards]),
        weight=np.concatenate([shard.sample()[1] for shard in shards]),
        **options,
    )


def train_lightgbm(job: Job) -> Trained:
    own = job.settings.lightgbm
    parameters = {
        "objective": "binary",
        "num_leaves": own.leaves,
        "learning_rate": own.rate,
        "min_sum_hessian_in_leaf": own.leaf_weight,
        "lambda_l2": own.l2,
        "feature_fraction": own.feature_share,
        "bagging_freq": 1,
        "max_bin": own.bins,
        "monotone_constraints": job.directions if job.settings.monotone else [],
        "feature_pre_filter": False,
        "seed": job.settings.seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": job.threads,
        "verbose": -1,
    }
    if job.peers > 1:
        parameters |= {"tree_learner": "data", "pre_partition": True, "num_machines": job.peers}
    names = [feature.name for feature in job.settings.chosen_features()]
    training = _dataset(job.share(job.rank), feature_name=names, params=parameters)
    # LightGBM fails on a tree that draws no row.
    parameters["bagging_fraction"] = min(
        1, max(own.row_share, FEWEST_ROWS / np.size(np.asarray(training.label)))
    )
    validation = []
    if job.validation:  # not streamed: then weights that are all 1 become 0 where training has others
        rows, labels, weights = job.watched()
        validation = [lgb.Dataset(rows, labels, training, weights, params=parameters)]
    losses: dict[str, Any] = {}
    with stage("LightGBM", own.rounds) as advance:
        callbacks: list[Any] = [lambda _: advance(), lgb.record_evaluation(losses)]
        if job.patience:
            callbacks.append(lgb.early_stopping(job.patience, verbose=False))
        # What `train` returns is already cut to the best iteration.
        booster = lgb.train(parameters, training, own.rounds, validation, callbacks=callbacks)
    if job.leads:
        booster.save_model(job.bundle / LIGHTGBM)
    return Trained(
        np.asarray(booster.predict(job.probes.matrix, raw_score=True, num_threads=1)).tolist(),
        booster.num_trees(),
        numbered(losses["valid_0"]["binary_logloss"] if validation else []),
        booster.feature_importance("gain").tolist(),
    )
