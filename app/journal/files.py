"""A journal file from its creation to its expiry."""

import errno
import os
import time
from contextlib import suppress
from logging import ERROR
from pathlib import Path

from app.logs import log
from ranker import journal
from ranker.errors import AhaError
from ranker.files import NO_ROOM
from ranker.locks import still_at

ROTATE_BYTES = 64 * 1024 * 1024
ROTATE_SECONDS = 3_600
DAY_SECONDS = 24 * 3_600


class OpenFile:
    """A file that this worker appends to. It holds whole lines only, unless the worker dies in mid-write."""

    def __init__(self, folder: Path, erasures: bool = False) -> None:
        _make_folder(folder)
        self.path = folder / journal.new_name(erasures=erasures)
        self._size = self._synced = 0
        self._deadline = time.time() + ROTATE_SECONDS
        # Hidden until it is locked, or it would pass for a dead worker's.
        draft = self.path.with_name(f".{self.path.name}")
        self._descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, journal.FILE_MODE)
        try:
            journal.lock(self._descriptor)
            _let_group_write(draft, journal.FILE_MODE)
            self.append(journal.HEADER)
            draft.rename(self.path)
        except OSError:
            os.close(self._descriptor)
            draft.unlink(missing_ok=True)
            raise

    @property
    def due(self) -> bool:
        return self._size >= ROTATE_BYTES or time.time() >= self._deadline

    def append(self, lines: bytes) -> None:
        """Hand all of the lines to the kernel, where they outlive this process, or else none of them."""
        written = 0
        try:
            while written < len(lines):
                written += os.pwrite(self._descriptor, lines[written:], self._size + written)
        except OSError:
            if written:  # even if this fails, the next line starts where the last whole one ended
                os.ftruncate(self._descriptor, self._size)
            raise
        self._size += written

    def sync(self) -> None:
        """Wait for the disk. A network volume may only now say that it is full."""
        size = self._size
        if size > self._synced:
            os.fsync(self._descriptor)
            self._synced = size
        if not still_at(self.path, self._descriptor):
            raise FileNotFoundError(errno.ENOENT, "Deleted or moved while it was being written")

    def close(self) -> None:
        try:
            self.sync()
            if self._size == len(journal.HEADER):
                self.path.unlink()
            else:
                self.path.rename(journal.closed_path(self.path))
        finally:
            os.close(self._descriptor)


def check_folder(folder: Path) -> None:
    """A full disk does not stop a start, as ranking goes on without the journal. Any other fault does."""
    try:
        OpenFile(folder).close()
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise AhaError(
                f"Cannot write the journal in {folder}: {error.strerror}. "
                f"Set AHA_JOURNAL to a folder that user {os.getuid()} may write to."
            ) from None


def expire(folder: Path, days: int) -> int:
    """Delete the files, any worker's, that were begun more than `days` ago, and say how many."""
    deleted = 0
    for path in journal.journal_files(folder):
        overdue = time.time() - journal.started(path) - days * DAY_SECONDS
        if overdue < 0:
            break
        # The lines that an erasure rules out may lie in a file that was begun after its own.
        if journal.ERASURES in path.name and overdue < DAY_SECONDS:
            continue
        try:
            with journal.claim(path) as ours:
                if ours:
                    path.unlink()
                    deleted += 1
        except OSError as error:
            log(ERROR, "journal fault", file=path.name, cause=f"It cannot be expired: {error.strerror}")
    return deleted


def _make_folder(folder: Path) -> None:
    with suppress(FileExistsError):
        folder.mkdir(journal.FOLDER_MODE, parents=True)
        _let_group_write(folder, journal.FOLDER_MODE)


def _let_group_write(path: Path, mode: int) -> None:
    """The usual umask forbids it. Volumes that fix the modes themselves refuse a change."""
    with suppress(PermissionError):
        path.chmod(mode)
