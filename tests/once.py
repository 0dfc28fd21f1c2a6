"""Dear fixtures, made by whichever of the parallel test processes asks first."""

import os
import shutil

from ranker.locks import locked


def made_once(tmp_path_factory, name, make):
    """The folder that `make(folder)` filled."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder, done = shared / name, shared / f"{name}.done"
    with locked(shared / f"{name}.lock", 0o600):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)  # of an attempt that failed
            folder.mkdir()
            make(folder)
            done.touch()
    return folder
