import subprocess
import sys
from importlib.metadata import version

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
    for name in ("aha.inputs", "training.vocabulary"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    ran = aha("train", tmp_path / "log.csv")
    assert ran.failed
    assert "[train]" in ran.err


def test_the_version_is_the_distributions():
    assert aha("--version") == (False, f"aha {version('aha-ranker')}\n", "")
