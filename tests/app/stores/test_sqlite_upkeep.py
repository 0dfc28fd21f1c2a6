"""Checkpoints and scrubs of the SQLite file."""

import asyncio
import random
import sqlite3
import struct
import subprocess
import threading
from contextlib import closing

import pytest

from app.stores import sqlite_gaps, sqlite_store, sqlite_tables, sqlite_upkeep, values
from app.stores.base import Write
from app.stores.sqlite_store import FILE_NAME
from ranker.ids import NONE
from tests.app.stores.rig import SqliteRig, click, event, in_loop, on_disk, opened, until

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
    """As a worker does that is killed before it can scrub."""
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


@pytest.mark.parametrize("megabytes", [0, 33])
@in_loop
async def test_the_copies_that_sqlite_left_of_erased_rows_are_scrubbed(rig, megabytes):
    async with rig.open() as store:
        await fill(store)
        rig.sql("INSERT INTO sessions VALUES (1, ?, zeroblob(?))", 2**62, megabytes << 20)
        await asyncio.gather(*map(store.erase_user, ERASED))
    assert not left_behind(rig.folder)


@in_loop
async def test_a_scrub_that_a_killed_worker_owed_is_done_without_any_request(rig, monkeypatch):
    monkeypatch.setattr(sqlite_upkeep, "MAX_REBUILT_BYTES", 0)
    monkeypatch.setattr(sqlite_upkeep, "REST", 0)
    async with rig.open() as store:
        await fill(store)
    erase_rows(rig)
    rig.sql("UPDATE upkeep SET rest_until = ?", rig.now)  # the daily one is not due
    assert left_behind(rig.folder)
    before = content(rig)
    monkeypatch.setattr(sqlite_store, "UPKEEP_PAUSE", 0.02)
    async with rig.open():
        await until(lambda: rig.sql("SELECT erasures FROM upkeep") == [(0,)] and not left_behind(rig.folder))
    assert content(rig) == before


@in_loop
async def test_writes_and_erasures_go_on_during_a_scrub_and_bring_back_no_copy(rig, monkeypatch):
    """A page that a writer reads before it is scrubbed, and writes afterwards, still has its copies."""
    reached, resume, zero = threading.Event(), threading.Event(), sqlite_gaps.zero

    def held_up(*arguments):
        reached.set()
        resume.wait(30)
        zero(*arguments)

    monkeypatch.setattr(sqlite_upkeep, "MAX_REBUILT_BYTES", 0)
    monkeypatch.setattr(sqlite_gaps, "zero", held_up)
    monkeypatch.setattr(sqlite_store, "UPKEEP_PAUSE", 3600)
    async with rig.open() as store, opened(data_dir=rig.folder, write_timeout=0.3) as hasty:
        await fill(store)
        erase_rows(rig)
        scrub = asyncio.create_task(asyncio.to_thread(sqlite_upkeep.Upkeep(rig.folder / FILE_NAME).finish))
        await until(reached.is_set)
        rig.now += 2 * 3_600_000  # so that the links are written too
        writes = [Write(user, user, click(20)) for user in USERS if user not in ERASED]
        await store.append(writes)
        await hasty.erase_session(1)
        before = content(rig)
        resume.set()
        await scrub
        assert content(rig) == before
        rig.now += 2 * 3_600_000
        await store.append(writes)  # from pages that its connection had cached
        assert not left_behind(rig.folder)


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
