"""A bundle is built out of sight and appears by one rename, so an interrupted run leaves no half of one."""

import fcntl
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".training-"


@contextmanager
def draft_in(models: Path) -> Iterator[Path]:
    """An empty folder for a bundle. Unless it is published, it is removed."""
    models.mkdir(parents=True, exist_ok=True)
    for abandoned in models.glob(f"{PREFIX}*/lock"):  # by runs that were killed: a live one holds its lock
        with suppress(OSError), abandoned.open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(abandoned.parent)
    with tempfile.TemporaryDirectory(prefix=PREFIX, dir=models) as name, Path(name, "new").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        Path(name, "new").rename(Path(name, "lock"))
        draft = Path(name, "bundle")
        draft.mkdir()
        yield draft


def publish(draft: Path, models: Path) -> Path:
    """Give the draft a version, which sorts by time."""
    for path in (*draft.rglob("*"), draft):
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
    return draft.rename(models / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}")
