"""A bundle is built out of sight and appears by one rename, so an interrupted run leaves no half of one.

A run's work folder is `.training-<key>-<random>`. It holds `lock`, which the run holds while it lives,
`bundle`, the draft, and `checkpoints`, which a later run with the same key takes over.
"""

import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ranker.disk import flush, writing_to
from training.progress import console

PREFIX = ".training-"
CHECKPOINTS = "checkpoints"
KEPT_SECONDS = 7 * 86_400  # the latest abandoned work waits this long for its run; any other goes at once


@contextmanager
def draft_in(models: Path, key: str = "") -> Iterator[Path]:
    """An empty folder for a bundle. Unless it is published, it is removed.

    `key` stands for all that the bundle depends on. With one, an interrupted run leaves its finished stages.
    """
    work = models / f"{PREFIX}{key}-{secrets.token_hex(4)}"
    draft = work / "bundle"
    draft.mkdir(parents=True)
    with (work / "new").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (work / "new").rename(work / "lock")
        resumable = False
        try:
            _take_over(models, key, work)
            with writing_to(models):
                yield draft
        except BaseException:
            resumable = bool(key) and _has_checkpoints(work)
            if resumable:
                console.print(f"The same command resumes from the finished stages, which are in {work}.")
                os.utime(work)
            raise
        finally:
            shutil.rmtree(draft if resumable else work, ignore_errors=True)


def _has_checkpoints(work: Path) -> bool:
    return any(work.glob(f"{CHECKPOINTS}/*/*.json"))


def _take_over(models: Path, key: str, work: Path) -> None:
    """Take the stages that a dead run with this key left, and clear the work of other dead runs."""
    ages = {}
    for other in set(models.glob(f"{PREFIX}*")) - {work}:
        with suppress(FileNotFoundError):
            ages[other] = time.time() - other.stat().st_mtime
    spared = False
    for other in sorted(ages, key=ages.__getitem__):
        stale = ages[other] > KEPT_SECONDS
        if stale and not (other / "lock").exists():  # killed in its first or last moments
            shutil.rmtree(other, ignore_errors=True)
        with suppress(OSError), (other / "lock").open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            other_key = other.name.removeprefix(PREFIX).partition("-")[0]
            if other_key and _has_checkpoints(other):
                if other_key == key and not (work / CHECKPOINTS).exists():
                    (other / CHECKPOINTS).rename(work / CHECKPOINTS)
                elif not spared and not stale:
                    spared = True
                    continue
            shutil.rmtree(other)


def new_version() -> str:
    """Versions sort by time."""
    now = time.time()
    fraction = int(now % 1 * 0x10000)  # orders those of one second
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{fraction:04x}"


def publish(draft: Path, bundle: Path) -> Path:
    flush(*draft.rglob("*"), draft)
    return draft.rename(bundle)
