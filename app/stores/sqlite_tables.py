"""The SQLite file's tables, and what each operation does to them. Each function is one transaction."""

import sqlite3
import struct
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from app.stores import values
from app.stores.base import State, UnreadableStateError, Write
from ranker.events import CLICK, EVENT, MAX_CLICKS, SESSION_LIFETIME_MS, USER_LIFETIME_MS, Action
from ranker.ids import NONE

VERSION = 1  # of the tables; each value has a format of its own
PAGE = 500  # rows in one step of an erasure or a sweep, so that no step holds the lock for long

SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sessions (session INTEGER PRIMARY KEY, expires INTEGER, value BLOB);
CREATE TABLE IF NOT EXISTS clicks (
    arrival INTEGER PRIMARY KEY, user INTEGER, session INTEGER, identity INTEGER,
    timestamp INTEGER, step INTEGER, expires INTEGER, value BLOB, UNIQUE (user, session, identity)
);
CREATE TABLE IF NOT EXISTS links (
    session INTEGER, user INTEGER, expires INTEGER, PRIMARY KEY (session, user)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS upkeep (erasures INTEGER, rebuild_ends REAL, touches INTEGER);
-- A file from before this table may hold the bytes of erasures that nobody counted.
INSERT INTO upkeep SELECT user_version > 0, 0, 0 FROM pragma_user_version
    WHERE NOT EXISTS (SELECT 1 FROM upkeep);
CREATE TABLE IF NOT EXISTS erased_users (user INTEGER PRIMARY KEY, erased REAL, expires INTEGER);
CREATE INDEX IF NOT EXISTS erased_users_by_expiry ON erased_users (expires);
CREATE INDEX IF NOT EXISTS links_by_user ON links (user);
CREATE INDEX IF NOT EXISTS sessions_by_expiry ON sessions (expires);
CREATE INDEX IF NOT EXISTS clicks_by_expiry ON clicks (expires);
CREATE INDEX IF NOT EXISTS links_by_expiry ON links (expires);
PRAGMA user_version = {VERSION};
COMMIT;
"""

_COUNT_ERASURE = "UPDATE upkeep SET erasures = erasures + 1"  # so that a rebuild follows, whoever crashes
_SIZE, _IDENTITY_AT, _ACTION_AT = EVENT.itemsize, values.OFFSETS["identity"], values.OFFSETS["action"]
_HEAD = struct.Struct("<qiq")  # timestamp, step, identity
_RECORD = struct.Struct(f"{_SIZE}s")
_TIMESTAMP = struct.Struct("<q")
_order = struct.Struct("<qi").unpack_from


def connect(path: Path, busy_timeout: float) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=busy_timeout, isolation_level=None, check_same_thread=False)
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise values.newer_format()
        # A commit has reached the operating system, so it survives its process. Checkpoints wait for the
        # disk, and are left to `sqlite_upkeep.py`.
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "wal_autocheckpoint=0", "secure_delete=ON"):
            database.execute(f"PRAGMA {pragma}")
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'erased_users'").fetchone():
            database.executescript(SCHEMA)
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def code(error: Exception) -> int:
    """SQLite's primary result code, or 0 for an error that is not SQLite's."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def touch(database: sqlite3.Connection) -> None:
    """A write that means nothing, but needs the lock and adds to the log."""
    database.execute("UPDATE upkeep SET touches = touches + 1")


def rebuild_ends(database: sqlite3.Connection) -> float:
    """The Unix time at which the last rebuild ended, or by which the one under way should."""
    return float(database.execute("SELECT rebuild_ends FROM upkeep").fetchone()[0])


def keep_temporary_files_in(folder: Path) -> None:
    """For the whole process. A rebuild makes a copy of the file, which /tmp may have no room for."""
    with closing(sqlite3.connect(":memory:")) as database:
        (quoted,) = database.execute("SELECT quote(?)", [str(folder.resolve())]).fetchone()
        database.execute(f"PRAGMA temp_store_directory = {quoted}")


def _session(database: sqlite3.Connection, session: int, now: int) -> object:
    query = "SELECT value FROM sessions WHERE session = ? AND expires > ?"
    row = database.execute(query, (session, now)).fetchone()
    return row[0] if row else None


def read(database: sqlite3.Connection, session: int, user: int) -> tuple[State, bool]:
    """Also whether the two are linked, and lately enough that the link needs no renewal."""
    now = values.now_ms()
    events, linked = database.execute(
        "SELECT (SELECT value FROM sessions WHERE session = ?1 AND expires > ?3), "
        "EXISTS (SELECT 1 FROM links WHERE session = ?1 AND user = ?2 AND expires > ?3 + ?4)",
        (session, user, now, values.LINK_LIFETIME_MS - values.LINK_RENEWAL_MS),
    ).fetchone()
    query = "SELECT value FROM clicks WHERE user = ? AND expires > ? ORDER BY timestamp, step, arrival"
    rows = [] if user == NONE else database.execute(query, (user, now)).fetchall()
    clicks = b"".join([values.records(value, CLICK.itemsize, 1) for (value,) in rows])
    return State(values.records(events), clicks), bool(linked)


def append(database: sqlite3.Connection, writes: Sequence[Write]) -> bool:
    """Whether everything was stored, which only a newer format prevents."""
    with transaction(database):
        now = values.now_ms()
        stored = [_write(database, write, now) for write in writes]
    return all(stored)


def _write(database: sqlite3.Connection, write: Write, now: int) -> bool:
    session, user, events = write
    clickouts, moved = [], False
    if events:
        value = _session(database, session, now)
        if values.is_newer(value):
            return False
        try:
            stored = values.records(value)
        except UnreadableStateError:
            stored = b""
        pulled = _pulled_back(stored, _SIZE, events, now)
        merged, first_copies = _merged(pulled, events)
        clickouts = [record for record in first_copies if record[_ACTION_AT] == Action.CLICKOUT]
        moved = pulled != stored
        database.execute(
            "INSERT INTO sessions VALUES (?1, ?2, ?3) "
            "ON CONFLICT (session) DO UPDATE SET expires = ?2, value = ?3",
            (session, now + SESSION_LIFETIME_MS, values.session_value(merged)),
        )
    if user != NONE and (_link(database, session, user, now) or clickouts or moved):
        return _write_history(database, session, user, clickouts, now)
    return True


def _merged(stored: bytes, arriving: bytes) -> tuple[bytes, list[bytes]]:
    """The latest records by (timestamp, step, arrival), and the first copy of each that arrives."""
    merged, first_copies = bytearray(stored), {}
    for (record,) in _RECORD.iter_unpack(arriving):
        identity = record[_IDENTITY_AT : _IDENTITY_AT + 8]
        at = merged.find(identity)
        while at >= 0 and at % _SIZE != _IDENTITY_AT:  # those bytes were another field's
            at = merged.find(identity, at + 1)
        if at >= 0:
            (first_copies[identity],) = _RECORD.unpack_from(merged, at - _IDENTITY_AT)
        else:
            starts = range(0, len(merged), _SIZE)
            at = _SIZE * bisect_right(starts, _order(record), key=partial(_order, merged))
            merged[at:at] = first_copies[identity] = record
    return bytes(merged[-values.FULL :]), list(first_copies.values())


def _pulled_back(stored: bytes, size: int, arriving: bytes, now: int) -> bytes:
    """Records that a wrong clock stamped ahead would stay the latest, though they came before these events.

    So they move to just before the arriving ones, a millisecond apart, which keeps their order.
    """
    if not stored or _order(stored, len(stored) - size)[0] <= now + values.CLOCK_SLACK_MS:
        return stored
    earliest = min([now, *(_order(arriving, at)[0] for at in range(0, len(arriving), _SIZE))])
    limit, moved = max(earliest, now - values.CLOCK_SLACK_MS), bytearray(stored)
    for at in reversed(range(0, len(stored), size)):
        if _order(stored, at)[0] < limit:
            break
        limit -= 1
        _TIMESTAMP.pack_into(moved, at, limit)
    return bytes(moved)


def _link(database: sqlite3.Connection, session: int, user: int, now: int) -> bool:
    """Whether it is new or renewed. That is once an hour at most, so most writes leave its pages alone."""
    changes = database.execute(
        "INSERT INTO links VALUES (?1, ?2, ?3) "
        "ON CONFLICT (session, user) DO UPDATE SET expires = ?3 WHERE expires < ?3 - 3600000",
        (session, user, now + values.LINK_LIFETIME_MS),
    )
    return changes.rowcount > 0


def _write_history(
    database: sqlite3.Connection, session: int, user: int, clickouts: list[bytes], now: int
) -> bool:
    """Add the clickouts, once the history has lost what is expired or damaged, and nothing lies ahead."""
    query = "SELECT arrival, expires, value FROM clicks WHERE user = ? ORDER BY timestamp, step, arrival"
    kept: dict[int, bytes] = {}
    for arrival, expires, value in database.execute(query, [user]).fetchall():
        if expires > now and values.is_newer(value):
            return not clickouts
        with suppress(UnreadableStateError):
            if expires > now and (click := values.records(value, CLICK.itemsize, 1)):
                kept[arrival] = click
        if arrival not in kept:
            database.execute("DELETE FROM clicks WHERE arrival = ?", [arrival])
    stored = b"".join(kept.values())
    if (pulled := _pulled_back(stored, CLICK.itemsize, b"".join(clickouts), now)) != stored:
        for arrival, (click,) in zip(kept, struct.iter_unpack(f"{CLICK.itemsize}s", pulled), strict=True):
            change = "UPDATE clicks SET timestamp = ?, value = ? WHERE arrival = ?"
            database.execute(change, (_order(click)[0], values.FORMAT_1 + click, arrival))
    for record in clickouts:
        value = values.FORMAT_1 + record + values.ID.pack(session)
        database.execute(
            "INSERT OR IGNORE INTO clicks (timestamp, step, identity, user, session, expires, value) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*_HEAD.unpack_from(record), user, session, now + USER_LIFETIME_MS, value),
        )
    if len(kept) + len(clickouts) > MAX_CLICKS:
        database.execute(
            "DELETE FROM clicks WHERE arrival IN (SELECT arrival FROM clicks WHERE user = ? "
            "ORDER BY timestamp DESC, step DESC, arrival DESC LIMIT -1 OFFSET ?)",
            (user, MAX_CLICKS),
        )
    return True


def note_erasure(database: sqlite3.Connection, user: int) -> None:
    expires = values.now_ms() + values.ERASURE_MEMORY_MS
    database.execute("INSERT OR REPLACE INTO erased_users VALUES (?, ?, ?)", (user, time.time(), expires))


def erased_ago(database: sqlite3.Connection, users: Sequence[int]) -> list[int | None]:
    query = "SELECT (SELECT CAST((? - erased) * 1000 AS INTEGER) FROM erased_users WHERE user = ?)"
    return [database.execute(query, (time.time(), user)).fetchone()[0] for user in users]


def erase_session(database: sqlite3.Connection, session: int) -> bool:
    """Like `erase_user` and `sweep`, this does one page of the work and says whether more may be left."""
    with transaction(database):
        database.execute(_COUNT_ERASURE)
        return _erase(database, session, NONE, PAGE) == PAGE


def erase_user(database: sqlite3.Connection, user: int) -> bool:
    with transaction(database):
        database.execute(_COUNT_ERASURE)
        database.execute("DELETE FROM clicks WHERE user = ?", [user])
        query, room = "SELECT session FROM links WHERE user = ? LIMIT ?", PAGE
        for (session,) in database.execute(query, (user, PAGE)).fetchall():
            room -= _erase(database, session, user, room)
            if room == 0:
                break
        return room == 0


def _erase(database: sqlite3.Connection, session: int, last: int, limit: int) -> int:
    """Erase a session and up to `limit` of its links with their clicks. The user `last` leads back here."""
    query = "SELECT session, user FROM links WHERE session = ? AND user != ? LIMIT ?"
    pairs = [*database.execute(query, (session, last, limit)), (session, last)][:limit]
    database.execute("DELETE FROM sessions WHERE session = ?", [session])
    database.executemany("DELETE FROM clicks WHERE session = ? AND user = ?", pairs)
    database.executemany("DELETE FROM links WHERE session = ? AND user = ?", pairs)
    return len(pairs)


def sweep(database: sqlite3.Connection) -> bool:
    """Drop what has expired. A link is renewed for as long as others keep its session alive."""
    now = values.now_ms()
    page = f"WHERE expires <= {now} LIMIT {PAGE}"
    with transaction(database):
        dropped = [
            database.execute(
                f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} {page})"
            ).rowcount
            for table in ("sessions", "clicks", "erased_users")
        ]
        links = database.execute(f"SELECT session, user FROM links {page}").fetchall()
        for link in links:
            crowded = f"SELECT 1 FROM links WHERE session = ?1 LIMIT 1 OFFSET {values.MAX_RENEWED_LINKS}"
            database.execute(f"DELETE FROM sessions WHERE session = ?1 AND EXISTS ({crowded})", link[:1])
            if _session(database, link[0], now) is None:
                database.execute("DELETE FROM links WHERE session = ? AND user = ?", link)
            else:
                renew = "UPDATE links SET expires = ? WHERE session = ? AND user = ?"
                database.execute(renew, (now + SESSION_LIFETIME_MS, *link))
    return PAGE in (*dropped, len(links))
