import asyncio
import json
import threading
from types import SimpleNamespace

import pytest

from app.errors import OverloadedError
from app.health.drift import Drift
from app.limits import MAX_EXPLANATIONS, MAX_LONG_LISTS
from app.live import Loaded
from app.metrics import Board, Metrics
from app.ranking import Ranker
from app.scoring import SHORT_LIST, Scoring
from app.stores import open_store
from ranker.bundle import registry
from ranker.bundle.bundle import load_bundle


@pytest.mark.parametrize(
    ("slow", "places"), [((SHORT_LIST + 1, False), MAX_LONG_LISTS), ((3, True), MAX_EXPLANATIONS)]
)
def test_long_lists_and_explanations_queue_up_to_a_bound_and_hold_up_no_other(models, tmp_path, slow, places):
    real, release = load_bundle(registry.current_bundle(models), "cpu"), threading.Event()

    def score(lists, beside=None):
        assert len(lists.impressions) <= SHORT_LIST or release.wait(60)
        return real.score(lists, beside)

    def reasons(_lists, _scores, rows):
        assert release.wait(60)
        return [{}] * len(rows)

    async def scenario():
        store = open_store(None, cluster=False, data_dir=tmp_path, read_timeout=30, write_timeout=30)
        bundle = SimpleNamespace(version="held", score=score, schema=real.schema)
        held = Loaded(bundle, SimpleNamespace(explain=reasons), Drift(real))
        live = SimpleNamespace(current=held)
        metrics = Metrics(Board(1), 0)
        ranker = Ranker(store, Scoring(live, metrics), None, metrics)

        async def rank(length, explain):
            hotels = {"impressions": list(range(length)), "prices": [9] * length}
            body = json.dumps({"session_id": 1, "explain": explain, **hotels})
            return len((await ranker.rank(body.encode(), "")).order.items)

        queued = asyncio.gather(*(rank(*slow) for _ in range(places)))
        await asyncio.sleep(0)
        with pytest.raises(OverloadedError):
            await rank(*slow)
        assert await rank(SHORT_LIST, False) == SHORT_LIST
        release.set()
        assert {*await queued, await rank(*slow)} == {slow[0]}
        await store.close()

    asyncio.run(scenario())
