"""Checkpoints and rebuilds of the SQLite file."""

import asyncio
import random
import shutil
import sqlite3
import struct
import subprocess
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from app.stores import sqlite_store, sqlite_tables, sqlite_upkeep, values
from app.stores.base import StoreUnavailableError, Write
from app.stores.sqlite_store import FILE_NAME
from ranker.ids import NONE
from tests.app.stores.rig import SqliteRig, click, event, identities, in_loop, on_disk, opened, until

USERS = random.Random(1).sample(range(2**62), 1500)
ERASED = USERS[::4]


@pytest.fixture
def rig(monkeypatch, tmp_path):
    return SqliteRig(monkeypatch, tmp_path)


async def fill(store):
    pick = random.Random(1)
    for turn in range(1, 9):  # growing rows make pages split and rows move
        await store.append([Write(u, u, click(turn, reference=u)) for u in pick.sample(USERS, 750)])


def left_behind(folder):
    left = on_disk(folder).replace(bytes(1000), bytes(8))  # less to search
    assert values.ID.pack(USERS[1]) in left
    return [user for user in ERASED if values.ID.pack(user) in left or user.to_bytes(8, "big") in left]


def content(rig):
    assert rig.sql("PRAGMA integrity_check") == [("ok",)]
    return [rig.sql(f"SELECT * FROM {table}") for table in ("sessions", "clicks", "links")]


def erase_rows(rig):
    """As a worker does that is killed before it can rebuild the file."""
    with closing(sqlite_tables.connect(rig.folder / FILE_NAME, 5)) as database:
        for user in ERASED:
            sqlite_tables.erase_user(database, user)


@in_loop
async def test_an_erased_click_is_in_no_file_when_the_erasure_returns(rig):
    async with rig.open() as store:
        await store.append([Write(1, 2, click(1))])
        assert click(1) in on_disk(rig.folder)
        await store.erase_session(1)
        assert click(1) not in on_disk(rig.folder)


def owed(rig):
    return rig.sql("SELECT erasures FROM upkeep") != [(0,)]


@in_loop
async def test_a_large_file_loses_the_copies_of_erased_rows_without_any_request(rig, monkeypatch):
    async with rig.open() as store:
        await fill(store)
    monkeypatch.setattr(sqlite_upkeep, "SMALL_BYTES", 0)
    monkeypatch.setattr(sqlite_upkeep, "SECONDS_PER_MIB", 100)
    erase_rows(rig)
    assert left_behind(rig.folder)
    before = content(rig)
    monkeypatch.setattr(sqlite_store, "UPKEEP_PAUSE", 0.02)
    async with rig.open() as store:
        await until(lambda: not owed(rig))
        await store.erase_session(2)  # which waits until the log is empty
        assert not left_behind(rig.folder)
        assert content(rig) == before
        await asyncio.sleep(0.2)
        assert owed(rig)  # it rests
    assert not owed(rig)


@in_loop
async def test_a_rebuild_that_would_fill_the_disk_is_put_off(rig, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    async with rig.open() as store:
        await store.erase_session(1)
    with pytest.raises(StoreUnavailableError, match="MiB free"):
        sqlite_upkeep.Upkeep(rig.folder / FILE_NAME).rebuild_if_due()
    assert owed(rig)


@in_loop
async def test_reads_go_on_during_a_rebuild_and_writes_outwait_their_timeout(rig, monkeypatch):
    reached, resume, connect = threading.Event(), threading.Event(), sqlite3.connect

    class Slow(sqlite3.Connection):
        def execute(self, statement, *arguments):
            if statement == "VACUUM":
                with sqlite_tables.transaction(self):
                    reached.set()
                    resume.wait(30)
            return super().execute(statement, *arguments)

    monkeypatch.setattr(sqlite3, "connect", lambda *call, **named: connect(*call, factory=Slow, **named))
    monkeypatch.setattr(sqlite_upkeep, "SECONDS_PER_MIB", 10_000)
    monkeypatch.setattr(sqlite_store, "UPKEEP_PAUSE", 0.02)
    async with rig.open() as store, opened(data_dir=rig.folder, write_timeout=0.2) as hasty:
        await store.append([Write(session, NONE, event(1)) for session in (1, 2, 3)])
        await store.erase_session(3)
        await until(reached.is_set)
        waiting = asyncio.gather(hasty.append([Write(1, NONE, event(2))]), hasty.erase_session(2))
        await asyncio.sleep(0.4)
        assert identities(await hasty.read(1, NONE)) == [1]
        resume.set()
        await waiting
        assert [identities(await store.read(session, NONE)) for session in (1, 2)] == [[1, 2], []]


@in_loop
async def test_no_checkpoint_overlaps_another_or_begins_on_a_log_that_a_writer_may_restart(rig, monkeypatch):
    """Those are the conditions of SQLite's "WAL-reset bug", which is itself too rare to provoke."""
    running, seen, connect = [], [], sqlite3.connect

    class Watched(sqlite3.Connection):
        def execute(self, statement, *arguments):
            if "wal_checkpoint" not in statement:
                return super().execute(statement, *arguments)
            running.append(self)
            index = subprocess.check_output(["head", "-c100", rig.folder / f"{FILE_NAME}-shm"])
            logged, copied = struct.unpack_from("=16xI76xI", index)
            seen.append((len(running), copied < logged))
            try:
                return super().execute(statement, *arguments)
            finally:
                running.remove(self)

    async def work(store, session):
        for identity in range(1, 6):
            await store.append([Write(session, NONE, event(identity))])
            await store.erase_session(session)

    monkeypatch.setattr(
        sqlite3, "connect", lambda *arguments, **named: connect(*arguments, factory=Watched, **named)
    )
    async with rig.open() as one, rig.open() as other:
        await asyncio.gather(work(one, 1), work(other, 2))
    assert set(seen) == {(1, True)}
