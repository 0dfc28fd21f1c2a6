"""What every store must do with the catalogue."""

import contextlib
import sqlite3

import pytest

from app.stores import redis_hotels, sqlite_hotels
from app.stores.base import UnreadableStateError
from app.stores.hotels import PAGE_BYTES, LostHotelsError
from tests.app.stores.rig import in_loop, opened, restricted
from tests.hotel_changes import change, deletion
from tests.redis_servers import REDIS_6, RedisCluster, RedisServer

SERVERS = {
    "sqlite": contextlib.nullcontext,
    "redis": RedisServer,
    "redis6": lambda: RedisServer(program=REDIS_6),
    "cluster": lambda: RedisCluster(replicas=False),
}


class Place:
    """Where a store keeps its hotels."""

    def __init__(self, server, folder):
        self.server, self.folder, self.file = server, folder, folder / sqlite_hotels.FILE_NAME
        self.is_cluster = isinstance(server, RedisCluster)
        self.redis = server and (server.master_of(redis_hotels.ROWS) if self.is_cluster else server).client
        self.restore(None)

    @contextlib.asynccontextmanager
    async def open(self):
        url = self.server and restricted(self.server)
        async with opened(url, cluster=self.is_cluster, data_dir=self.folder) as store:
            yield store.hotels

    def backup(self):
        keys = redis_hotels.ROWS, redis_hotels.ORDER
        return {key: self.redis.dump(key) for key in keys} if self.server else self.file.read_bytes()

    def restore(self, backup):
        if self.server:
            self.redis.flushall()
            for key, value in (backup or {}).items():
                self.redis.restore(key, 0, value)
        else:
            self.file.write_bytes(backup) if backup else self.file.unlink(missing_ok=True)


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    with SERVERS[request.param]() as server:
        yield server


@pytest.fixture
def place(server, tmp_path):
    return Place(server, tmp_path)


def texts(entries):
    return [(entry.hotel, entry.text) for entry in entries]


@in_loop
async def test_changes_come_in_order_and_one_that_changes_nothing_is_passed_over(place):
    async with place.open() as store:
        assert await store.read(None, 9) is None
        assert not place.file.exists()
        await store.write([change("a", km=1), change("b"), deletion("c")])
        first = await store.read(None, 2)
        assert (texts(first.entries), first.more) == (texts([change("a", km=1), change("b")]), True)
        await store.write([change("b"), change("a", km=2), deletion("c")])
        second = await store.read(first.cursor, 9)
        assert (texts(second.entries), second.more) == (texts([deletion("c"), change("a", km=2)]), False)
        versions = [entry.version for entry in first.entries + second.entries]
        assert versions == sorted(set(versions))
        assert await store.read(second.cursor, 9) is None


@in_loop
async def test_a_page_of_large_rows_is_short(place):
    async with place.open() as store:
        await store.write([change(str(i), text="x" * (PAGE_BYTES // 4)) for i in range(6)])
        page = await store.read(None, 9)
        assert (len(page.entries), page.more) == (4, True)


@pytest.mark.parametrize("loses", ["all", "the latest"])
@in_loop
async def test_a_loss_is_noticed_and_what_is_put_back_undoes_no_later_change(place, loses):
    async with place.open() as store:
        await store.write([change("a", km=1)])
        backup = place.backup() if loses == "the latest" else None
        await store.write([change("a", km=2), change("b", km=2), change("c", km=2)])
        known = await store.read(None, 9)
        place.restore(backup)
        await store.write([change("b", km=3)])
        newcomer = await store.read(None, 9)
        with pytest.raises(LostHotelsError):
            await store.read(known.cursor, 9)
        await store.write(known.entries)
        assert (await store.read(newcomer.cursor, 9)).entries == known.entries[::2]


@in_loop
async def test_a_newer_format_is_left_alone(place):
    async with place.open() as store:
        await store.write([change("a")])
        if place.server:
            place.redis.hset(redis_hotels.ROWS, "head", "2:1")
        else:
            with contextlib.closing(sqlite3.connect(place.file)) as database:
                database.execute("PRAGMA user_version = 2")
        before = place.backup()
        for attempt in (store.write([change("b")]), store.read(None, 9)):
            with pytest.raises(UnreadableStateError):
                await attempt
        assert place.backup() == before


@pytest.mark.parametrize("evicted", [redis_hotels.ROWS, redis_hotels.ORDER])
@in_loop
async def test_the_eviction_of_either_key_is_a_loss(evicted):
    with RedisServer() as server:
        async with opened(server.url) as store:
            await store.hotels.write([change("a"), change("b")])
            known = await store.hotels.read(None, 9)
            server.client.delete(evicted)
            with pytest.raises(LostHotelsError):
                await store.hotels.read(known.cursor, 9)
            await store.hotels.write(known.entries)
            assert (await store.hotels.read(None, 9)).entries == known.entries
