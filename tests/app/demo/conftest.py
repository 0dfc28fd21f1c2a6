import shutil

import pytest

from tests.app.demo.running import run_demo, started_demo
from tests.once import made_once
from tests.service import wait_for


def train(folder):
    """By a second run, after the first was killed in training."""
    folder.rmdir()
    with started_demo(folder) as first:
        wait_for(lambda: any(folder.glob("models/.*/bundle")) or first.process.poll() is not None, "training")
        first.process.kill()
    assert any(folder.glob("models/.*/bundle")), "The first run did not reach training."
    second = run_demo("--folder", folder, "--no-serve")
    assert second.returncode == 0, second.stderr


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """Each test process has a copy, because a demo keeps its visitors' state there."""
    trained = made_once(tmp_path_factory, "the demo", train)
    return shutil.copytree(trained, tmp_path_factory.mktemp("demo") / "a folder")


@pytest.fixture(scope="session")
def demo_url(demo_folder):
    with started_demo(demo_folder) as demo:
        yield demo.url
