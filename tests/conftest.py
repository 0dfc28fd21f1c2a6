"""A small simulated log and a bundle trained on it, made once for the whole run."""

import os
from pathlib import Path

import pytest

from ranker.bundle.bundle import load_bundle
from ranker.bundle.registry import current_bundle
from training.logs import read_hotels, read_log
from training.pipeline.train import train
from training.settings import Recipe
from training.simulator import simulate

QUICK = ("lightgbm.rounds=120", "xgboost.rounds=120", "network.epochs=2", "refit=false")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_shell():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AHA_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, 1000, 0)
    return folder


@pytest.fixture(scope="session")
def log(simulated):
    return read_log([simulated / "train.csv"], keep_text=True)


@pytest.fixture(scope="session")
def hotels(simulated):
    return read_hotels(simulated / "item_metadata.csv")


@pytest.fixture(scope="session")
def models(tmp_path_factory, log, hotels):
    """Copy it before changing it."""
    folder = tmp_path_factory.mktemp("models")
    train(log, hotels, Recipe(changes=QUICK), folder)
    return folder


@pytest.fixture(scope="session")
def bundle(models):
    return load_bundle(current_bundle(models), "cpu")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("trivago's sample is not in ../shared/data")
    return folder
