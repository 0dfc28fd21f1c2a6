"""Today's service gives the answers that 0.1.0 gave, from the state that it stored. See `record_state.py`."""

import json
import shutil
from pathlib import Path

import httpx
import pytest

from tests.redis_servers import RedisServer
from tests.service import running_service

HERE = Path(__file__).parent
LISTS = [json.loads(line) for line in (HERE / "state/lists.jsonl").read_text().splitlines()]
TOLERANCE = 1e-5  # the network's sums differ a little between processors


@pytest.fixture(params=["sqlite", "redis"])
def store_settings(request, tmp_path):
    state = shutil.copytree(HERE / "state", tmp_path / "state")
    if request.param == "sqlite":
        yield {"AHA_DATA_DIR": state}
    else:
        with RedisServer(settings={"dir": state}) as redis:
            yield {"AHA_REDIS_URL": redis.url}


def scores(items):
    return pytest.approx({item["item_id"]: item["score"] for item in items}, abs=TOLERANCE)


def test_it_ranks_as_it_did_and_can_be_erased(store_settings, tmp_path):
    shutil.copytree(HERE / "bundle", tmp_path / "models/released")
    (tmp_path / "models/current").write_text("released\n")
    settings = store_settings | {"AHA_READ_TIMEOUT_MS": 10_000, "AHA_WRITE_TIMEOUT_MS": 10_000}
    with (
        running_service(tmp_path / "models", settings) as service,
        httpx.Client(base_url=service.url, timeout=60) as client,
    ):

        def rank(body, **changes):
            items = client.post("/rank", json=body | changes).json()["items"]
            return {item["item_id"]: item["score"] for item in items}

        for released in LISTS:
            assert rank(released["body"]) == scores(released["items"])

        strangers = [rank(released["body"], session_id="new", user_id="new") for released in LISTS]
        known = [
            one for one, stranger in zip(LISTS, strangers, strict=True) if stranger != scores(one["items"])
        ]
        assert {one["body"]["session_id"].startswith("after") for one in known} == {False, True}  # both count
        for user in {released["body"]["user_id"] for released in LISTS}:
            assert client.delete(f"/users/{user}").status_code == 204
        assert [rank(released["body"]) for released in LISTS] == strangers
