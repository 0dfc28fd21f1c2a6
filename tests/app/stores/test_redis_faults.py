"""Redis when it is down, frozen, full, demoted or resharded. Time limits only catch a hang."""

import asyncio
import os
import time
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from redis.crc import key_slot

from app.stores import late_links, redis_pipelines, redis_store
from app.stores.base import StoreUnavailableError, Write
from app.stores.redis_steps import LINKS, erasure_key, session_key, user_key
from ranker import timestamps
from ranker.events import CLICK
from ranker.ids import NONE
from ranker.requests.models import Event
from ranker.requests.records import to_records
from tests.app.stores.rig import (
    DAY,
    click,
    clicked,
    event,
    eventually,
    identities,
    in_loop,
    opened,
    restricted,
    until,
)
from tests.redis_servers import (
    HOST,
    REDIS,
    REDIS_6,
    VALKEY,
    RedisCluster,
    RedisServer,
    cluster,
    free_cluster_port,
)


@pytest.fixture
def server(request):
    with RedisServer(persistent=True, program=getattr(request, "param", REDIS)) as server:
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


@asynccontextmanager
async def moving_name(leads_to):
    """A port that stands for a host name: each new connection goes to the last server in the list."""

    async def carry(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        their_reader, their_writer = await asyncio.open_connection(HOST, leads_to[-1].port)
        await asyncio.gather(carry(reader, their_writer), carry(their_reader, writer))

    async with await asyncio.start_server(connect, HOST, 0) as listener:
        yield f"redis://{HOST}:{listener.sockets[0].getsockname()[1]}"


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
    monkeypatch.setattr(redis_pipelines, "MAX_WAITING", 100)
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


@pytest.mark.parametrize(("tasks", "seconds"), [(1, 0.06), (64, 0.001)])
@in_loop
async def test_our_own_busy_loop_is_not_taken_for_a_timeout(tasks, seconds):
    async def score():
        while True:
            await asyncio.sleep(0)
            time.sleep(seconds)

    with RedisServer(tls=True, password="secret") as server:  # the longest handshake
        async with opened(server.url, read_timeout=0.05) as store:
            scoring = [asyncio.create_task(score()) for _ in range(tasks)]
            for _ in ("opening the connection", "on the open connection"):
                assert await store.read(1, 2) == (b"", b"")
            for task in scoring:
                task.cancel()


@pytest.mark.parametrize("server", [REDIS, REDIS_6, VALKEY], indirect=True)
@in_loop
async def test_a_full_redis_refuses_writes_but_still_reads_and_erases(server):
    async with opened(server.url) as store:
        await store.append([Write(1, 2, click(1)), Write(3, 2, click(2))])
        server.client.config_set("maxmemory", 1)
        for user in (2, NONE):
            await assert_unavailable(store.append([Write(1, user, click(3))]), "OOM.*maxmemory-policy")
        await store.erase_session(1)
        assert clicked(await store.read(1, 2)) == [(3, 2)]


@in_loop
async def test_a_read_does_not_wait_for_its_link_which_is_written_once_redis_takes_it(server, monkeypatch):
    monkeypatch.setattr(late_links, "RETRY_PAUSE", 0.02)
    async with opened(server.url) as store:
        await store.append([Write(1, NONE, event(1))])
        server.client.config_set("maxmemory", 1)
        server.client.client_pause(60_000, all=False)
        for _ in range(3):
            assert identities(await store.read(1, 2)) == [1]
        server.client.client_unpause()
        await until(lambda: "errorstat_OOM" in server.client.info("errorstats"))
        server.client.config_set("maxmemory", 0)
        await until(lambda: server.client.exists(user_key(2) + LINKS))
    async with opened(server.url) as other:
        await other.erase_user(2)
    assert server.client.keys() == [erasure_key(2)]


@pytest.mark.parametrize("server", [REDIS, REDIS_6, VALKEY], indirect=True)
@in_loop
async def test_an_erasure_reaches_a_session_whose_link_a_full_redis_refuses(server):
    async with opened(server.url) as store, opened(server.url) as eraser:
        await store.append([Write(session, NONE, event(1)) for session in (1, 3)])
        server.client.config_set("maxmemory", 1)
        await store.read(1, 2)
        await eraser.erase_user(2)
        await until(lambda: not server.client.exists(session_key(1)))
        assert identities(await store.read(3, NONE)) == [1]


@pytest.mark.parametrize("lead", [-32 * DAY, -5_000, 5_000, 32 * DAY])
@in_loop
async def test_a_replica_with_a_wrong_clock_goes_by_that_of_redis(server, monkeypatch, lead):
    def stamped(identity):
        look = {"session_id": "s", "action_type": "interaction item image", "reference": "1"}
        [timestamp] = to_records([Event.model_validate(look)])["timestamp"]
        return [Write(1, 2, click(identity, timestamp))]

    true_time = time.time_ns
    monkeypatch.setattr(timestamps, "_correction_ms", 0)
    async with opened(server.url) as store:
        await store.append(stamped(1))
    monkeypatch.setattr(time, "time_ns", lambda: true_time() + lead * 1_000_000)
    async with opened(server.url) as store:
        await until(lambda: abs(timestamps.now_ms() - true_time() / 1e6) < 1_000)
        await asyncio.sleep(0.15)  # clocks within 0.1 seconds agree
        await store.append(stamped(2))
        state = await store.read(1, 2)
    assert (identities(state), clicked(state)) == ([1, 2], [(1, 1), (1, 2)])
    assert np.frombuffer(state.clicks, CLICK)["timestamp"].max() < true_time() / 1e6 + 1_000


@pytest.mark.parametrize("server", [REDIS, REDIS_6, VALKEY], indirect=True)
@in_loop
async def test_a_demoted_redis_is_left_for_the_master_that_its_name_now_leads_to(server):
    leads_to = [server]
    with RedisServer() as master:
        async with moving_name(leads_to) as url, opened(url) as store:
            await store.append([Write(1, 2, click(1))])
            server.client.replicaof(HOST, master.port)
            leads_to.append(master)
            await store.append([Write(1, 2, click(2))])
            assert clicked(await store.read(1, 2)) == [(1, 2)]


@pytest.mark.parametrize("server", [REDIS, REDIS_6, VALKEY], indirect=True)
@pytest.mark.parametrize(
    ("rule", "named"), [("-evalsha", "EVALSHA"), ("-script -eval", "EVAL"), ("-zadd", "a command")]
)
@in_loop
async def test_a_denied_command_is_reported(server, rule, named):
    async with opened(restricted(server, *rule.split())) as store:
        await assert_unavailable(store.append([Write(1, 2, click(1))]), f"ACL denies ({named}|ZADD)")


@pytest.mark.parametrize("denied", ["-script", "-eval -info -scan -zscore -zrange"])
@in_loop
async def test_events_and_rankings_need_no_command_that_the_first_release_did_without(server, denied):
    async with opened(restricted(server, *denied.split())) as store:
        await store.append([Write(1, 2, click(1)), Write(3, NONE, event(1))])
        assert clicked(await store.read(3, 2)) == [(1, 1)]
    assert server.client.zcard(user_key(2) + LINKS) == 2


@pytest.mark.parametrize(("rule", "named"), [("-cluster|slots", "CLUSTER SLOTS"), ("-command", "COMMAND")])
@in_loop
async def test_a_command_that_only_a_cluster_needs_is_reported_if_denied(shards, rule, named):
    async with opened(restricted(shards, rule), cluster=True) as store:
        await assert_unavailable(store.read(1, NONE), f"ACL denies {named}")


@in_loop
async def test_one_server_taken_for_a_cluster_says_so(server):
    async with opened(server.url, cluster=True) as store:
        await assert_unavailable(store.read(1, NONE), "unset AHA_REDIS_CLUSTER")


@in_loop
async def test_a_cluster_takes_every_tls_parameter(shards):
    certificate = shards.servers[0].certificate
    more = f"&ssl_ca_path={certificate.parent}&ssl_certfile={certificate}&ssl_password=unused"
    async with opened(
        f"{shards.url}{more}&ssl_keyfile={certificate.with_suffix('.key')}", cluster=True
    ) as store:
        await store.append([Write(s, s, click(1)) for s in range(1, 31)])


@pytest.mark.parametrize("server", [REDIS, REDIS_6], indirect=True)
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
    async with opened(restricted(shards), cluster=True) as store:
        await store.append([Write(1, 2, click(1))])
        cluster(target, "SETSLOT", slot, "IMPORTING", cluster(source, "MYID"))
        cluster(source, "SETSLOT", slot, "MIGRATING", cluster(target, "MYID"))
        source.client.migrate(HOST, target.port, [key], 0, 5000, auth="secret")
        target.client.script_flush()
        writing = asyncio.create_task(store.append([Write(1, 2, click(2))]))

        def refusals():  # while the session's two keys are apart
            counts = [
                server.client.info("errorstats").get("errorstat_TRYAGAIN") for server in (source, target)
            ]
            return sum(count["count"] for count in counts if count)

        await until(lambda: writing.done() or refusals() > 20)  # more than redis-py puts up with
        assert identities(await store.read(1, 2)) == [1]
        source.client.migrate(HOST, target.port, [key + LINKS], 0, 5000, auth="secret")
        await writing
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


@in_loop
async def test_it_leaves_a_frozen_master_once_that_is_replaced(shards):
    frozen = shards.masters[1]
    writes = [Write(s, s, click(1)) for s in range(1, 31)]
    async with opened(shards.url, cluster=True, read_timeout=1, write_timeout=1) as store:
        await eventually(lambda: store.append(writes))
        frozen.freeze()
        try:
            await eventually(lambda: store.append(writes), seconds=30)
        finally:
            frozen.thaw()


@in_loop
async def test_it_starts_and_erases_while_the_first_shard_is_down():
    with RedisCluster(replicas=False) as shards:
        dead = shards.servers[0]
        session = next(s for s in range(1, 99) if shards.master_of(session_key(s)) is not dead)
        dead.stop()
        async with opened(shards.servers[1].url, cluster=True) as store:
            await store.append([Write(session, NONE, event(1))])
            assert identities(await store.read(session, NONE)) == [1]
            await store.erase_session(session)
            assert identities(await store.read(session, NONE)) == []


@in_loop
async def test_a_cluster_whose_every_address_changed_is_found_by_its_name():
    with ExitStack() as stack:
        old, new = (
            stack.enter_context(RedisServer(settings={"cluster-enabled": "yes"}, port=free_cluster_port()))
            for _ in range(2)
        )
        for server in (old, new):
            server.client.config_set("cluster-announce-ip", HOST)
            cluster(server, "ADDSLOTS", *range(16384))
        leads_to = [old]
        async with moving_name(leads_to) as url, opened(url, cluster=True) as store:
            await eventually(lambda: store.append([Write(1, NONE, event(1))]))
            leads_to.append(new)
            old.stop()
            await eventually(lambda: store.append([Write(1, NONE, event(2))]))
        assert new.client.exists(session_key(1))


@in_loop
async def test_a_call_does_not_wait_for_the_later_ones_in_its_pipeline(server):
    async with opened(server.url) as store:
        commands = ("ECHO", b"first"), ("BLPOP", b"later", 0)
        first, later = (asyncio.create_task(store._redis.run([command])) for command in commands)
        assert await asyncio.wait_for(first, 10) == [b"first"]
        server.client.rpush("later", "now")
        assert await later == [(b"later", b"now")]
