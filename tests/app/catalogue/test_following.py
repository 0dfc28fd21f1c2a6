"""Machines that share a store and a journal, each with a copy of its own."""

import asyncio
import shutil
from contextlib import asynccontextmanager
from itertools import count
from types import SimpleNamespace

import orjson
import pytest

from app.catalogue import follower, pacing, restorer
from app.catalogue.copy import Copy
from app.catalogue.history import History
from app.catalogue.hotels import open_catalogue
from app.errors import UnconfirmedError
from app.metrics import Board, Metrics
from app.settings import Settings
from app.stores.redis_hotels import ORDER, ROWS, RedisHotels
from ranker.catalogue.changes import merged
from ranker.catalogue.entries import entries_of, table_of
from ranker.catalogue.files import FOLDER, Cursor, add_part, merge_small, parts_in, paths_in
from ranker.journal.erasures import remove_erased
from ranker.site import NO_SITE
from tests.app.stores.rig import in_loop, opened, until
from tests.hotel_changes import change
from tests.redis_servers import RedisServer


@pytest.fixture
def redis():
    with RedisServer() as server:
        yield server


@pytest.fixture
def machine(redis, tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(follower, "PATIENCE", 20)
    (tmp_path / "journal").mkdir()

    @asynccontextmanager
    async def start(name, journal=True):
        settings = Settings(data_dir=tmp_path / name, journal=tmp_path / "journal" if journal else None)
        live, metrics = SimpleNamespace(current=None), Metrics(Board(1), 0)
        async with (
            opened(redis.url) as store,
            open_catalogue(store.hotels, live, NO_SITE, settings, metrics) as it,
        ):
            yield it

    return start


def kms(tables):
    """Of every change, in the order of their versions."""
    changes = merged(tables)
    entries = sorted(entries_of(changes, range(len(changes))), key=lambda entry: entry.version)
    return [orjson.loads(entry.text or b"{}").get("km") for entry in entries]


def many(hotels):
    return orjson.dumps([{"item_id": i, "km": i} for i in range(hotels)])


@in_loop
async def test_a_site_without_a_catalogue_gets_no_file_and_no_key(machine, redis, tmp_path):
    async with machine("one") as one:
        assert (await one.get("a"), one.tables()) == (None, ())
    assert (list(tmp_path.rglob("*")), redis.client.keys()) == ([tmp_path / "journal"], [])


@in_loop
async def test_other_machines_follow_and_workers_share_their_files(machine, tmp_path):
    async with machine("one") as one, machine("two") as worker, machine("two") as other_worker:
        await one.post(many(2 * follower.PAGE + 1))
        await until(
            lambda: all(sum(map(len, it.tables())) > 2 * follower.PAGE for it in (worker, other_worker))
        )
        await until(lambda: len(paths_in(tmp_path / "two" / FOLDER)) <= 2)
    assert sum(len(part.changes) for part in parts_in(tmp_path / "two" / FOLDER)) == 2 * follower.PAGE + 1
    async with machine("three", journal=False) as three:
        assert kms(three.tables()) == list(range(2 * follower.PAGE + 1))


@in_loop
async def test_the_journal_keeps_each_change_once(machine, tmp_path):
    async with machine("one") as one, machine("two"):
        for km in (1, 2, 2, 3):
            await one.put("a", orjson.dumps({"km": km}))
        await one.delete("a")
    async with machine("three"), machine("one"):
        pass
    tables = [part.changes for part in parts_in(tmp_path / "journal" / FOLDER)]
    assert (kms(tables), sum(map(len, tables))) == ([1, 2, 3, None], 4)


@in_loop
async def test_with_the_store_down_the_last_known_serves_even_after_a_restart(machine, redis):
    async with machine("one") as one:
        await one.put("a", b'{"km": 1}')
        redis.stop()
        with pytest.raises(UnconfirmedError):
            await one.put("a", b'{"km": 2}')
    async with machine("one", journal=False) as again, machine("new") as new:
        assert await again.get("a") == await new.get("a") == {"item_id": "a", "properties": [], "km": 1}


@pytest.mark.parametrize("survivor", ["a running machine", "a copy", "the journal"])
@in_loop
async def test_a_store_that_restarts_empty_gets_its_hotels_back(machine, redis, capfd, survivor):
    async with machine("one") as one:
        await one.post(many(3))
        await one.delete("1")
        if survivor == "a running machine":
            redis.restart()
            await until(lambda: redis.client.zcard(ORDER) == 3)
    if survivor != "a running machine":
        redis.restart()
        async with machine("one", journal=False) if survivor == "a copy" else machine("new"):
            pass
    async with machine("stranger", journal=False) as stranger:
        assert kms(stranger.tables()) == [0, 2, None]
    assert capfd.readouterr().out.count('"catalogue lost"') == 1


@pytest.mark.parametrize("writes_before_eviction", [1, 2])
@in_loop
async def test_a_store_that_evicts_the_hotels_while_they_are_put_back_gets_them_all(
    machine, redis, monkeypatch, capfd, writes_before_eviction
):
    monkeypatch.setattr(restorer, "BATCH", 2)
    monkeypatch.setattr(restorer, "FIRST_REST", 0.01)
    write, writes = RedisHotels.write, count(1)

    async def write_and_evict(store, entries):
        await write(store, entries)
        if next(writes) == writes_before_eviction:
            redis.client.delete(ROWS)

    async with machine("one") as one:
        await one.post(many(6))
        monkeypatch.setattr(RedisHotels, "write", write_and_evict)
        redis.client.delete(ORDER)
        await until(lambda: redis.client.zcard(ORDER) == 6)
    assert "maxmemory-policy" in capfd.readouterr().out


@in_loop
async def test_a_loss_that_was_mended_does_not_alarm_a_new_machine(machine, redis, capfd):
    async with machine("one") as one:
        await one.post(many(3))
        redis.client.flushall()
        await one.get("1")
    async with machine("new"):
        assert capfd.readouterr().out.count('"catalogue lost"') == 1


@pytest.mark.parametrize(("others_take", "pauses_wanted"), [(0, 30), (0.01, 2)])
@in_loop
async def test_reading_hotels_gives_way_to_other_requests_but_is_not_starved(
    machine, monkeypatch, others_take, pauses_wanted
):
    clock = SimpleNamespace(now=0.0)

    def tick():  # so that each hotel takes 0.1 ms
        clock.now += 0.0001
        return clock.now

    monkeypatch.setattr(pacing, "perf_counter", tick)
    async with machine("one") as one:
        posting, pauses = asyncio.create_task(one.post(many(90), dry_run=True)), -1
        while not posting.done():
            pauses, clock.now = pauses + 1, clock.now + others_take
            await asyncio.sleep(0)
    assert (posting.result(), pauses) == (90, pauses_wanted)


@in_loop
async def test_a_damaged_copy_is_read_again(machine, tmp_path):
    async with machine("one") as one:
        await one.post(many(3))
    [path] = paths_in(tmp_path / "one" / FOLDER)
    path.write_bytes(path.read_bytes()[:-20])
    async with machine("one") as one:
        assert kms(one.tables()) == [0, 1, 2]


@in_loop
async def test_a_deleted_copy_serves_whole_until_it_has_been_read_again(tmp_path):
    entries, copy = [change("a", 10, km=1), change("b", 11, km=2)], Copy(tmp_path)
    copy.prepare()
    add_part(copy.folder, table_of(entries), Cursor(1, 11, 0))
    await copy.look()
    copy.parts[0].path.unlink()
    for entry in entries:
        add_part(copy.folder, table_of([entry]), Cursor(1, entry.version, 0))
        await copy.look()
        assert kms(copy.tables) == [1, 2]
    assert len(copy.tables) == 2


@in_loop
async def test_a_change_that_could_not_be_served_is_refused(machine, redis, tmp_path):
    (tmp_path / "a file").touch()
    async with machine("a file") as one:
        with pytest.raises(UnconfirmedError, match="AHA_DATA_DIR"):
            await one.post(many(1))
    assert redis.client.keys() == []


@in_loop
async def test_a_journal_that_fails_gets_the_changes_later(machine, tmp_path, capfd):
    async with machine("one") as one:
        shutil.rmtree(tmp_path / "journal")
        await one.put("a", b'{"km": 1}')
        await one.put("a", b'{"km": 2}')
        await until(lambda: '"kind":"journal"' in capfd.readouterr().out)
        (tmp_path / "journal").mkdir()
    assert kms([part.changes for part in parts_in(tmp_path / "journal" / FOLDER)]) == [1, 2]


def test_history_claims_no_change_that_another_worker_has_yet_to_journal(tmp_path):
    entries = change("a", 10, km=1), change("b", 11, km=2)
    copy = [add_part(tmp_path, table_of([one]), Cursor(1, one.version, one.hotel)) for one in entries]
    history = History(tmp_path, days=30)
    for part in reversed(copy):
        history.add(part, copy)
        changes, cursor = history.latest()
        assert (kms([changes]), cursor) == ([1, 2], copy[1].cursor)


@in_loop
async def test_a_journal_that_holds_only_hotels_is_a_journal(machine, tmp_path):
    async with machine("one") as one:
        await one.post(many(1))
    assert remove_erased(tmp_path / "journal") == (0, 0)


def test_history_forgets_only_what_no_remaining_list_saw(tmp_path):
    for entry in (change("a", 10, km=1), change("b", 11, km=2), change("a", 20, km=3), change("a", 30, km=4)):
        add_part(tmp_path, table_of([entry]), Cursor(1, entry.version, entry.hotel))
    merge_small(parts_in(tmp_path), since=25)
    [part] = parts_in(tmp_path)
    assert (kms([part.changes]), part.cursor.position) == ([2, 3, 4], 30)
