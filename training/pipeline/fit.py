"""From a split of clicks to the files that score: tables, three models, the payoff and probes."""

import os
import shutil
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from ranker.bundle.folder import TABLES, save_arrays
from training.dataset.attention import Bias
from training.models.job import Job, Trained
from training.models.lightgbm import train_lightgbm
from training.models.network import train_network
from training.models.xgboost import train_xgboost
from training.pipeline.blending import fit_weights
from training.pipeline.payoff import train_payoff
from training.pipeline.prepare import Fitting, count, load_tables, write_features
from training.pipeline.probes import write_probes
from training.pipeline.side_by_side import side_by_side

TRAINERS = {"network": train_network, "lightgbm": train_lightgbm, "xgboost": train_xgboost}


class Fitted(NamedTuple):
    models: dict[str, Trained]
    weights: dict[str, float]  # of the blend
    bias: Bias  # that the models allowed for


def fit(fitting: Fitting, bundle: Path, weights: dict[str, float] | None = None) -> Fitted:
    """The bundle's files are copied from the checkpoints, so it is the same whichever of them ran just now.

    Without `weights`, those of the blend are fitted to the validation clicks.
    """
    checkpoints, steps = fitting.checkpoints, _Steps(fitting, bundle)
    tasks = [partial(checkpoints.run, name, partial(steps.train, name)) for name in TRAINERS]
    at_once = not all(map(checkpoints.is_done, TRAINERS)) and steps.has_room_for_all()
    results = side_by_side(tasks) if at_once else [task() for task in tasks]
    models = {name: Trained(**result) for name, result in zip(TRAINERS, results, strict=True)}
    for name in TRAINERS:
        shutil.copytree(checkpoints.folder / name, bundle, dirs_exist_ok=True)
    weights = weights or checkpoints.run("blend", steps.blend)
    checkpoints.discard("features")
    if (goal := fitting.settings.goal) in ("bookings", "value"):
        checkpoints.run("payoff", lambda folder: train_payoff(fitting, goal, bundle).save(folder))
        shutil.copytree(checkpoints.folder / "payoff", bundle, dirs_exist_ok=True)
    tables = load_tables(checkpoints.folder)
    save_arrays(bundle / TABLES, tables)
    write_probes(bundle, tables, models, weights, fitting.settings, fitting.schema)
    return Fitted(models, weights, steps.plan.bias)


class _Steps:
    """The work behind each checkpoint, which fills that checkpoint's folder."""

    def __init__(self, fitting: Fitting, bundle: Path) -> None:
        self._fitting, self._bundle = fitting, bundle
        self.plan = count(fitting)

    @cached_property
    def _job(self) -> Job:
        """Made on first use, since a run that resumes after the blend needs no features."""
        return write_features(self._fitting, self.plan)

    def has_room_for_all(self) -> bool:
        """Whether the trainers leave cores of this machine idle, and together need little memory."""
        return (
            self._job.threads == 1 < self._fitting.executor.step_cpus
            and not self._job.settings.threads
            and os.environ.get("OMP_THREAD_LIMIT") != "1"  # as on macOS: see training.models
            and self._job.is_small
        )

    def train(self, name: str, folder: Path) -> dict[str, object]:
        return asdict(self._fitting.executor.train(name, TRAINERS[name], replace(self._job, bundle=folder)))

    def blend(self, _folder: Path) -> dict[str, float]:
        return fit_weights(self._bundle, self._job.watched_shards())
