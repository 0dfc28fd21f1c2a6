import pytest

from app.stores import redis_clients
from app.stores.base import StoreUnavailableError, Write
from app.stores.redis_steps import session_key
from tests.app.stores.rig import (
    click,
    clicked,
    documented_rules,
    eventually,
    in_loop,
    opened,
    restricted,
    until,
)
from tests.redis_servers import HOST, RedisSentinel, RedisServer, wait_until


@pytest.fixture(scope="module")
def guarded():
    """TLS, and a user with the documented rights on each of the two."""
    with (
        RedisServer(password="hunter2", tls=True) as master,
        RedisSentinel(master, "hunter2", password="hunter3", certificate=master.certificate) as sentinel,
    ):
        restricted(master)
        sentinel.client.execute_command(
            "ACL SETUSER", "asker", "on", ">hunter4", *documented_rules("sentinel")
        )
        login = f"sentinel_username=asker&sentinel_password=hunter4&ssl_ca_certs={master.certificate}"
        yield f"rediss+sentinel://aha:word@{HOST}:{sentinel.port}/main/3?{login}", sentinel


@in_loop
async def test_it_reaches_the_master_with_tls_and_two_logins(guarded):
    async with opened(guarded[0]) as store:
        await store.append([Write(1, 2, click(1))])
        assert clicked(await store.read(1, 2)) == [(1, 1)]
        await store.erase_user(2)
        assert clicked(await store.read(1, 2)) == []


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("/main", "/other", "of that name"),
        ("hunter4", "hunter5", "sentinel_password"),
        (":word", ":hunter6", "password"),
    ],
)
@in_loop
async def test_a_wrong_name_or_password_is_reported(guarded, right, wrong, cause):
    async with opened(guarded[0].replace(right, wrong)) as store:
        with pytest.raises(StoreUnavailableError, match=cause) as failure:
            await store.read(1, 2)
    assert "hunter" not in str(failure.value)


@in_loop
async def test_a_sentinel_taken_for_the_master_says_so(guarded):
    async with opened(guarded[1].url) as store:
        for call in (store.read(1, 2), store.append([Write(1, 2, click(1))])):
            with pytest.raises(StoreUnavailableError, match=r"redis\+sentinel://"):
                await call


def visitors(server):
    """The connections of a store, and the one that asks. Those of Sentinels have names."""
    return sum(not client["name"] for client in server.client.client_list(_type="normal"))


@pytest.mark.parametrize("crash", [False, True])
@in_loop
async def test_it_follows_a_failover_past_a_dead_sentinel(monkeypatch, crash):
    monkeypatch.setattr(redis_clients, "SENTINEL_PAUSE", 0.05)
    with RedisServer(settings={"repl-diskless-sync": "no"}) as master, RedisServer() as replica:
        replica.client.replicaof(HOST, master.port)
        wait_until(lambda: replica.client.info()["master_link_status"] == "up", "the replica has its copy")
        with RedisServer() as dead, RedisSentinel(master) as sentinel:
            dead.stop()
            async with opened(f"redis+sentinel://{HOST}:{dead.port},{HOST}:{sentinel.port}/main") as store:
                await store.append([Write(1, 2, click(1))])
                await until(lambda: replica.client.exists(session_key(1)))
                if crash:
                    master.stop()
                else:
                    wait_until(
                        lambda: sentinel.client.execute_command("SENTINEL", "FAILOVER", "main"), "it may"
                    )
                await until(lambda: sentinel.client.sentinel_master("main")["port"] == replica.port)
                if not crash:  # it is still a master, so it is we who have to leave
                    await until(lambda: visitors(master) == 1, 5)
                await eventually(lambda: store.append([Write(1, 2, click(2))]))
                assert clicked(await store.read(1, 2)) == [(1, 1), (1, 2)]
                assert click(2) in replica.client.get(session_key(1))
