import asyncio
import random
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from app.stores import sqlite_store, values
from app.stores.base import StoreUnavailableError, UnreadableStateError, Write
from app.stores.sqlite_store import FILE_NAME
from ranker.errors import AhaError
from tests.app.stores.rig import DAY, SqliteRig, click, event, identities, in_loop, opened

WORKER = """
import asyncio, itertools, pathlib, sys
from app.stores.base import Write
from tests.app.stores.rig import click, opened

async def work():
    async with opened(data_dir=pathlib.Path(sys.argv[1])) as store:
        for identity in itertools.count(int(sys.argv[2]), 2):
            await store.append([Write(identity // 200 + 1, 1, click(identity))])
            print(identity, flush=True)
            await asyncio.sleep(0.001)

asyncio.run(work())
"""


@in_loop
async def test_its_files_are_private(tmp_path):
    folder = tmp_path / "data"
    async with opened(data_dir=folder) as store:
        await store.append([Write(1, 2, click(1))])
        assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [
            0o700,
            *[0o600] * 3,
        ]


@in_loop
async def test_an_unusable_folder_names_the_setting(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(AhaError, match="AHA_DATA_DIR"):
        async with opened(data_dir=tmp_path / "file" / "data"):
            pass


@in_loop
async def test_killed_workers_lose_nothing_that_they_acknowledged(tmp_path):
    root, acknowledged = Path(__file__).parents[3], set()
    commands = [[sys.executable, "-c", WORKER, tmp_path, first] for first in ("1", "2")]
    workers = [subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) for command in commands]
    try:
        acknowledged.update(int(worker.stdout.readline()) for _ in range(150) for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
            acknowledged.update(map(int, worker.communicate()[0].split()))
    async with opened(data_dir=tmp_path) as store:
        stored = [
            i for s in range(1, max(acknowledged) // 200 + 2) for i in identities(await store.read(s, 1))
        ]
    assert acknowledged <= set(stored)
    assert len(stored) == len(set(stored))


@in_loop
async def test_a_locked_file_holds_up_writes_but_not_the_loop(tmp_path):
    async with opened(data_dir=tmp_path, write_timeout=0.2) as store:
        await store.append([Write(1, 2, event(1))])
        with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            with pytest.raises(StoreUnavailableError, match="locked"):
                await store.append([Write(1, 2, event(2))])
            waiting = asyncio.create_task(store.append([Write(1, 2, event(3))]))
            await asyncio.sleep(0)
            assert identities(await store.read(1, 2)) == [1]
            assert not waiting.done()
        await waiting
        assert identities(await store.read(1, 2)) == [1, 3]


@in_loop
async def test_expired_state_is_dropped_without_any_request(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_store, "UPKEEP_PAUSE", 0.01)
    rig = SqliteRig(monkeypatch, tmp_path)
    async with rig.open() as store, asyncio.timeout(20):
        await store.append([Write(s, s, click(1)) for s in range(1, 1201)])
        assert rig.size() == 3600
        rig.now += 40 * DAY
        while rig.size():
            await asyncio.sleep(0.02)


def on_disk(folder):
    """Read by another process, because closing a database's file here would drop SQLite's locks on it."""
    return subprocess.run(["cat", *folder.iterdir()], capture_output=True, check=True).stdout


@in_loop
async def test_an_erased_click_is_in_no_file_when_the_erasure_returns(tmp_path):
    async with opened(data_dir=tmp_path) as store:
        await store.append([Write(1, 2, click(1))])
        assert click(1) in on_disk(tmp_path)
        await store.erase_session(1)
        assert click(1) not in on_disk(tmp_path)


@in_loop
async def test_the_copies_that_sqlite_left_of_erased_rows_are_scrubbed(tmp_path):
    pick = random.Random(1)
    users = [pick.getrandbits(63) for _ in range(1500)]
    async with opened(data_dir=tmp_path) as store:
        for turn in range(1, 9):  # growing rows make pages split and rows move
            await store.append([Write(u, u, click(turn, reference=u)) for u in pick.sample(users, 750)])
        await asyncio.gather(*map(store.erase_user, users[::4]))
    left = on_disk(tmp_path)
    assert values.ID.pack(users[1]) in left
    assert not [u for u in users[::4] if values.ID.pack(u) in left or u.to_bytes(8, "big") in left]


@pytest.mark.parametrize("cause", ["newer", "damaged"])
@in_loop
async def test_a_newer_or_damaged_file_is_left_alone(tmp_path, cause):
    path = tmp_path / FILE_NAME
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {values.VERSION + 1}")
    if cause == "damaged":
        path.write_bytes(b"not a database" * 100)
    before = path.read_bytes()
    async with opened(data_dir=tmp_path) as store:
        for call in (store.read(1, 2), store.append([Write(1, 2, event(1))])):
            with pytest.raises(UnreadableStateError, match=cause):
                await call
    assert path.read_bytes() == before
