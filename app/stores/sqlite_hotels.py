"""The catalogue in an SQLite file of its own, so that loading hotels holds up no session."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from app.stores import values
from app.stores.base import NeedsOperatorError, StoreUnavailableError, UnreadableStateError
from app.stores.hotels import FORMAT, PAGE_BYTES, LostHotelsError, Page
from app.stores.sqlite_tables import code, transaction
from ranker.catalogue.entries import NEW, Entry
from ranker.catalogue.files import Cursor

FILE_NAME = "hotels.sqlite3"
SCHEMA = (
    "CREATE TABLE hotels (position INTEGER PRIMARY KEY, hotel INTEGER UNIQUE, version INTEGER, text BLOB)",
    "CREATE TABLE head (birth INTEGER)",
    f"PRAGMA user_version = {FORMAT}",
)
_WRITE = f"""
INSERT OR REPLACE INTO hotels SELECT ?1, ?2, iif(?3 = {NEW}, ?1, ?3), ?4 WHERE NOT EXISTS (
    SELECT 1 FROM hotels WHERE hotel = ?2 AND iif(?3 = {NEW}, text = ?4, version >= ?3)
)"""

Result = TypeVar("Result")


class SqliteHotels:
    """The file is made by the first write."""

    def __init__(self, data_dir: Path, timeout: float) -> None:
        self._path, self._timeout = data_dir / FILE_NAME, timeout
        self._turn = asyncio.Lock()  # SQLite's own way to wait is to sleep

    async def write(self, entries: Sequence[Entry]) -> None:
        if entries:
            await self._run(_write, entries)

    async def read(self, after: Cursor | None, most: int) -> Page | None:
        return await self._run(_read, after, most) if after or self._path.exists() else None

    async def _run(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        def run() -> Result:
            with closing(sqlite3.connect(self._path, self._timeout, isolation_level=None)) as database:
                return operation(database, *arguments)

        try:
            async with self._turn:
                return await asyncio.to_thread(run)
        except sqlite3.Error as error:
            if code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise UnreadableStateError(f"{FILE_NAME} is damaged: delete it from AHA_DATA_DIR.") from None
            if code(error) == sqlite3.SQLITE_FULL:
                raise NeedsOperatorError(
                    "The disk that holds AHA_DATA_DIR is full. Free some space."
                ) from None
            raise StoreUnavailableError(f"{FILE_NAME} cannot be used: {error}.") from None


def _birth(database: sqlite3.Connection) -> int | None:
    (stored_format,) = database.execute("PRAGMA user_version").fetchone()
    if stored_format > FORMAT:
        raise values.newer_format()
    return int(database.execute("SELECT birth FROM head").fetchone()[0]) if stored_format else None


def _last_position(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT max(position) FROM hotels").fetchone()[0] or 0)


def _write(database: sqlite3.Connection, entries: Sequence[Entry]) -> None:
    with transaction(database):
        now = time.time_ns() // 1000
        if _birth(database) is None:
            for statement in SCHEMA:
                database.execute(statement)
            database.execute("INSERT INTO head VALUES (?)", [now])
        first = max(now, _last_position(database), *(entry.version for entry in entries)) + 1
        database.executemany(_WRITE, ((position, *entry) for position, entry in enumerate(entries, first)))


def _read(database: sqlite3.Connection, after: Cursor | None, most: int) -> Page | None:
    database.execute("BEGIN")
    birth = _birth(database)
    still_there = "SELECT 1 FROM hotels WHERE position >= ? AND hotel = ?"
    if after and (birth != after.birth or not database.execute(still_there, after[1:]).fetchone()):
        raise LostHotelsError
    if birth is None:
        return None
    later = "SELECT * FROM hotels WHERE position > ? ORDER BY position LIMIT ?"
    entries, room, position = [], PAGE_BYTES, after.position if after else 0
    for position, hotel, version, text in database.execute(later, (position, most)):  # noqa: B007, B020
        entries.append(Entry(hotel, version, text))
        if (room := room - len(text)) < 0:
            break
    if not entries:
        return None
    return Page(entries, Cursor(birth, position, entries[-1].hotel), position < _last_position(database))
