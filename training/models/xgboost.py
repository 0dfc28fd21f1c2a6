"""Train XGBoost on the shards."""

import signal
import threading
from collections.abc import Callable, Sequence
from typing import Any

import xgboost as xgb

from ranker.bundle.folder import XGBOOST
from training.dataset.shards import Shard
from training.models.job import Job, Trained, numbered, sampled_choices
from training.progress import progress


class _Rows(xgb.DataIter):
    def __init__(self, shards: Sequence[Shard]) -> None:
        super().__init__(release_data=True)
        self._shards = shards
        self.reset()

    def reset(self) -> None:
        self._left = iter(self._shards)

    def next(self, input_data: Callable[..., None]) -> bool:
        if shard := next(self._left, None):
            _, choices = shard.sample()
            input_data(data=shard.sampled_matrix(), label=choices.labels)
        return shard is not None


def _matrix(shards: Sequence[Shard], **options: Any) -> xgb.QuantileDMatrix:
    """Interrupts wait, since XGBoost would swallow one in `_Rows` and train on the shards read so far."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {
        number: signal.signal(number, lambda received, _: caught.append(received)) for number in numbers
    }
    try:
        return xgb.QuantileDMatrix(_Rows(shards), **options)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


class _Progress(xgb.callback.TrainingCallback):
    def __init__(self, advance: Callable[[], None]) -> None:
        super().__init__()
        self._advance = advance

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self._advance()
        return False


def train_xgboost(job: Job) -> Trained:
    settings, shards, softmax = job.settings.xgboost, job.share(job.rank), job.settings.loss == "softmax"
    choices = sampled_choices(shards)
    parameters = {
        "objective": "binary:logistic",
        "grow_policy": "lossguide",
        "max_depth": 0,
        "max_leaves": settings.leaves,
        "learning_rate": settings.rate,
        "min_child_weight": settings.leaf_weight,
        "reg_lambda": settings.l2,
        "colsample_bynode": settings.feature_share,
        "subsample": settings.row_share,
        "max_bin": settings.bins,
        "monotone_constraints": tuple(job.directions),
        "seed": job.settings.seed,
        "nthread": job.threads,
    }
    if softmax:
        parameters |= {"objective": "reg:squarederror", "base_score": 0, "disable_default_eval_metric": True}
    losses: dict[str, Any] = {}
    with progress("XGBoost", settings.rounds) as advance:
        training = _matrix(shards, max_bin=settings.bins, nthread=job.threads)
        if not softmax:
            training.set_weight(choices.binary_weights())
        validation = []
        if job.validation:  # a plain matrix, which XGBoost scores eight times as fast as a quantised one
            rows, watched = job.watched()
            validation = [
                xgb.DMatrix(rows, watched.labels, weight=watched.binary_weights(), nthread=job.threads)
            ]
        booster = xgb.train(
            parameters,
            training,
            settings.rounds,
            evals=[(matrix, "validation") for matrix in validation],
            obj=(lambda margins, _: choices.gradients(margins)) if softmax else None,
            custom_metric=(lambda margins, _: ("softmax", watched.loss(margins))) if softmax else None,
            evals_result=losses,
            early_stopping_rounds=job.patience or None,
            verbose_eval=False,
            callbacks=[_Progress(advance)],
        )
    if job.patience:
        booster = booster[: booster.best_iteration + 1]
    if job.leads:
        booster.save_model(job.bundle / XGBOOST)
    gains: dict[str, Any] = booster.get_score(importance_type="total_gain")
    return Trained(
        booster.inplace_predict(job.probes.matrix, predict_type="margin").tolist(),
        booster.num_boosted_rounds(),
        numbered(losses["validation"].popitem()[1] if validation else []),
        [gains.get(f"f{column}", 0.0) for column in range(booster.num_features())],
    )
