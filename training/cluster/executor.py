"""A Ray cluster as the machines that training runs on: steps are tasks, and trainers run under Ray Train."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray.train
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.train.v2.xgboost.xgboost_trainer import XGBoostTrainer

from ranker.errors import AhaError
from training.cluster.partitions import load_partition
from training.cluster.tasks import RETRIES, sealed, spread
from training.cluster.worker import train_share
from training.models.job import Job, Trained, Trainer
from training.models.network import train_network
from training.models.xgboost import train_xgboost
from training.pipeline.executor import Result, Step
from training.progress import progress

PATIENCE = 10  # attempts, of a minute each, to place the workers when a node is missing


class _Trainer(DataParallelTrainer):
    def _register_sigint_handler(self, controller: Any) -> None:
        """Ray Train's own would turn Ctrl-C into a successful exit."""


class _XGBoostTrainer(_Trainer, XGBoostTrainer):
    """Its workers are joined by XGBoost's own tracker."""


class RayExecutor:
    step_cpus = 1

    def __init__(self, partitions: Sequence[Path], workers: int, cpus: int, gpus: bool) -> None:
        self._partitions, self._workers, self.cpus, self._gpus = partitions, workers, cpus, gpus

    def map(self, title: str, step: Step[Result]) -> Iterator[Result]:
        folders = self._partitions
        return spread(title, lambda i: step(i, load_partition(folders[i])), range(len(folders)))

    def train(self, title: str, trainer: Trainer, job: Job) -> Trained:
        job = replace(job, peers=min(self._workers, len(job.training)))
        tracked = trainer is train_xgboost and job.peers > 1
        with (
            progress(f"Training {title} on {job.peers} of {self._workers} workers"),
            tempfile.TemporaryDirectory(dir=job.bundle.parent, ignore_cleanup_errors=True) as notes,
        ):
            run = (_XGBoostTrainer if tracked else _Trainer)(
                train_share,
                train_loop_config={"work": sealed((trainer, job)), "join": job.peers > 1 and not tracked},
                scaling_config=ScalingConfig(
                    num_workers=job.peers,
                    resources_per_worker={"CPU": self.cpus},
                    use_gpu=self._gpus and trainer is train_network,
                    placement_strategy="SPREAD",
                ),
                run_config=RunConfig(  # type: ignore[arg-type]
                    name=title,
                    storage_path=notes,
                    failure_config=FailureConfig(max_failures=RETRIES, controller_failure_limit=PATIENCE),
                ),
            )
            try:
                result: Any = run.fit()
            except ray.train.TrainingFailedError as error:
                raise AhaError(f"Training {title} failed on the Ray cluster: {error}") from None
        trained: Trained = result.return_value
        return trained
