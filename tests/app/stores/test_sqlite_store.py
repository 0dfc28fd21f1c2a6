import asyncio
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from app.stores import sqlite_store, sqlite_tables
from app.stores.base import NeedsOperatorError, StoreUnavailableError, UnreadableStateError, Write
from app.stores.sqlite_store import FILE_NAME
from ranker.errors import AhaError
from ranker.ids import NONE
from tests.app.stores.rig import DAY, SqliteRig, click, clicked, event, identities, in_loop, opened
from tests.redis_servers import require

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

ON_OLD_SQLITE = """
import os, sys
sys.setdlopenflags(os.RTLD_LAZY)  # Python was built for a later one, and names functions that this lacks
import pytest, sqlite3
assert sqlite3.sqlite_version == "3.34.0"
sys.exit(pytest.main())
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


@pytest.mark.parametrize("read_only", [".", FILE_NAME])
@in_loop
async def test_a_read_only_folder_or_file_is_refused_at_the_start(read_only):
    with tempfile.TemporaryDirectory() as name:  # pytest's own are closed to other users
        folder, user = Path(name), os.geteuid()
        async with opened(data_dir=folder) as store:
            await store.append([Write(1, 2, click(1))])
        for path in (folder, folder / FILE_NAME):
            path.chmod(0o555 if path == folder / read_only else 0o777)
        os.seteuid(user or 65534)  # root may write anywhere
        try:
            with pytest.raises(AhaError, match=r"Cannot write.*AHA_DATA_DIR"):
                async with opened(data_dir=folder):
                    pass
        finally:
            os.seteuid(user)


@in_loop
async def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    batch = [Write(session, 2, click(1)) for session in range(2, 100)]
    async with opened(data_dir=tmp_path) as store:
        await store.append([Write(1, 2, click(1))])
        store._database.execute("PRAGMA max_page_count = 1")  # gives the same error as a full disk
        with pytest.raises(NeedsOperatorError, match="AHA_DATA_DIR is full"):
            await store.append(batch)
        assert clicked(await store.read(1, 2)) == [(1, 1)]
        store._database.execute("PRAGMA max_page_count = 1000")
        await store.append(batch)


@in_loop
async def test_a_link_that_a_locked_file_holds_up_is_not_overtaken_by_another_workers_erasure(tmp_path):
    async with opened(data_dir=tmp_path, write_timeout=0.01) as store, opened(data_dir=tmp_path) as eraser:
        await store.append([Write(1, NONE, event(1))])
        with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            assert identities(await store.read(1, 2)) == [1]
            erasure = asyncio.create_task(eraser.erase_user(2))
            await asyncio.sleep(0.3)  # the link's first attempts fail
        await erasure
        assert identities(await store.read(1, NONE)) == []


def test_the_oldest_sqlite_that_we_support_passes_these_tests():
    require("sqlite3.34")
    library = Path(shutil.which("sqlite3.34")).resolve().parents[1] / "lib/libsqlite3.so.0"
    here = Path(__file__).parent
    chosen = [
        here / "test_contract.py",
        here / "test_sqlite_upkeep.py",
        "-k",
        "sqlite and (first_copy or links_once or nobody_elses or keep_alive or click_expires or large_file)",
    ]
    command = [sys.executable, "-c", ON_OLD_SQLITE, "-q", "--noconftest", "-p", "no:cacheprovider", *chosen]
    done = subprocess.run(
        command, env=os.environ | {"LD_PRELOAD": str(library)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("cause", ["newer", "damaged"])
@in_loop
async def test_a_newer_or_damaged_file_is_left_alone(tmp_path, cause):
    path = tmp_path / FILE_NAME
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {sqlite_tables.VERSION + 1}")
    if cause == "damaged":
        path.write_bytes(b"not a database" * 100)
    before = path.read_bytes()
    async with opened(data_dir=tmp_path) as store:
        for call in (store.read(1, 2), store.append([Write(1, 2, event(1))])):
            with pytest.raises(UnreadableStateError, match=cause):
                await call
    assert path.read_bytes() == before
