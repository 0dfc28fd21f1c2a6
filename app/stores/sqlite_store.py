"""Sessions and histories in one SQLite file, which the workers of a machine share."""

import asyncio
import logging
import shutil
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from app.stores import sqlite_tables as tables
from app.stores import values
from app.stores.base import NeedsOperatorError, State, StoreUnavailableError, UnreadableStateError, Write
from app.stores.hotels import HotelStore
from app.stores.late_links import LateLinks
from app.stores.sqlite_hotels import SqliteHotels
from app.stores.sqlite_upkeep import Upkeep
from ranker.errors import AhaError
from ranker.ids import NONE

FILE_NAME = "sessions.sqlite3"
WRITES_AT_ONCE = 100  # a larger batch lets other requests in between
RETRY_PAUSE = 0.002  # seconds
UPKEEP_PAUSE = 1.0
NEARLY_FULL = 1 << 20  # free bytes

T = TypeVar("T")
Patience = Callable[[], bool]  # whether to go on waiting for a lock
logger = logging.getLogger(__name__)


class SqliteStore:
    """Transactions are short and run on the event loop, where a thread would queue for the GIL after every
    statement while holding the file's lock. They never wait for that lock: they sleep and try again.
    Chores that wait for the disk run in threads, on connections of their own.
    """

    def __init__(self, data_dir: Path, read_timeout: float, write_timeout: float) -> None:
        self._path = data_dir / FILE_NAME
        _prepare(self._path)
        self.hotels: HotelStore = SqliteHotels(data_dir, write_timeout)
        self._read_timeout = read_timeout
        self._write_timeout = write_timeout
        self._database: sqlite3.Connection | None = None
        self._turn, self._emptying = asyncio.Lock(), asyncio.Lock()
        self._links = LateLinks(
            self.append,
            note_erasure=partial(self._write, tables.note_erasure),
            erased_ago=partial(self._write, tables.erased_ago),
            erase_session=partial(self._erase, tables.erase_session),
        )
        self._upkeep = Upkeep(self._path)
        self._keeping_up = asyncio.create_task(self._keep_up())

    async def read(self, session: int, user: int) -> State:
        deadline, linked = time.monotonic() + self._read_timeout - RETRY_PAUSE, False
        try:
            state, linked = await self._attempt(
                lambda: time.monotonic() < deadline, tables.read, session, user
            )
            return state
        finally:
            if user != NONE and not linked:
                self._links.add(session, user)

    async def append(self, writes: Sequence[Write]) -> None:
        patient, stored = self._write_patience(), True
        for first in range(0, len(writes), WRITES_AT_ONCE):
            if first:
                await asyncio.sleep(0)
            stored &= await self._write(
                tables.append, writes[first : first + WRITES_AT_ONCE], patient=patient
            )
        if not stored:
            raise values.newer_format()

    async def erase_session(self, session: int) -> None:
        await self._links.settle(session=session)
        await self._erase(tables.erase_session, session)

    async def erase_user(self, user: int) -> None:
        await self._links.settle(user=user)
        await self._erase(tables.erase_user, user)

    async def close(self) -> None:
        await self._links.close()
        self._keeping_up.cancel()
        await asyncio.wait([self._keeping_up])
        with suppress(StoreUnavailableError, UnreadableStateError):
            await self._in_thread(partial(self._upkeep.rebuild_if_due, stopping=True))
        if self._database:
            self._database.close()

    async def _attempt(self, patient: Patience, operation: Callable[..., T], *arguments: Any) -> T:
        while True:
            try:
                self._database = self._database or tables.connect(self._path, busy_timeout=0)
                return operation(self._database, *arguments)
            except sqlite3.Error as error:
                if tables.code(error) != sqlite3.SQLITE_BUSY or not patient():
                    raise _failure(error, self._path) from None
            await asyncio.sleep(RETRY_PAUSE)

    async def _write(
        self, operation: Callable[..., T], *arguments: Any, patient: Patience | None = None
    ) -> T:
        """Writers queue, so that they keep their order and only the first of them polls a locked file."""
        patient = patient or self._write_patience()
        async with self._turn:
            return await self._attempt(patient, operation, *arguments)

    def _write_patience(self) -> Patience:
        """A rebuild is our own doing, and no reason to refuse an event, so the timeout starts after it."""
        deadline = time.monotonic() + self._write_timeout

        def patient() -> bool:
            if time.monotonic() < deadline:
                return True
            if self._database:
                with suppress(sqlite3.Error):
                    return time.time() < tables.rebuild_ends(self._database) + self._write_timeout
            return False

        return patient

    async def _erase(self, page: Callable[..., bool], whom: int) -> None:
        while await self._write(page, whom):
            await asyncio.sleep(RETRY_PAUSE)
        patient = self._write_patience()
        async with self._emptying:
            while not await self._in_thread(self._upkeep.checkpoint):
                if not patient():
                    raise StoreUnavailableError("The SQLite file's log is in use, and holds erased state.")
                await asyncio.sleep(RETRY_PAUSE)

    async def _in_thread(self, chore: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(chore)
        except (sqlite3.Error, OSError) as error:
            raise _failure(error, self._path) from None

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(UPKEEP_PAUSE)
            try:
                until = time.monotonic() + UPKEEP_PAUSE
                while await self._write(tables.sweep) and time.monotonic() < until:
                    await asyncio.sleep(RETRY_PAUSE)
                if await self._in_thread(self._upkeep.checkpoint):  # or else a rebuild would be held up too
                    await self._in_thread(self._upkeep.rebuild_if_due)
            except (StoreUnavailableError, UnreadableStateError) as error:
                logger.warning("The SQLite file was not tidied: %s", error)


def _prepare(path: Path) -> None:
    """Refuse a file that can never be written. Any other fault may pass, and is reported by each request."""
    cause = None
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):  # closing an open database's file would drop its locks
            path.touch(mode=0o600, exist_ok=False)  # SQLite gives its other files the same mode
        with suppress(sqlite3.OperationalError):  # a read-only folder, which is reported below
            tables.keep_temporary_files_in(path.parent)
        with suppress(UnreadableStateError), closing(tables.connect(path, busy_timeout=0)) as database:
            tables.touch(database)
    except OSError as error:
        cause = error.strerror
    except sqlite3.Error as error:
        if tables.code(error) in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            cause = str(error)
    if cause:
        raise AhaError(
            f"Cannot write {path}: {cause}. Set AHA_DATA_DIR to a folder in which this user may write, "
            "and whose files are its own."
        )


def _failure(error: sqlite3.Error | OSError, path: Path) -> Exception:
    code = tables.code(error)
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return UnreadableStateError(f"{FILE_NAME} is damaged: stop aha and delete it from AHA_DATA_DIR.")
    # SQLite reports a full disk as an I/O error when it is the log's index that cannot grow.
    if code == sqlite3.SQLITE_FULL or (code == sqlite3.SQLITE_IOERR and _nearly_full(path.parent)):
        return NeedsOperatorError("The disk that holds AHA_DATA_DIR is full. Free some space on it.")
    return StoreUnavailableError(f"The SQLite file cannot be used: {error}.")


def _nearly_full(folder: Path) -> bool:
    return folder.is_dir() and shutil.disk_usage(folder).free < NEARLY_FULL
