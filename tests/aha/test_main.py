import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.disks import small_disk
from tests.made_up import aha


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "aha", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in ran.stdout for name in ("train", "evaluate", "predict", "replay", "serve"))
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "torch", "pandas", "pyarrow", "lightgbm", "xgboost", "onnxruntime"}


def test_a_plain_install_names_the_extra_that_training_needs(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pandas", None)
    monkeypatch.delattr("aha.inputs", raising=False)
    for name in ("aha.inputs", "aha.frames"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    ran = aha("train", tmp_path / "log.csv")
    assert ran.failed
    assert "[train]" in ran.err


def test_the_version_is_the_distributions():
    assert aha("--version") == (False, f"aha {version('aha-ranker')}\n", "")


def test_windows_is_refused_in_one_line():
    script = "import sys, typer; sys.platform = 'win32'; sys.modules['fcntl'] = None; import aha.cli.main"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (1, 1)
    assert "WSL" in ran.stderr


@pytest.mark.parametrize("command", ["simulate --sessions 100 --out", "demo --no-serve --folder"])
def test_a_full_disk_is_named_with_the_fix(tmp_path, command):
    with small_disk(tmp_path / "small") as folder:
        ran = subprocess.run([sys.executable, "-m", "aha", *command.split(), folder], capture_output=True)
    assert ran.returncode == 1
    assert re.search(f"no room left to write to {folder}(/data)?. Free some space", ran.stderr.decode())


def test_so_is_a_full_standard_output():
    with Path("/dev/full").open("w") as full:
        ran = subprocess.run([sys.executable, "-m", "aha", "--version"], stdout=full, stderr=subprocess.PIPE)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (1, 1)
    assert b"output. Free some space" in ran.stderr
