"""State as 0.1.0 stored it, byte for byte, still reads and erases."""

import sqlite3
from contextlib import closing

import pytest

from app.stores.base import Write
from app.stores.sqlite_store import FILE_NAME
from ranker.ids import NONE
from tests.app.stores.rig import DAY, HOUR, RedisRig, SqliteRig, click, event, in_loop, opened, restricted
from tests.redis_servers import RedisServer

# User 2 clicked in session 1, and session 3 is anonymous.
HEADER, SESSION, USER = b"\xa4\x01", (1).to_bytes(8, "little"), (2).to_bytes(8, "little")
CLICK = bytes.fromhex("010000000000000000000000010000000000000007000000000000000000a042030001")
EVENT = bytes.fromhex("020000000000000000000000020000000000000007000000000000000000a042030002")
TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE sessions (session INTEGER PRIMARY KEY, expires INTEGER, value BLOB);
CREATE TABLE clicks (
    arrival INTEGER PRIMARY KEY, user INTEGER, session INTEGER, identity INTEGER,
    timestamp INTEGER, step INTEGER, expires INTEGER, value BLOB, UNIQUE (user, session, identity)
);
CREATE TABLE links (
    session INTEGER, user INTEGER, expires INTEGER, PRIMARY KEY (session, user)
) WITHOUT ROWID;
PRAGMA user_version = 1;
"""


@pytest.fixture
def in_sqlite(monkeypatch, tmp_path):
    rig = SqliteRig(monkeypatch, tmp_path)
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.executescript(TABLES)
    rig.sql(
        "INSERT INTO sessions VALUES (1, ?1, ?2), (3, ?1, ?3)", rig.now + DAY, HEADER + CLICK, HEADER + EVENT
    )
    rig.sql(
        "INSERT INTO clicks VALUES (1, 2, 1, 1, 1, 0, ?, ?)", rig.now + 30 * DAY, HEADER + CLICK + SESSION
    )
    rig.sql("INSERT INTO links VALUES (1, 2, ?)", rig.now + 32 * DAY)
    return rig


@pytest.fixture
def in_redis(monkeypatch):
    with RedisServer() as server:
        rig = RedisRig(monkeypatch, server)
        expires = ((rig.now + 30 * DAY) // 1000).to_bytes(4, "little")
        server.client.set("aha:{s0000000000000001}", HEADER + CLICK, px=DAY)
        server.client.set("aha:{s0000000000000003}", HEADER + EVENT, px=DAY)
        server.client.set("aha:{u0000000000000002}", HEADER + CLICK + SESSION + expires, px=30 * DAY)
        server.client.zadd("aha:{s0000000000000001}:link1", {USER: rig.now // HOUR})
        server.client.zadd("aha:{u0000000000000002}:link1", {SESSION: rig.now // HOUR})
        yield rig


@pytest.mark.parametrize("rule", ["+info", "-info"])
@in_loop
async def test_a_search_spares_its_anonymous_sessions(in_redis, rule):
    if rule == "+info":
        in_redis.redis.client.set("aha:evicted", 1)
    async with opened(restricted(in_redis.redis, rule)) as store:
        await store.erase_user(2)
        assert [(await store.read(session, NONE)).events for session in (1, 3)] == [b"", EVENT]


@pytest.mark.parametrize("where", ["in_sqlite", "in_redis"])
@in_loop
async def test_it_is_read_extended_and_erased(request, where):
    rig = request.getfixturevalue(where)
    async with rig.open() as store:
        assert await store.read(1, 2) == (click(1), click(1) + SESSION)
        await store.append([Write(3, NONE, event(3))])
        await store.erase_user(2)
        assert await store.read(1, NONE) == (b"", b"")
        assert rig.stored("session", 3) == HEADER + EVENT + event(3)
        await store.erase_session(3)
    assert rig.size() == 0
