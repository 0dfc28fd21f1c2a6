"""Redis when it is down, frozen, full, demoted or resharded. Time limits only catch a hang."""

import asyncio
import os
import time
from pathlib import Path

import pytest
from redis.crc import key_slot

from app.stores import redis_node, redis_store
from app.stores.base import StoreUnavailableError, Write
from app.stores.redis_store import LINKS, session_key
from ranker.ids import NONE
from tests.app.stores.rig import click, clicked, event, eventually, identities, in_loop, opened
from tests.redis_servers import HOST, RedisCluster, RedisServer, cluster


@pytest.fixture
def server():
    with RedisServer(persistent=True) as server:
        yield server


@pytest.fixture(scope="module")
def whole_cluster():
    with RedisCluster(password="secret", tls=True) as servers:
        yield servers


@pytest.fixture
def shards(whole_cluster):
    whole_cluster.start()
    for master in whole_cluster.masters:
        master.client.flushall()
    return whole_cluster


async def assert_unavailable(call, match=None):
    with pytest.raises(StoreUnavailableError, match=match):
        await asyncio.wait_for(call, 3)


@in_loop
async def test_it_starts_without_redis_and_follows_it_through_restarts(server):
    server.stop()
    async with opened(server.url) as store:
        for identity in (1, 2):
            await assert_unavailable(store.read(1, 2))
            await assert_unavailable(store.append([Write(1, 2, click(9))]))
            await assert_unavailable(store.erase_user(2))
            server.start()
            await store.append([Write(1, 2, click(identity))])
            assert identities(await store.read(1, 2)) == [1, 2][:identity]
            server.stop()


@in_loop
async def test_flushed_scripts_and_closed_connections_fail_no_request(server):
    async with opened(server.url) as store:
        await store.append([Write(1, 2, click(1))])
        server.client.script_flush()
        await store.append([Write(1, 2, click(i, 5)) for i in range(2, 250)])
        server.client.client_kill_filter(_type="normal", skipme=True)
        await asyncio.sleep(0.05)
        assert identities(await store.read(1, 2)) == list(range(1, 250))


@in_loop
async def test_late_replies_from_a_frozen_redis_go_to_nobody(server):
    async with opened(server.url, read_timeout=0.05, write_timeout=0.3) as store:
        await eventually(lambda: store.append([Write(s, s, click(s)) for s in range(1, 41)]))
        server.freeze()
        await asyncio.gather(*(assert_unavailable(store.read(s, s)) for s in range(1, 21)))
        await assert_unavailable(store.append([Write(1, 1, click(1))]))
        abandoned = asyncio.create_task(store.read(40, 40))
        await asyncio.sleep(0)
        abandoned.cancel()
        server.thaw()
        for s in range(21, 41):
            assert clicked(await eventually(lambda s=s: store.read(s, s))) == [(s, s)]


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts open files in /proc")
@in_loop
async def test_a_frozen_redis_gathers_neither_sockets_nor_commands(server, monkeypatch):
    monkeypatch.setattr(redis_store, "MIN_PATIENCE", 0)
    monkeypatch.setattr(redis_node, "MAX_WAITING", 100)
    batch = [Write(1, NONE, event(1) * 200_000)]  # more than the kernel's buffers take
    async with opened(server.url, read_timeout=0.05, write_timeout=0.05) as store:
        await eventually(lambda: store.read(1, NONE))
        before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
        server.freeze()
        failures = await asyncio.gather(*(store.read(1, NONE) for _ in range(150)), return_exceptions=True)
        assert sum("Too many" in str(failure) for failure in failures) == 50
        for _ in range(10):
            await assert_unavailable(store.append(batch))
        assert len(os.listdir("/proc/self/fd")) <= before + 1  # noqa: PTH208
        server.thaw()
        await eventually(lambda: store.read(1, NONE))


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize(("tasks", "seconds"), [(1, 0.06), (64, 0.001)])
@in_loop
async def test_our_own_busy_loop_is_not_taken_for_a_timeout(secure, tasks, seconds):
    async def score():
        while True:
            await asyncio.sleep(0)
            time.sleep(seconds)

    with RedisServer(tls=secure, password="secret" if secure else None) as server:
        async with opened(server.url, read_timeout=0.05) as store:
            scoring = [asyncio.create_task(score()) for _ in range(tasks)]
            for _ in ("opening the connection", "on the open connection"):
                assert await store.read(1, 2) == (b"", b"")
            for task in scoring:
                task.cancel()


@in_loop
async def test_a_full_redis_refuses_writes_but_still_reads_and_erases(server):
    async with opened(server.url) as store:
        await store.append([Write(1, 2, click(1)), Write(3, 2, click(2))])
        server.client.config_set("maxmemory", 1)
        for user in (2, NONE):
            await assert_unavailable(store.append([Write(1, user, click(3))]), "OOM")
        await store.erase_session(1)
        assert clicked(await store.read(1, 2)) == [(3, 2)]


@in_loop
async def test_a_demoted_redis_is_unavailable_until_it_is_promoted(server):
    with RedisServer() as master:
        async with opened(server.url) as store:
            server.client.replicaof(HOST, master.port)
            await assert_unavailable(store.append([Write(1, 2, click(1))]), "READONLY")
            server.client.replicaof("NO", "ONE")
            await eventually(lambda: store.append([Write(1, 2, click(2))]))
            assert identities(await store.read(1, 2)) == [2]


@in_loop
async def test_a_cluster_taken_for_one_server_says_so(shards):
    async with opened(shards.url) as store:
        elsewhere = next(s for s in range(1, 99) if shards.master_of(session_key(s)) is not shards.servers[0])
        await assert_unavailable(store.read(elsewhere, NONE), "AHA_REDIS_CLUSTER")
        await assert_unavailable(store.append([Write(1, 2, click(1))]), "AHA_REDIS_CLUSTER")


@in_loop
async def test_a_frozen_shard_fails_only_its_own_sessions(shards):
    frozen = shards.masters[1]
    healthy = [s for s in range(1, 31) if shards.master_of(session_key(s)) is not frozen]
    async with opened(shards.url, cluster=True, read_timeout=0.3, write_timeout=0.6) as store:
        await eventually(lambda: store.append([Write(s, NONE, event(1)) for s in range(1, 31)]))
        frozen.freeze()
        try:
            writes = [Write(s, user, event(2)) for s in range(1, 31) for user in (s, NONE)]
            await assert_unavailable(store.append(writes))
            for s in healthy:
                assert identities(await store.read(s, NONE)) == [1, 2]
        finally:
            frozen.thaw()


@in_loop
async def test_a_session_is_followed_while_its_slot_migrates(shards):
    key = session_key(1)
    source, slot = shards.master_of(key), key_slot(key)
    target = next(master for master in shards.masters if master is not source)
    async with opened(shards.url, cluster=True) as store:
        await store.append([Write(1, 2, click(1))])
        cluster(target, "SETSLOT", slot, "IMPORTING", cluster(source, "MYID"))
        cluster(source, "SETSLOT", slot, "MIGRATING", cluster(target, "MYID"))
        source.client.migrate(HOST, target.port, [key, key + LINKS], 0, 5000, auth="secret")
        target.client.script_flush()
        await store.append([Write(1, 2, click(2))])
        assert identities(await store.read(1, 2)) == [1, 2]
        for master in (target, *shards.masters):
            cluster(master, "SETSLOT", slot, "NODE", cluster(target, "MYID"))
        assert identities(await store.read(1, 2)) == [1, 2]


@pytest.mark.parametrize("crash", [False, True])
@in_loop
async def test_it_follows_a_failover(shards, crash):
    async with opened(shards.url, cluster=True) as store:
        await store.append([Write(s, s, click(1)) for s in range(1, 31)])
        shards.fail_over(shards.masters[0], crash=crash)
        await eventually(lambda: store.append([Write(s, s, click(2)) for s in range(1, 31)]))
        for s in range(1, 31):
            assert clicked(await store.read(s, s)) == [(s, 1), (s, 2)]
