"""Each run is a new process, on a copy of the package that the test may edit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ranker

CALLEE = "from ranker.jit import inner\n\n@inner\ndef callee():\n    return 1\n"
CALLER = """
from ranker.ids import NONE
from ranker.jit import compiled
from ranker.extra.callee import callee

@compiled
def caller():
    return callee() + NONE
"""
SCRIPT = "from ranker.extra.caller import caller; print(caller(), len(caller.stats.cache_hits))"
# Unlike a folder's permissions, this binds root too.
NO_WRITING = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)); "


@pytest.fixture
def root(tmp_path):
    shutil.copytree(Path(ranker.__file__).parent, tmp_path / "ranker", ignore=lambda *_: ["__pycache__"])
    (tmp_path / "ranker/extra").mkdir()
    (tmp_path / "ranker/extra/callee.py").write_text(CALLEE)
    (tmp_path / "ranker/extra/caller.py").write_text(CALLER)
    return tmp_path


def run(root, cache="cache", first=""):
    """The function's value, and whether its code came from the cache."""
    variables = os.environ | {"NUMBA_CACHE_DIR": str(root / cache)}
    command = [sys.executable, "-Bc", first + SCRIPT]
    done = subprocess.run(command, cwd=root, env=variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-500:]
    value, hits = map(int, done.stdout.split())
    return value, bool(hits)


@pytest.mark.parametrize(
    ("name", "old", "new"), [("extra/callee.py", "return 1", "return 2"), ("ids.py", "NONE = 0", "NONE = 1")]
)
def test_the_cache_is_not_stale_after_a_callee_or_a_constant_changes(root, name, old, new):
    assert run(root) == (1, False)
    path = root / "ranker" / name
    path.write_text(path.read_text().replace(old, new))
    assert run(root) == (2, False)


def test_the_cache_follows_compiled_code_in_other_folders_too(root):
    assert run(root) == (1, False)
    with (root / "ranker/catalogue/changes.py").open("a") as file:
        file.write("CHANGED = True\n")
    assert run(root) == (1, False)


def test_where_nothing_can_be_written_it_compiles_or_reads_what_is_there(root):
    assert run(root, first=NO_WRITING) == (1, False)
    assert run(root) == (1, False)
    assert run(root, first=NO_WRITING) == (1, True)


def test_a_cache_folder_that_cannot_be_opened_only_costs_a_compilation(root):
    """As for a service account whose home is /dev/null, or another user's closed folder."""
    (root / "file").touch()
    assert run(root, "file/cache") == (1, False)
