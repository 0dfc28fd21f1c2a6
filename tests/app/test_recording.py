import asyncio

import pytest

from app.backends import open_backends
from app.errors import UnconfirmedError
from app.metrics import Board, Metrics
from app.recording import Recorder
from app.settings import Settings
from ranker.ids import hash_id
from ranker.journal.erasures import find_erased
from ranker.site import NO_SITE
from tests.redis_servers import RedisServer


def test_an_erasure_that_the_store_does_not_confirm_still_reaches_the_journal(tmp_path):
    async def erase(settings):
        metrics = Metrics(Board(1), 0)
        async with open_backends(settings, metrics) as (store, journal):
            await Recorder(store, journal, NO_SITE, metrics).erase("user", "u")

    with RedisServer() as redis:
        redis.stop()
        with pytest.raises(UnconfirmedError, match="The store did not confirm"):
            asyncio.run(erase(Settings(redis_url=redis.url, journal=tmp_path)))
    assert find_erased([tmp_path]).users == {hash_id("u")}
