import logging
import traceback

import pytest

from app.stores.base import StoreUnavailableError, Write
from app.stores.redis_url import read_url
from ranker.errors import AhaError
from tests.app.stores.rig import event, identities, in_loop, opened
from tests.redis_servers import HOST, RedisServer

SECRET = "hunter2"


def assert_discreet(error):
    assert SECRET not in "".join(traceback.format_exception(error))
    assert error.__cause__ is error.__context__ is None


@pytest.fixture(scope="module")
def server():
    with RedisServer(password=f"{SECRET} /@#?", tls=True) as server:
        yield server


@pytest.mark.parametrize(
    "url",
    [
        "{0}",
        "http://:{0}@127.0.0.1",
        "redis://:{0}@",
        "redis://user:{0}",
        "redis://:{0}@[::1",
        "redis://:{0}@127.0.0.1:99999",
        "redis://:{0}@127.0.0.1/first",
        "redis://{0}:1/2@127.0.0.1",
        "redis://{0}:1#2@127.0.0.1",
        "redis://{0}:1?2@127.0.0.1",
        "redis://127.0.0.1?db={0}",
        "redis://127.0.0.1?{0}=1",
        "redis://:{0}@127.0.0.1?ssl_cert_reqs=required",
        "rediss://127.0.0.1?ssl_cert_reqs={0}",
        "rediss://:{0}@127.0.0.1?ssl_ca_certs=missing.crt",
        "redis://127.0.0.1?sentinel_password={0}",
        "redis+sentinel://:{0}@127.0.0.1",
        "redis+sentinel://:{0}@127.0.0.1,/main",
        "redis+sentinel://:{0}@127.0.0.1/main/first",
        "redis+sentinel://{0}:1/2@127.0.0.1/0",
        "redis+sentinel://127.0.0.1/main?{0}=1",
        "http+sentinel://:{0}@127.0.0.1/main",
    ],
)
@in_loop
async def test_a_malformed_url_is_refused_without_being_repeated(url):
    with pytest.raises(AhaError, match="AHA_REDIS_URL") as refusal:
        async with opened(url.format(SECRET)):
            pass
    assert_discreet(refusal.value)


@pytest.mark.parametrize("url", [None, "redis://127.0.0.1/3", "redis+sentinel://127.0.0.1/main"])
@in_loop
async def test_a_cluster_needs_a_url_without_a_database(url):
    with pytest.raises(AhaError, match="Cluster"):
        async with opened(url, cluster=True):
            pass


def test_a_sentinel_url_keeps_the_masters_login_apart_from_the_sentinels():
    url = "redis+sentinel://aha:a%2Cb@one,[::1]:7,three:8/my%20master/2?sentinel_password=theirs"
    endpoint = read_url(url, None, cluster=False)
    assert (endpoint.addresses, endpoint.master) == ([("one", 26379), ("::1", 7), ("three", 8)], "my master")
    assert endpoint.options == {"username": "aha", "password": "a,b", "db": 2}
    assert endpoint.sentinel_options == {"username": None, "password": "theirs"}


@in_loop
async def test_the_password_comes_from_the_url_or_the_setting(server):
    async with opened(server.url) as store:
        await store.append([Write(1, 2, event(1))])
    bare = f"rediss://{HOST}:{server.port}/%d?ssl_ca_certs={server.certificate}"
    for database, expected in ((0, [1]), (5, [])):
        async with opened(bare % database, password=f"{SECRET} /@#?") as store:
            assert identities(await store.read(1, 2)) == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda url: url.replace("%20", ""), "password"),
        (lambda url: "rediss://" + url.split("@")[1], "password"),
        (lambda url: url.split("?")[0], "certificate"),
        (lambda url: url.replace(HOST, "localhost"), "certificate"),
    ],
    ids=["wrong password", "no password", "unknown authority", "wrong host name"],
)
@in_loop
async def test_a_refused_connection_names_its_cause_and_no_secret(server, caplog, change, cause):
    caplog.set_level(logging.DEBUG)
    async with opened(change(server.url)) as store:
        with pytest.raises(StoreUnavailableError, match=cause) as failure:
            await store.read(1, 2)
    assert_discreet(failure.value)
    assert SECRET not in caplog.text
