"""Erasure on a Redis that evicts keys, and so may have lost the links that erasure follows."""

import asyncio
import functools
import itertools
from contextlib import ExitStack

import pytest
from redis.crc import key_slot

from app.stores import values
from app.stores.base import NeedsOperatorError, StoreUnavailableError, Write
from app.stores.redis_pipelines import Pipelines
from app.stores.redis_steps import LINKS, session_key, user_key
from ranker.events import MAX_EVENTS
from ranker.ids import NONE
from tests.app.stores.rig import (
    DAY,
    HOUR,
    RedisRig,
    click,
    clicked,
    event,
    identities,
    in_loop,
    opened,
    restricted,
    until,
)
from tests.redis_servers import REDIS_6, VALKEY, RedisCluster, RedisServer, cluster

ANNA, BEN, CARL = 101, -102, 103
POLICIES = [f"{keys}-{order}" for keys in ("allkeys", "volatile") for order in ("lru", "lfu", "random")]
SERVERS = {
    "redis": RedisServer,
    "redis 6 cluster": lambda: RedisCluster(replicas=False, program=REDIS_6),
    "valkey": lambda: RedisServer(program=VALKEY),
}
on_one_server = pytest.mark.parametrize("server", ["redis"], indirect=True)


@pytest.fixture(scope="module")
def started():
    """Each kind of server starts once, because a Cluster takes seconds."""
    with ExitStack() as stack:
        yield functools.cache(lambda kind: stack.enter_context(SERVERS[kind]()))


@pytest.fixture
def server(request, started):
    return started(request.param)


@pytest.fixture
def rig(server, monkeypatch):
    return RedisRig(monkeypatch, server)


def evict(rig, policy="allkeys-lru", share=0.5):
    """Have each master evict about this share of its keys, and then stop."""
    for client in (master.client for master in rig.masters):
        client.config_set("maxmemory-policy", policy)
        keep = client.dbsize() * (1 - share)
        while client.dbsize() > keep:
            client.config_set("maxmemory", client.info("memory")["used_memory"] - 2000)
        client.config_set("maxmemory", 0)


def start_evicting(rig):
    """On an empty Redis, so that a test can then choose which keys go."""
    rig.masters[0].client.eval("for i = 1, 9 do redis.call('SET', '{b}' .. i, i) end", 1, "{b}")
    evict(rig, share=1)


def lose(rig, *keys):
    for key in keys:
        (rig.redis.master_of(key) if rig.cluster else rig.redis).client.delete(key)


def everything(rig):
    """Every key's name and content."""
    clients = [master.client for master in rig.masters]
    return {
        key: b"".join(client.zrange(key, 0, -1)) if key.endswith(LINKS) else client.get(key)
        for client in clients
        for key in client.keys("aha:{*")
    }


def traces(stored, session=None, user=None):
    key, packed = (
        (session_key(session), values.ID.pack(session)) if session else (user_key(user), values.ID.pack(user))
    )
    return [name for name, content in stored.items() if name.startswith(key) or packed in content]


@pytest.mark.parametrize(
    ("server", "policy"),
    [
        *(("redis", policy) for policy in [*POLICIES, "volatile-ttl"]),
        ("redis 6 cluster", "volatile-lru"),
        ("valkey", "allkeys-random"),
    ],
    indirect=["server"],
)
@in_loop
async def test_erasure_is_whole_under_every_policy(rig, policy):
    users = range(10_001, 10_201)  # each has the session of its negative number
    async with rig.open() as store:
        await store.append([Write(-user, user, (click if user % 3 else event)(1)) for user in users])
        evict(rig, policy, share=0.3)
        before = everything(rig)
        await asyncio.gather(*map(store.erase_user, users[::2]))
    after = everything(rig)
    assert not [user for user in users[::2] if traces(after, user=user) or session_key(-user) in after]
    others = [session_key(-user) for user in users[1::2]]
    assert all(key in after for key in others if key in before)


LINK_KEYS = [session_key(5001) + LINKS, user_key(ANNA) + LINKS, user_key(BEN) + LINKS]


@on_one_server
@pytest.mark.parametrize("written_since", [None, NONE, BEN])
@in_loop
async def test_a_shared_session_goes_with_its_user_whichever_links_are_lost(rig, written_since):
    start_evicting(rig)
    async with rig.open() as store:
        await store.append([Write(5002, BEN, click(9)), Write(5003, NONE, event(9))])
        for lost in itertools.chain(*(itertools.combinations(LINK_KEYS, n) for n in (1, 2, 3))):
            await store.append([Write(5001, ANNA, event(1)), Write(5001, BEN, click(2))])
            lose(rig, *lost)
            if written_since is not None:
                await store.append([Write(5001, written_since, event(3))])
            await store.erase_user(ANNA)
            left = everything(rig)
            assert session_key(5001) not in left and not traces(left, user=ANNA)
            assert not traces(left, session=5001)
            assert {session_key(5002), session_key(5003), user_key(BEN)} <= left.keys()
            await store.erase_session(5001)


@on_one_server
@pytest.mark.parametrize("link_first", [False, True])
@in_loop
async def test_only_the_users_own_go_of_the_sessions_that_lost_every_link(rig, link_first):
    start_evicting(rig)
    async with rig.open() as store:
        tied = [Write(5001, NONE, event(1)), Write(5001, ANNA, b"")]
        await store.append(tied[::-1] if link_first else tied)
        await store.append([Write(5002, BEN, event(1)), Write(5003, NONE, event(1))])
        lose(rig, *(key for key in everything(rig) if key.endswith(LINKS)))
        await store.erase_user(ANNA)
    assert everything(rig).keys() == {session_key(5002), session_key(5003)}


@on_one_server
@pytest.mark.parametrize("lost_when", ["before it is full", "once it is full"])
@in_loop
async def test_a_full_session_goes_with_its_user_and_strangers_stay(rig, lost_when):
    start_evicting(rig)
    many = b"".join(event(identity) for identity in range(2, MAX_EVENTS + 2))
    async with rig.open() as store:
        await store.append([Write(5001, ANNA, event(1)), Write(5002, BEN, many), Write(5003, NONE, many)])
        if lost_when == "once it is full":
            await store.append([Write(5001, NONE, many)])
        lose(rig, *LINK_KEYS[:2])
        await store.append([Write(5001, CARL, many)])
        await store.erase_user(ANNA)
        assert [(await store.read(s, NONE)).events for s in (5001, 5002, 5003)] == [b"", many, many]

        lose(rig, *(key for key in everything(rig) if key.endswith(LINKS)))  # and the oldest event with them
        await store.erase_user(ANNA)
        assert [(await store.read(s, NONE)).events for s in (5002, 5003)] == [many[len(event(1)) :]] * 2
        await store.erase_user(BEN)
        assert everything(rig).keys() == {session_key(5003)}


@on_one_server
@in_loop
async def test_a_session_with_more_users_than_it_can_name_goes_with_any_of_them(rig):
    start_evicting(rig)
    async with rig.open() as store:
        await store.append([Write(5001, user, event(1)) for user in (*range(1000, 1300), ANNA)])
        lose(rig, *LINK_KEYS[:2])
        await store.erase_user(ANNA)
    assert session_key(5001) not in everything(rig)


@on_one_server
@pytest.mark.parametrize("ours_before", [0, 1, MAX_EVENTS])
@pytest.mark.parametrize("ours_after", [False, True])
@in_loop
async def test_erasure_fails_while_a_session_of_0_1_0_may_be_the_users(rig, ours_before, ours_after):
    start_evicting(rig)
    async with rig.open_released() as released, rig.open() as store:
        await store.erase_user(CARL)  # by now it knows of the evictions
        await store.append([Write(5001, NONE, event(10 + i)) for i in range(ours_before)])
        await released.append([Write(5001, ANNA, event(1000)), Write(5002, ANNA, click(1))])
        lose(rig, *LINK_KEYS[:2])
        rig.wait(DAY - HOUR)
        if ours_after:
            await store.append([Write(5001, BEN, event(1001))])
        await store.append([Write(5003, NONE, event(1))])
        with pytest.raises(NeedsOperatorError, match=r"allkeys-lru.* 1 of the sessions.*24 hours"):
            await store.erase_user(ANNA)
        assert not traces(everything(rig), session=5002)
        assert 1000 in identities(await store.read(5001, NONE))  # it may be a stranger's
        rig.wait(HOUR)
        await store.erase_user(ANNA)
        assert [identities(await store.read(session, NONE)) for session in (5001, 5003)] == [[], [1]]


@on_one_server
@in_loop
async def test_a_session_of_0_1_0_names_its_users_once_we_write_to_it_before_any_eviction(rig):
    async with rig.open_released() as released, rig.open() as store:
        await released.append([Write(5001, ANNA, event(1)), Write(5002, NONE, event(1))])
        await store.append([Write(session, NONE, event(2)) for session in (5001, 5002)])
        rig.redis.client.set("aha:evicted", 1)
        lose(rig, *LINK_KEYS[:2])
        await store.erase_user(ANNA)
    assert everything(rig).keys() == {session_key(5002)}


@on_one_server
@in_loop
async def test_a_session_leaves_every_history_although_its_links_are_lost(rig):
    start_evicting(rig)
    async with rig.open() as store:
        await store.append(
            [Write(session, user, click(user)) for session in (5001, 5002) for user in (ANNA, CARL)]
        )
        lose(rig, session_key(5001) + LINKS, user_key(ANNA) + LINKS)
        await store.erase_session(5001)
        assert not traces(everything(rig), session=5001)
        assert clicked(await store.read(5002, ANNA)) == [(5002, ANNA)]


@on_one_server
@in_loop
async def test_evictions_are_remembered_when_redis_forgets_its_count(rig):
    start_evicting(rig)
    async with rig.open() as store:
        await store.append([Write(5001, ANNA, event(1))])
        await until(lambda: rig.redis.client.exists("aha:evicted"), 5)
    lose(rig, user_key(ANNA) + LINKS)
    rig.redis.client.config_resetstat()
    async with rig.open() as store:
        await store.erase_user(ANNA)
    assert everything(rig) == {}


@on_one_server
@in_loop
async def test_only_a_redis_that_has_evicted_or_will_not_say_is_searched(rig):
    rig.redis.client.config_set("maxmemory-policy", "volatile-lru")
    for rule, searched in (("+info", False), ("-info", True)):
        async with opened(restricted(rig.redis, rule)) as store:
            await store.erase_user(ANNA)
        assert ("cmdstat_scan" in rig.redis.client.info("commandstats")) == searched


@on_one_server
@in_loop
async def test_a_retry_completes_a_search_that_failed_at_any_step(rig, monkeypatch):
    run, steps_left = Pipelines.run, float("inf")

    def failing(*arguments, **named):
        nonlocal steps_left
        if (steps_left := steps_left - 1) == -1:
            raise StoreUnavailableError
        return run(*arguments, **named)

    monkeypatch.setattr(Pipelines, "run", failing)
    start_evicting(rig)
    async with rig.open() as store:
        await store.erase_user(ANNA)  # by now it knows of the evictions
        for steps, lost in itertools.product(range(30), LINK_KEYS[:2]):
            steps_left = float("inf")
            await store.append([Write(5001, ANNA, click(1)), Write(5001, BEN, click(2))])
            lose(rig, lost)
            steps_left = steps
            try:
                await store.erase_user(ANNA)
            except StoreUnavailableError:
                await store.erase_user(ANNA)
            assert everything(rig) == {}
        assert steps_left >= 0  # the last run had steps to spare


@on_one_server
@in_loop
async def test_a_refused_search_fails_the_erasure_and_names_the_policy(rig):
    start_evicting(rig)
    async with opened(restricted(rig.redis, "-scan")) as store:
        with pytest.raises(NeedsOperatorError, match=r"allkeys-lru.*ACL"):
            await store.erase_user(ANNA)


@pytest.mark.parametrize("server", ["redis 6 cluster"], indirect=True)
@in_loop
async def test_a_search_does_not_vouch_for_keys_that_are_moving(rig):
    start_evicting(rig)
    source, slot = rig.redis.master_of(b"elsewhere"), key_slot(b"elsewhere")
    target = next(master for master in rig.masters if master is not source)
    async with rig.open() as store:
        cluster(source, "SETSLOT", slot, "MIGRATING", cluster(target, "MYID"))
        with pytest.raises(StoreUnavailableError, match="moving keys"):
            await store.erase_user(ANNA)
        cluster(source, "SETSLOT", slot, "STABLE")
        await store.erase_user(ANNA)
