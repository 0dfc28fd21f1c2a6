"""Checkpoints and scrubs of the SQLite file. They wait for the disk, so call them in a thread."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from app.stores import sqlite_gaps as gaps
from app.stores import sqlite_tables as tables
from app.stores import values

PATIENCE = 0.05  # seconds; a checkpoint holds up writers while it waits for readers
SCRUB_PATIENCE = 5.0  # waiting for the write lock holds up nobody
MAX_REBUILT_BYTES = 32 << 20  # rebuilding a larger file would hold up writers past their timeout
REST = 4  # after a scrub, so many times its length pass before the next
ROUTINE_MS = 24 * 3_600_000  # between scrubs without any erasure, which take what has expired


class Upkeep:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._scrubbing = threading.Lock()

    def checkpoint(self) -> bool | None:
        """Empty the write-ahead log, which holds old pages, into the file.

        Says whether readers and writers let it, or None if another chore has the turn.
        """
        with self._turn() as ours:
            return self._empty_log() if ours else None

    def scrub_if_due(self, resting: bool = True) -> None:
        """`secure_delete` zeroes a deleted row, but not the copies that SQLite left when it moved it."""
        with self._scrubbing, self._connect(SCRUB_PATIENCE) as database:
            if not _due(database, resting):
                return
            with self._turn(SCRUB_PATIENCE) as ours:
                if ours and _due(database, resting):
                    self._scrub(database)

    def finish(self) -> None:
        """Before stopping. If the process is killed meanwhile, the next one finds the scrub still due."""
        self.scrub_if_due(resting=False)

    def _scrub(self, database: sqlite3.Connection) -> None:
        started = time.monotonic()
        (erasures,) = database.execute("SELECT erasures FROM upkeep").fetchone()
        if self._path.stat().st_size + _log_size(self._path) > MAX_REBUILT_BYTES and gaps.understood(
            database
        ):
            self._zero_gaps()
        else:
            database.execute("PRAGMA temp_store=MEMORY")
            database.execute("VACUUM")
        rest_until = values.now_ms() + int(REST * 1000 * (time.monotonic() - started))
        database.execute("UPDATE upkeep SET erasures = erasures - ?, rest_until = ?", (erasures, rest_until))
        self._empty_log()

    def _zero_gaps(self) -> None:
        """Go through the whole file while writers fill the log, then through the pages that they changed."""
        with self._connect(SCRUB_PATIENCE) as writer, self._connect(SCRUB_PATIENCE) as reader:
            (page_size,) = writer.execute("PRAGMA page_size").fetchone()
            with tables.transaction(writer):
                _copy_log(reader)
                # While this read lasts, no checkpoint changes the file and the log loses no later write.
                reader.execute("BEGIN")
                reader.execute("SELECT 1 FROM upkeep").fetchall()
            gaps.zero(self._path, page_size, range(1, self._path.stat().st_size // page_size + 1))
            with tables.transaction(writer):
                reader.execute("COMMIT")
                changed = gaps.logged_pages(self._path, page_size)
                _copy_log(reader)
                gaps.zero(self._path, page_size, changed)
                tables.touch(writer)

    def _empty_log(self) -> bool:
        """Before 3.51.3, SQLite loses pages if a writer restarts the log just as a checkpoint begins.

        A writer restarts only a log that is wholly copied. So checkpoints take turns, and each adds to
        the log first.
        """
        if not _log_size(self._path):
            return True
        with self._connect(PATIENCE) as database:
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


def _due(database: sqlite3.Connection, resting: bool) -> bool:
    erasures, rest_until = database.execute("SELECT erasures, rest_until FROM upkeep").fetchone()
    if erasures and not resting:
        return True
    return bool(resting and values.now_ms() >= rest_until + (0 if erasures else ROUTINE_MS))


def _copy_log(database: sqlite3.Connection) -> None:
    """All of it, while another connection keeps writers out."""
    deadline = time.monotonic() + 10 * PATIENCE
    while time.monotonic() < deadline:
        busy, logged, copied = database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        if not busy and logged == copied:
            return
        time.sleep(0.002)
    raise sqlite3.OperationalError("another program is reading it")


def _log_size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return gaps.log_of(path).stat().st_size
    return 0
