import contextlib
import shlex
import signal
import subprocess
import sys

import pytest

from ranker.bundle.registry import current_version, versions
from tests.made_up import TINY, aha, random_rows, sets, write_csv
from tests.service import environment, wait_for
from training.pipeline.workspace import draft_in


@pytest.fixture
def path(tmp_path):
    rows = random_rows(60)
    return write_csv(tmp_path / "log.csv", [*rows, rows[-1] | {"reference": "elsewhere", "step": 99}])


def test_the_first_bundle_becomes_current_and_a_later_one_says_how(path, tmp_path):
    models = tmp_path / "my models"
    ran = aha("train", path, "--models", models, *sets(*TINY))
    (first,) = versions(models)
    assert not ran.failed
    assert current_version(models) == first
    assert "dropped 1: " in ran.err
    assert all(name in ran.out for name in ("network", "LightGBM", "XGBoost", "blend", "order as shown"))

    ran = aha("train", path, "--models", models, *sets(*TINY))
    (second,) = set(versions(models)) - {first}
    assert current_version(models) == first
    assert not aha(*shlex.split(ran.out.partition("To make it current: aha")[2])).failed
    assert current_version(models) == second


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "lightgbm.round=5"], "lightgbm.rounds"),
        (["--preset", "papers"], "papers"),
        (["--items", "absent.csv"], "absent.csv"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(path, tmp_path, arguments, cause):
    ran = aha("train", path, "--models", tmp_path / "models", *arguments)
    assert ran.failed
    assert cause in ran.err
    assert not (tmp_path / "models").exists()


@contextlib.contextmanager
def half_trained(path, models):
    """A run that has written one model, and will not finish the next."""
    endless = sets(*TINY, "lightgbm.rounds=100000000", "early_stopping=0")
    command = [sys.executable, "-m", "aha", "train", path, "--models", models, *endless]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: any(models.rglob("network.json")) or process.poll() is not None, "the network")
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


def test_a_terminated_run_leaves_only_its_finished_stages(path, tmp_path):
    with half_trained(path, tmp_path / "models") as process:
        process.send_signal(signal.SIGTERM)
        said = process.communicate(timeout=60)[1]
        assert "Traceback" not in said
        assert "The same command resumes" in said
        assert process.returncode != 0
    (work,) = (tmp_path / "models").iterdir()
    assert work.name.startswith(".")
    assert {path.name for path in work.iterdir()} == {"lock", "checkpoints"}


def test_a_killed_run_leaves_no_bundle_and_does_not_hinder_the_next(path, tmp_path):
    models = tmp_path / "models"
    with half_trained(path, models), draft_in(models):
        assert any(models.rglob("network.onnx"))  # a second run leaves a live one alone
    assert (versions(models), current_version(models)) == ([], None)
    assert any(models.glob(".*"))
    assert not aha("train", path, "--models", models, *sets(*TINY)).failed
    assert versions(models) == [current_version(models)]
