import asyncio
import os
import shutil
import stat
from datetime import UTC, datetime, timedelta

import pytest

from app.journal import files, writer
from app.journal.files import OpenFile, expire
from app.journal.writer import Journal, JournalError
from app.metrics import Board, Metrics
from ranker import journal
from tests.app.probing import journaled

LINE = b'{"kind":"event","at":1}\n'


def run(folder, scenario):
    async def within():
        opened = Journal(folder, 30, Metrics(Board(1), 0))
        try:
            await asyncio.wait_for(scenario(opened), 60)
        finally:
            opened.close()

    asyncio.run(within())


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def begun(folder, days_ago, *, erasures=False, closed=True):
    path = folder / journal.new_name(datetime.now(UTC) - timedelta(days=days_ago), erasures)
    path = journal.closed_path(path) if closed else path
    path.write_bytes(journal.HEADER + LINE)
    return path


@pytest.fixture(autouse=True)
def _quick_upkeep(monkeypatch):
    monkeypatch.setattr(writer, "SYNC_SECONDS", 0.01)


def test_files_rotate_by_size_and_keep_every_line_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ROTATE_BYTES", 250)

    async def scenario(opened):
        for at in range(100):
            opened.append("event", b'{"kind":"event","at":%d}\n' % at)

    run(tmp_path, scenario)
    assert [entry["at"] for entry in journaled(tmp_path)] == list(range(100))
    assert all(path.stat().st_size < 280 and journal.OPEN not in path.name for path in tmp_path.iterdir())


def test_an_idle_worker_closes_its_files_by_age_and_begins_no_empty_one(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ROTATE_SECONDS", 0.05)

    async def scenario(opened):
        opened.append("event", LINE)
        await opened.append_erasure(LINE)
        await until(lambda: not list(tmp_path.glob(f"*{journal.OPEN}")))

    run(tmp_path, scenario)
    assert (len(list(tmp_path.iterdir())), len(journaled(tmp_path))) == (2, 2)


def test_old_files_expire_a_dead_workers_too_and_erasures_a_day_later(tmp_path):
    old = [begun(tmp_path, 30.1), begun(tmp_path, 31, closed=False), begun(tmp_path, 31.1, erasures=True)]
    kept = [begun(tmp_path, 29.9), begun(tmp_path, 30.5, erasures=True), tmp_path / "notes.jsonl"]
    kept[-1].touch()
    os.utime(kept[-1], (0, 0))
    run(tmp_path, lambda _: until(lambda: not any(path.exists() for path in old)))
    assert set(tmp_path.iterdir()) == set(kept)


def test_a_file_that_is_being_written_does_not_expire(tmp_path):
    file = OpenFile(tmp_path)
    file.append(LINE)
    assert expire(tmp_path, 0) == 0
    file.close()
    assert expire(tmp_path, 0) == 1


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_the_owner_and_the_group_may_read_and_write_and_nobody_else(tmp_path, umask):
    before = os.umask(umask)
    try:
        file = OpenFile(tmp_path / "journal")
    finally:
        os.umask(before)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.path.parent, file.path)] == [0o2770, 0o660]
    file.close()


def test_a_folder_that_was_deleted_is_noticed_and_made_again(tmp_path):
    folder = tmp_path / "journal"

    async def scenario(opened):
        opened.append("event", LINE)
        await opened.append_erasure(LINE)
        shutil.rmtree(folder)
        with pytest.raises(JournalError, match="Deleted"):
            await opened.append_erasure(LINE)
        await until(lambda: opened.append("event", LINE) or folder.exists())

    run(folder, scenario)
    assert len(journaled(folder)) == 1
