"""A worker's journal files, from their creation to their closing. All of this waits for the volume."""

import errno
import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from app.journal.expiry import volume_time
from app.journal.threads import DiskThread
from ranker.disk import NO_ROOM
from ranker.errors import AhaError
from ranker.journal import format as journal
from ranker.locks import still_at, try_lock

ROTATE_BYTES = 64 * 1024 * 1024


class OpenFile:
    """A file that this worker appends to. It holds whole lines only, unless the worker dies in mid-write."""

    def __init__(self, folder: Path, erasures: bool = False) -> None:
        _make_folder(folder)
        self.path = folder / journal.new_name(datetime.fromtimestamp(volume_time(folder), UTC), erasures)
        self._size = self._synced = 0
        self._deadline = time.monotonic() + journal.ROTATE_SECONDS
        # Hidden until it is locked, or it would pass for a dead worker's.
        draft = self.path.with_name(f".{self.path.name}")
        self._descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, journal.FILE_MODE)
        try:
            try_lock(self._descriptor)
            _let_group_write(draft, journal.FILE_MODE)
            self.append(journal.HEADER)
            draft.rename(self.path)
        except OSError:
            os.close(self._descriptor)
            draft.unlink(missing_ok=True)
            raise

    @property
    def due(self) -> bool:
        return self._size >= ROTATE_BYTES or time.monotonic() >= self._deadline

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
        try:
            if size > self._synced:
                os.fsync(self._descriptor)
                self._synced = size
            if not still_at(self.path, self._descriptor):
                raise FileNotFoundError(errno.ENOENT, "Deleted or moved while it was being written")
        except OSError:
            self._deadline = 0  # it may have lost its end, so it gets no more lines
            raise
        if journal.closing_request(self.path).exists():
            self._deadline = 0

    def close(self) -> None:
        try:
            self.sync()
            if self._size == len(journal.HEADER):
                self.path.unlink()
            else:
                self.path.rename(journal.closed_path(self.path))
            journal.closing_request(self.path).unlink(missing_ok=True)
        finally:
            os.close(self._descriptor)


class Series:
    """Files one after another, each begun by its first line. One thread calls it, and `syncing` syncs.

    Every call tries the disk anew, so there is nothing to reset once that has room again.
    """

    def __init__(
        self, folder: Path, erasures: bool, syncing: DiskThread, fault: Callable[[str], None]
    ) -> None:
        self._folder, self._erasures, self._syncing, self._fault = folder, erasures, syncing, fault
        self._file: OpenFile | None = None

    def append(self, lines: bytes) -> None:
        if self._file and self._file.due:
            self.close()
        self._file = self._file or OpenFile(self._folder, self._erasures)
        self._file.append(lines)
        if self._erasures:  # not even a power cut may undo an erasure that was answered
            self._file.sync()

    def tend(self) -> None:
        if self._file and self._file.due:
            self.close()
        elif self._file and not self._erasures and not self._syncing.behind:
            self._syncing.submit(self._attempt, self._file.sync, "synced")

    def close(self) -> None:
        if self._file:
            self._syncing.submit(self._attempt, self._file.close, "closed")
            self._file = None

    def _attempt(self, step: Callable[[], None], done: str) -> None:
        try:
            step()
        except OSError as error:
            self._fault(f"A file cannot be {done}: {error.strerror}")


def check_folder(folder: Path) -> None:
    """A full disk does not stop a start, as ranking goes on without the journal. Any other fault does."""
    try:
        with closing(OpenFile(folder)) as file:
            _check_locks(file.path)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise AhaError(
                f"Cannot write the journal in {folder}: {error.strerror}. "
                f"Set AHA_JOURNAL to a folder that user {os.getuid()} may write to."
            ) from None


def _check_locks(locked: Path) -> None:
    try:
        locked.read_bytes()
    except PermissionError:
        raise AhaError(
            f"A locked file in {locked.parent} cannot be read, as on an SMB share, so erased visitors could "
            "not be removed there. Set AHA_JOURNAL to a folder on a local disk or on NFS 4."
        ) from None


def _make_folder(folder: Path) -> None:
    with suppress(FileExistsError):
        folder.mkdir(journal.FOLDER_MODE, parents=True)
        _let_group_write(folder, journal.FOLDER_MODE)


def _let_group_write(path: Path, mode: int) -> None:
    """The usual umask forbids it. Volumes that fix the modes themselves refuse a change."""
    with suppress(PermissionError):
        path.chmod(mode)
