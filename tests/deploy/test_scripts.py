import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from aha.errors import TRAIN_EXTRA
from scripts.check_skips import unexcused
from tests.deploy.deployed import ROOT, output_of

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def executable(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def run(checkout, script, *arguments, **variables):
    command = [checkout / "scripts" / script, *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def installs(checkout):
    """Stands in for .venv, and gives what pip has been asked to install."""
    log = checkout / "calls"
    log.touch()
    executable(
        checkout / ".venv/bin/python", '[ "$1" = -c ] || { echo "$@" >>calls; exit "${PIP_STATUS:-0}"; }'
    )
    executable(checkout / ".venv/bin/pip", "")
    executable(checkout / ".venv/bin/aha", 'printf "<%s>" "$@"')
    return lambda: [line.split()[-1] for line in log.read_text().splitlines()]


def test_scripts_pass_shellcheck():
    scripts = [path for path in ROOT.glob("scripts/*") if path.is_file() and not path.suffix]
    assert output_of("shellcheck", ".ci/run", *scripts) == ""


def test_the_demo_gets_its_arguments(checkout, installs):
    assert run(checkout, "demo", "--folder", "a b").stdout == "<demo><--folder><a b>"
    assert installs() == [".[train]"]


def test_an_install_is_repeated_only_after_a_failure_or_a_change(checkout, installs):
    assert run(checkout, "install", "train", PIP_STATUS="1").returncode == 1
    for extras in (["train"], ["train"], ["train", "dev"], ["train"], ["dev"], []):
        assert run(checkout, "install", *extras).returncode == 0
    assert installs() == [".[train]", ".[train]", ".[train,dev]"]

    pins = (checkout / "constraints.txt").read_text()
    for text in ("numpy==2.3.0\n", pins):
        (checkout / "constraints.txt").write_text(text)
        run(checkout, "install", "train")
    assert len(installs()) == 5


@pytest.mark.parametrize(
    ("python", "advice"),
    [("exit 1", "Python 3.11 or later"), ('case "$2" in *venv*) exit 1; esac', "apt install python3-venv")],
)
def test_an_unfit_python_gets_advice_and_leaves_nothing(checkout, tmp_path, python, advice):
    done = run(checkout, "demo", PYTHON=executable(tmp_path / "python3", python))
    assert done.returncode == 1
    assert advice in done.stderr
    assert not (checkout / ".venv").exists()


def test_every_dependency_is_pinned_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    for group in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            if requirement.name != PROJECT["name"]:  # one extra may bring another
                assert pins[requirement.name] in requirement.specifier, requirement
    assert "+" not in "".join(pins.values())


def test_a_plain_install_knows_what_it_lacks():
    extra = {Requirement(line).name for line in PROJECT["optional-dependencies"]["train"]}
    assert extra - {"xgboost-cpu"} == TRAIN_EXTRA  # which is imported as xgboost


def test_only_an_absent_sample_excuses_a_skip(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "def test_runs(): pass\n"
        "def test_real(): pytest.skip('the real sample is absent')\n"
        "def test_redis(): pytest.skip('redis-server is missing')\n"
    )
    command = [sys.executable, "-m", "pytest", "--junitxml=report.xml"]
    subprocess.run(command, cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, check=True)
    (skip,) = unexcused(tmp_path / "report.xml", tmp_path / "absent")
    assert "test_redis" in skip
    assert len(unexcused(tmp_path / "report.xml", tmp_path)) == 2
