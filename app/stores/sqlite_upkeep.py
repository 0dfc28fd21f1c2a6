"""Checkpoints and rebuilds of the SQLite file. They wait for the disk, so call them in a thread."""

import fcntl
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from app.stores import sqlite_tables as tables
from app.stores.base import StoreUnavailableError

MIB = 1 << 20
CHECKPOINT_PATIENCE = 0.05  # seconds; a checkpoint holds up writers while it waits for readers
REBUILD_PATIENCE = 5.0  # waiting for the write lock holds up nobody
SMALL_BYTES, SMALL_REST = 32 * MIB, 1.0  # writers hardly notice that such a file is rebuilt every second
SECONDS_PER_MIB = 1.0  # the longest that writers wait for a rebuild, and a large file's rest after one


class Upkeep:
    def __init__(self, path: Path) -> None:
        self._path = path

    def checkpoint(self) -> bool:
        """Empty the write-ahead log, which holds old pages, into the file. Says whether others let it."""
        with self._turn() as ours:
            return ours and self._empty_log()

    def rebuild_if_due(self, stopping: bool = False) -> None:
        """`secure_delete` zeroes an erased row, but not the copies that SQLite left when it moved it."""
        with self._connect(REBUILD_PATIENCE) as database:
            if self._due(database, stopping):
                with self._turn(REBUILD_PATIENCE) as ours:
                    if ours and self._due(database, stopping):  # or another worker has just done it
                        self._rebuild(database)

    def _due(self, database: sqlite3.Connection, stopping: bool) -> bool:
        """An end that lies ahead starts no rest: that rebuild is under way, or was interrupted."""
        erasures, rebuild_ends = database.execute("SELECT erasures, rebuild_ends FROM upkeep").fetchone()
        size = self._path.stat().st_size
        rest = SMALL_REST if size <= SMALL_BYTES else size / MIB * SECONDS_PER_MIB
        resting = rebuild_ends <= time.time() < rebuild_ends + rest
        return erasures > 0 and (stopping or not resting)

    def _rebuild(self, database: sqlite3.Connection) -> None:
        size = self._path.stat().st_size + self._log_size()
        if shutil.disk_usage(self._path.parent).free < 2 * size:  # filling the disk would refuse events
            raise StoreUnavailableError(
                f"Removing erased bytes needs {2 * size / MIB:,.0f} MiB free beside {self._path}."
            )
        (erasures,) = database.execute("SELECT erasures FROM upkeep").fetchone()
        database.execute("UPDATE upkeep SET rebuild_ends = ?", [time.time() + size / MIB * SECONDS_PER_MIB])
        try:
            database.execute("VACUUM")
            database.execute("UPDATE upkeep SET erasures = erasures - ?", [erasures])
            self._empty_log()
        finally:
            database.execute("UPDATE upkeep SET rebuild_ends = ?", [time.time()])

    def _empty_log(self) -> bool:
        """Before 3.51.3, SQLite loses pages if a writer restarts the log just as a checkpoint begins.

        A writer restarts only a log that is wholly copied. So checkpoints take turns, and each adds to
        the log first.
        """
        if not self._log_size():
            return True
        with self._connect(CHECKPOINT_PATIENCE) as database:
            for mode in ("PASSIVE", "TRUNCATE"):  # the first does most of the copying, and holds up nobody
                try:
                    tables.touch(database)
                except sqlite3.Error as error:
                    if tables.code(error) == sqlite3.SQLITE_BUSY:
                        return False
                    if tables.code(error) != sqlite3.SQLITE_FULL:  # a log that could restart would have room
                        raise
                (busy, _, _) = database.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        return not busy

    def _log_size(self) -> int:
        with suppress(FileNotFoundError):
            return Path(f"{self._path.resolve()}-wal").stat().st_size
        return 0

    def _connect(self, patience: float) -> closing[sqlite3.Connection]:
        return closing(tables.connect(self._path, patience))

    @contextmanager
    def _turn(self, patience: float = 0) -> Iterator[bool]:
        """One chore at a time among all workers, by a lock on the folder."""
        folder, deadline = os.open(self._path.parent, os.O_RDONLY), time.monotonic() + patience
        try:
            while not (ours := _lock(folder)) and time.monotonic() < deadline:
                time.sleep(0.002)
            yield ours
        finally:
            os.close(folder)


def _lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
