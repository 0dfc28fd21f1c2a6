"""Locks on files, which hold between processes and machines, and end with their process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def still_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def try_lock(descriptor: int) -> bool:
    """Take a file's lock if it is free. It lasts until the file is closed or its process dies."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path, mode: int = 0o666) -> Iterator[None]:
    """Wait for the lock that `path` names. It is an empty file, which is there only while it is held."""
    while True:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            with suppress(PermissionError):  # it is another user's, or the volume fixes the modes
                os.fchmod(file.fileno(), mode)  # over NFS, only a writer may lock
            fcntl.flock(file, fcntl.LOCK_EX)
            if still_at(path, file.fileno()):  # or else the holder before us has removed it
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return
