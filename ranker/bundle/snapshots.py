"""Arrays that stay as they were loaded, whatever becomes of their files.

A mapping of the file itself would change when that is overwritten, and kill the process when it is cut short.
So each array is a copy in memory. On Linux, the workers of one parent share a large one: the first puts it
in a file without a path, and the others find that among its descriptors. The last to let go frees it.
"""

import fcntl
import multiprocessing
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ranker.arrays import Array

SHARED_BYTES = 1024 * 1024  # a smaller array is not worth the search


def load_snapshot(path: Path) -> Array:
    parent = multiprocessing.parent_process()
    with path.open("rb") as source:
        if parent and os.fstat(source.fileno()).st_size >= SHARED_BYTES:
            with suppress(OSError):  # without Linux's /proc, each worker has a copy of its own
                return _shared(source, Path(f"/proc/{parent.pid}"))
    return np.asarray(np.load(path))


def _shared(source: BinaryIO, parent: Path) -> Array:
    status = os.fstat(source.fileno())
    name = f"aha-{status.st_dev}-{status.st_ino}-{status.st_size}-{status.st_ctime_ns}"
    turn = os.open(parent / "fd", os.O_RDONLY)  # all the workers can lock this, and no other user
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        with _find(name, parent) or _copy(name, source) as copy:
            # The mapping keeps a descriptor open, for the next worker to find.
            return np.asarray(np.load(f"/proc/self/fd/{copy.fileno()}", mmap_mode="c"))
    finally:
        os.close(turn)


def _find(name: str, parent: Path) -> BinaryIO | None:
    wanted = Path(f"/memfd:{name} (deleted)")
    workers = [pid for listed in parent.glob("task/*/children") for pid in listed.read_text().split()]
    for link in (link for pid in workers for link in Path("/proc", pid).glob("fd/*")):
        with suppress(OSError):  # descriptors come and go meanwhile
            if link.readlink() == wanted:
                copy = link.open("rb")
                if Path(f"/proc/self/fd/{copy.fileno()}").readlink() == wanted:
                    return copy
                copy.close()
    return None


def _copy(name: str, source: BinaryIO) -> BinaryIO:
    with os.fdopen(os.memfd_create(name), "wb") as copy:
        shutil.copyfileobj(source, copy)
        return os.fdopen(os.dup(copy.fileno()), "rb")
