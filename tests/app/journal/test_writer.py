import asyncio
import os
import shutil
import stat
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from app.journal import open_file as files
from app.journal import writer
from app.journal.expiry import DAY_SECONDS, expire
from app.journal.open_file import OpenFile, check_folder
from app.journal.writer import Journal, JournalError
from app.metrics import Board, Metrics
from ranker.errors import AhaError
from ranker.journal import format as journal
from tests.app.probing import journaled

LINE = b'{"kind":"event","at":1}\n'


def run(folder, scenario, board=None, rank_seconds=60, write_seconds=60):
    async def within():
        opened = Journal(
            folder, 30, Metrics(board or Board(1), 0), rank_seconds=rank_seconds, write_seconds=write_seconds
        )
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
    os.utime(path, (journal.started(path) + journal.ROTATE_SECONDS,) * 2)
    return path


@pytest.fixture(autouse=True)
def _quick_upkeep(monkeypatch):
    monkeypatch.setattr(writer, "SYNC_SECONDS", 0.01)


def test_files_rotate_by_size_and_keep_every_line_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ROTATE_BYTES", 250)

    async def scenario(opened):
        for at in range(100):
            await opened.append("event", b'{"kind":"event","at":%d}\n' % at)

    run(tmp_path, scenario)
    assert [entry["at"] for entry in journaled(tmp_path)] == list(range(100))
    assert all(
        path.stat().st_size < 280 and journal.OPEN not in path.name for path in tmp_path.glob("*.jsonl")
    )


def test_an_idle_worker_closes_its_files_by_age_and_begins_no_empty_one(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "ROTATE_SECONDS", 0.05)

    async def scenario(opened):
        await opened.append("event", LINE)
        await opened.append("erasure", LINE)
        await until(lambda: not list(tmp_path.glob(f"*{journal.OPEN}")))

    run(tmp_path, scenario)
    assert (len(list(tmp_path.glob("*.jsonl"))), len(journaled(tmp_path))) == (2, 2)


def test_old_files_expire_a_dead_workers_too_and_erasures_a_day_later(tmp_path):
    old = [begun(tmp_path, 30.1), begun(tmp_path, 31, closed=False), begun(tmp_path, 31.1, erasures=True)]
    kept = [begun(tmp_path, 29.9), begun(tmp_path, 30.5, erasures=True), tmp_path / "notes.jsonl"]
    kept[-1].touch()
    os.utime(kept[-1], (0, 0))
    run(tmp_path, lambda _: until(lambda: not any(path.exists() for path in old)))
    assert set(tmp_path.glob("*.jsonl")) == set(kept)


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
        await opened.append("event", LINE)
        await opened.append("erasure", LINE)
        shutil.rmtree(folder)
        with pytest.raises(JournalError, match="Deleted"):
            await opened.append("erasure", LINE)
        while not folder.exists():
            await opened.append("event", LINE)

    run(folder, scenario)
    assert len(journaled(folder)) == 1


def shift_clock(monkeypatch, days):
    real = time.time

    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days=days)

    monkeypatch.setattr(time, "time", lambda: real() + days * DAY_SECONDS)
    monkeypatch.setattr(journal, "datetime", Shifted)


def test_a_clock_that_is_ahead_expires_only_what_is_old(tmp_path, monkeypatch, capfd):
    begun(tmp_path, 31)
    kept = {begun(tmp_path, 29), begun(tmp_path, 0)}
    shift_clock(monkeypatch, 32)
    assert (expire(tmp_path, 30), set(tmp_path.glob("*.jsonl"))) == (1, kept)
    assert "32.0 days ahead" in capfd.readouterr().out


def test_nor_does_it_where_the_volume_believes_it_and_another_worker_writes(tmp_path, monkeypatch):
    begun(tmp_path, 31)
    kept, utime = begun(tmp_path, 29), os.utime
    other = OpenFile(tmp_path)
    shift_clock(monkeypatch, 32)
    monkeypatch.setattr(os, "utime", lambda path: utime(path, (time.time(),) * 2))
    assert (expire(tmp_path, 30), set(tmp_path.glob("*.jsonl"))) == (1, {kept, other.path})
    other.close()


@pytest.mark.parametrize("days", [-32, 32])
def test_what_a_wrong_clock_wrote_is_kept_as_long_as_the_rest(tmp_path, monkeypatch, days):
    with monkeypatch.context() as patch:
        shift_clock(patch, days)
        file = OpenFile(tmp_path)
        file.append(LINE)
        file.close()
    assert [expire(tmp_path, 30), expire(tmp_path, 0)] == [0, 1]


def test_a_file_with_an_old_name_is_kept_if_it_was_written_lately(tmp_path):
    begun(tmp_path, 32).touch()
    assert expire(tmp_path, 30) == 0


def test_a_hung_volume_holds_lists_briefly_and_writes_until_their_timeout(tmp_path, monkeypatch):
    thaw, pwrite, board = threading.Event(), os.pwrite, Board(1)
    monkeypatch.setattr(os, "pwrite", lambda *arguments: thaw.wait(60) and pwrite(*arguments))

    def counted(name):
        samples = (sample for family in board.collect() for sample in family.samples)
        return {s.labels["kind"]: s.value for s in samples if s.name == name and s.labels["kind"] != "upkeep"}

    async def scenario(opened):
        await opened.append_rank(LINE)
        await asyncio.sleep(0.01)
        with pytest.raises(StopIteration):  # the next does not wait at all
            opened.append_rank(LINE).send(None)
        for kind in ("event", "erasure"):
            with pytest.raises(JournalError, match="did not answer"):
                await opened.append(kind, LINE)
        await until(lambda: counted("aha_journal_failures_total") == {"rank": 1, "event": 1, "erasure": 0})
        thaw.set()
        await opened.append("event", LINE)
        await until(lambda: counted("aha_journal_lines_total") == {"rank": 1, "event": 1, "erasure": 1})

    monkeypatch.setattr(os, "fsync", lambda _: None)  # a busy disk would take longer than the timeout
    run(tmp_path, scenario, board, rank_seconds=0.01, write_seconds=0.5)
    assert len(journaled(tmp_path)) == 3


def test_a_volume_whose_locks_keep_readers_out_is_refused(tmp_path, monkeypatch):
    def read_as_on_smb(path):
        with journal.claim(path) as free:
            if not free:
                raise PermissionError

    check_folder(tmp_path)
    monkeypatch.setattr(Path, "read_bytes", read_as_on_smb)
    with pytest.raises(AhaError, match=r"SMB.*NFS"):
        check_folder(tmp_path)
    assert not list(tmp_path.iterdir())
