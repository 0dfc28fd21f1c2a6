"""Sessions and histories in one SQLite file, which the workers of a machine share."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from app.stores import sqlite_tables as tables
from app.stores import values
from app.stores.base import State, StoreUnavailableError, UnreadableStateError, Write
from ranker.errors import AhaError

FILE_NAME = "sessions.sqlite3"
WRITES_AT_ONCE = 100  # a larger batch lets other requests in between
RETRY_PAUSE = 0.002  # seconds
UPKEEP_PAUSE = 1.0
THREAD_PATIENCE = 0.05  # a checkpoint holds up writers while it waits for readers

T = TypeVar("T")
logger = logging.getLogger(__name__)


class SqliteStore:
    """Transactions are short and run on the event loop, where a thread would queue for the GIL after every
    statement while holding the file's lock. They never wait for that lock: they sleep and try again.
    Chores that wait for the disk have a thread and a connection of their own.
    """

    def __init__(self, data_dir: Path, read_timeout: float, write_timeout: float) -> None:
        self._path = data_dir / FILE_NAME
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):  # closing an open database's file would drop its locks
                self._path.touch(mode=0o600, exist_ok=False)  # SQLite gives its other files the same mode
        except OSError as error:
            raise AhaError(
                f"Cannot create {self._path}: {error.strerror}. Set AHA_DATA_DIR to a writable folder."
            ) from None
        self._read_timeout = read_timeout
        self._write_timeout = write_timeout
        self._database: sqlite3.Connection | None = None
        self._threads_database: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sqlite-upkeep")
        self._erasures = 0  # since the file was last rebuilt
        self._turn = asyncio.Lock()
        self._upkeep = asyncio.create_task(self._keep_up())

    async def read(self, session: int, user: int) -> State:
        return await self._attempt(time.monotonic() + self._read_timeout, tables.read, session, user)

    async def append(self, writes: Sequence[Write]) -> None:
        deadline, stored = time.monotonic() + self._write_timeout, True
        for first in range(0, len(writes), WRITES_AT_ONCE):
            if first:
                await asyncio.sleep(0)
            stored &= await self._write(
                tables.append, writes[first : first + WRITES_AT_ONCE], deadline=deadline
            )
        if not stored:
            raise values.newer_format()

    async def erase_session(self, session: int) -> None:
        await self._erase(tables.erase_session, session)

    async def erase_user(self, user: int) -> None:
        await self._erase(tables.erase_user, user)

    async def close(self) -> None:
        self._upkeep.cancel()
        await asyncio.wait([self._upkeep])
        with suppress(StoreUnavailableError, UnreadableStateError):
            await self._scrub()
        await asyncio.to_thread(self._thread.shutdown)
        for database in (self._threads_database, self._database):
            if database:
                database.close()

    async def _attempt(self, deadline: float, operation: Callable[..., T], *arguments: Any) -> T:
        while True:
            try:
                self._database = self._database or tables.connect(self._path, busy_timeout=0)
                return operation(self._database, *arguments)
            except sqlite3.Error as error:
                locked = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not locked or time.monotonic() + RETRY_PAUSE > deadline:
                    raise _failure(error) from None
            await asyncio.sleep(RETRY_PAUSE)

    async def _write(self, operation: Callable[..., bool], *arguments: Any, deadline: float = 0) -> bool:
        """Writers queue, so that they keep their order and only the first of them polls a locked file."""
        deadline = deadline or time.monotonic() + self._write_timeout
        async with self._turn:
            return await self._attempt(deadline, operation, *arguments)

    async def _erase(self, page: Callable[..., bool], whom: int) -> None:
        while await self._write(page, whom):
            await asyncio.sleep(RETRY_PAUSE)
        self._erasures += 1
        deadline = time.monotonic() + self._write_timeout
        while not await self._in_thread(tables.checkpoint):
            if time.monotonic() > deadline:
                raise StoreUnavailableError("The SQLite file's log is in use, and still holds erased state.")
            await asyncio.sleep(RETRY_PAUSE)

    async def _in_thread(self, chore: Callable[[sqlite3.Connection], T]) -> T:
        def run() -> T:
            self._threads_database = self._threads_database or tables.connect(self._path, THREAD_PATIENCE)
            return chore(self._threads_database)

        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, run)
        except sqlite3.Error as error:
            raise _failure(error) from None

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(UPKEEP_PAUSE)
            try:
                until = time.monotonic() + UPKEEP_PAUSE
                while await self._write(tables.sweep) and time.monotonic() < until:
                    await asyncio.sleep(RETRY_PAUSE)
                await self._scrub()
                await self._in_thread(tables.checkpoint)
            except (StoreUnavailableError, UnreadableStateError) as error:
                logger.warning("The SQLite file was not tidied: %s", error)

    async def _scrub(self) -> None:
        if erasures := self._erasures:
            await self._in_thread(tables.rebuild)
            self._erasures -= erasures


def _failure(error: sqlite3.Error) -> Exception:
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return UnreadableStateError(f"{FILE_NAME} is damaged: stop aha and delete it from AHA_DATA_DIR.")
    return StoreUnavailableError(f"The SQLite file cannot be used: {error}.")
