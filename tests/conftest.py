"""A small simulated log and a bundle trained on it, made once for the whole run."""

import os
from functools import partial
from pathlib import Path

import hypothesis
import pytest

from ranker.bundle.bundle import load_bundle
from ranker.bundle.registry import current_bundle
from tests.once import made_once
from training.logs import read_hotels, read_log
from training.pipeline.train import train
from training.settings import Recipe
from training.simulator import simulate

QUICK = ("lightgbm.rounds=120", "xgboost.rounds=120", "network.epochs=2", "refit=false")
# These begin first, so that no process is left with one of them when the others have finished.
LONGEST = ("test_cluster.py", "test_funnels.py", "test_resume.py", "test_integrating.py", "test_docs.py")

hypothesis.settings.register_profile(
    "busy machine", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("busy machine")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (*LONGEST, item.path.name).index(item.path.name))


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_shell():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AHA_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    return made_once(tmp_path_factory, "simulated", lambda folder: simulate(folder, 1000, 0))


@pytest.fixture(scope="session")
def log(simulated):
    return read_log([simulated / "train.csv"], keep_text=True)


@pytest.fixture(scope="session")
def hotels(simulated):
    return read_hotels(simulated / "item_metadata.csv")


@pytest.fixture(scope="session")
def models(tmp_path_factory, log, hotels):
    """Copy it before changing it."""
    return made_once(tmp_path_factory, "models", partial(train, log, hotels, Recipe(changes=QUICK)))


@pytest.fixture(scope="session")
def bundle(models):
    return load_bundle(current_bundle(models), "cpu")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("trivago's sample is not in ../shared/data")
    return folder
