"""Train LightGBM on the shards."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import lightgbm as lgb
import numpy as np

from ranker.arrays import Array, Floats
from ranker.bundle.folder import LIGHTGBM
from training.dataset.shards import Shard
from training.models.job import Job, Trained, numbered, sampled_choices
from training.progress import progress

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


def train_lightgbm(job: Job) -> Trained:
    settings, shards, softmax = job.settings.lightgbm, job.share(job.rank), job.settings.loss == "softmax"
    choices = sampled_choices(shards)
    parameters: dict[str, Any] = {
        "objective": "binary",
        "extra_trees": settings.random_cuts,
        "num_leaves": settings.leaves,
        "learning_rate": settings.rate,
        "min_sum_hessian_in_leaf": settings.leaf_weight,
        "lambda_l2": settings.l2,
        "feature_fraction": settings.feature_share,
        # LightGBM fails on a tree that draws no row.
        "bagging_fraction": min(1, max(settings.row_share, FEWEST_ROWS / len(choices.labels))),
        "bagging_freq": 1,
        "max_bin": settings.bins,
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
    # A site's names may hold characters that LightGBM refuses.
    names = [f"site_{feature.column}" if feature.source else feature.name for feature in job.features]
    load = lru_cache(maxsize=1)(Shard.sampled_matrix)
    rows = [_Rows(shard, load) for shard in shards]
    training = lgb.Dataset(
        rows, choices.labels, weight=choices.binary_weights(), feature_name=names, params=parameters
    )
    validation, metric = [], None
    if job.validation:  # not streamed: then weights that are all 1 become 0 where training has others
        matrix, watched = job.watched()
        validation = [
            lgb.Dataset(matrix, watched.labels, training, watched.binary_weights(), params=parameters)
        ]
    if softmax:
        parameters = parameters | {
            "objective": lambda margins, _: choices.gradients(margins),
            "metric": "None",
        }

        def metric(margins: Array, _: lgb.Dataset) -> tuple[str, float, bool]:
            return "softmax", watched.loss(margins), False

    losses: dict[str, Any] = {}
    with progress("LightGBM", settings.rounds) as advance:
        callbacks: list[Any] = [lambda _: advance(), lgb.record_evaluation(losses)]
        if job.patience:
            callbacks.append(lgb.early_stopping(job.patience, verbose=False))
        # What `train` returns is already cut to the best iteration.
        booster = lgb.train(
            parameters, training, settings.rounds, validation, feval=metric, callbacks=callbacks
        )
    if job.leads:
        booster.save_model(job.bundle / LIGHTGBM)
    return Trained(
        np.asarray(booster.predict(job.probes.matrix, raw_score=True, num_threads=1)).tolist(),
        booster.num_trees(),
        numbered(losses["valid_0"].popitem()[1] if validation else []),
        booster.feature_importance("gain").tolist(),
    )
