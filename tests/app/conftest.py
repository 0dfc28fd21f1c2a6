import shutil

import httpx
import pytest

from ranker.bundle import registry
from tests.service import running_service


@pytest.fixture(scope="session")
def service(models, tmp_path_factory):
    """One worker on SQLite, with a journal and no keys. Patient, so a busy machine degrades nothing."""
    data = tmp_path_factory.mktemp("data")
    env = {"AHA_DATA_DIR": data, "AHA_READ_TIMEOUT_MS": 10_000, "AHA_WRITE_TIMEOUT_MS": 10_000}
    journal = tmp_path_factory.mktemp("journal")
    with running_service(models, env | {"AHA_JOURNAL": journal}) as running:
        running.data_dir, running.journal = data, journal
        yield running


@pytest.fixture
def client(service):
    with httpx.Client(base_url=service.url, timeout=60) as connected:
        yield connected


@pytest.fixture
def shelf(models, tmp_path):
    """A models folder of our own: `a` is current, `b` and `c` are good, and `broken` is truncated."""
    folder = tmp_path / "models"
    for version in ("a", "b", "c", "broken"):
        shutil.copytree(registry.current_bundle(models), folder / version)
    forest = folder / "broken" / "lightgbm.txt"
    forest.write_bytes(forest.read_bytes()[:100])
    registry.set_current(folder, "a")
    return folder
