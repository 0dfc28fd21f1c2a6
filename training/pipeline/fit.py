"""From a split of clicks to the files that score: tables, three models and probes."""

import functools
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from ranker.bundle.folder import TABLES, save_arrays
from training.dataset.attention import Bias
from training.logs.log import Hotels
from training.models.job import Trained
from training.models.lightgbm import train_lightgbm
from training.models.network import train_network
from training.models.xgboost import train_xgboost
from training.pipeline.blending import fit_weights
from training.pipeline.checkpoints import Checkpoints
from training.pipeline.executor import Executor
from training.pipeline.prepare import Divide, count, load_tables, write_features
from training.pipeline.probes import write_probes
from training.settings import Settings

TRAINERS = {"network": train_network, "lightgbm": train_lightgbm, "xgboost": train_xgboost}


class Fitted(NamedTuple):
    models: dict[str, Trained]
    weights: dict[str, float]  # of the blend
    bias: Bias  # that the models allowed for


def fit(
    executor: Executor,
    divide: Divide,
    hotels: Hotels,
    settings: Settings,
    bundle: Path,
    checkpoints: Checkpoints,
    weights: dict[str, float] | None = None,
) -> Fitted:
    """The bundle's files are copied from the stages, so it is the same whichever of them ran just now.

    Without `weights`, those of the blend are fitted to the validation clicks.
    """
    plan = count(executor, divide, hotels, settings, checkpoints)
    # Once the blend is finished, nothing asks for the features.
    job = functools.cache(lambda: write_features(executor, divide, settings, checkpoints, plan))

    def train(name: str, folder: Path) -> dict[str, object]:
        return asdict(executor.train(name, TRAINERS[name], replace(job(), bundle=folder)))

    models = {name: Trained(**checkpoints.run(name, functools.partial(train, name))) for name in TRAINERS}
    for name in TRAINERS:
        shutil.copytree(checkpoints.folder / name, bundle, dirs_exist_ok=True)
    weights = weights or checkpoints.run("blend", lambda _: fit_weights(bundle, job().watched_shards()))
    checkpoints.discard("features")
    tables = load_tables(checkpoints.folder)
    save_arrays(bundle / TABLES, tables)
    write_probes(bundle, tables, models, settings.loss, weights)
    return Fitted(models, weights, plan.bias)
