import asyncio
import json
import threading
from types import SimpleNamespace

import pytest

from app.errors import OverloadedError
from app.limits import MAX_LONG_LISTS
from app.live import Loaded
from app.metrics import Board, Metrics
from app.scoring import SHORT_LIST, Scoring
from app.service import Service
from app.stores import open_store
from ranker import registry
from ranker.bundle import load_bundle


def test_long_lists_queue_up_to_a_bound_and_hold_up_no_short_one(models, tmp_path):
    real, release = load_bundle(registry.current_bundle(models), "cpu"), threading.Event()

    def score(lists):
        assert len(lists.impressions) <= SHORT_LIST or release.wait(60)
        return real.score(lists)

    async def scenario():
        store = open_store(None, cluster=False, data_dir=tmp_path, read_timeout=30, write_timeout=30)
        live = SimpleNamespace(current=Loaded(SimpleNamespace(version="held", score=score), None))
        metrics = Metrics(Board(1), 0)
        service = Service(store, Scoring(live, metrics), None, metrics)

        async def rank(length):
            body = json.dumps({"session_id": 1, "impressions": list(range(length)), "prices": [9] * length})
            return len((await service.rank(body.encode(), {"request_id": ""}))["items"])

        queued = asyncio.gather(*(rank(SHORT_LIST + 1) for _ in range(MAX_LONG_LISTS)))
        await asyncio.sleep(0)
        with pytest.raises(OverloadedError):
            await rank(SHORT_LIST + 1)
        assert await rank(SHORT_LIST) == SHORT_LIST
        release.set()
        assert {*await queued, await rank(SHORT_LIST + 1)} == {SHORT_LIST + 1}
        await store.close()

    asyncio.run(scenario())
