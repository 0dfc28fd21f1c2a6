import httpx
import orjson
import pytest

from ranker.exploration import is_explored
from tests.service import running_service

HOTELS = [f"h{i}" for i in range(25)]
SESSIONS = [f"explored-or-not-{i}" for i in range(30)]


@pytest.fixture(scope="module")
def exploring(models, tmp_path_factory):
    journal = tmp_path_factory.mktemp("journal")
    env = {"AHA_DATA_DIR": tmp_path_factory.mktemp("data"), "AHA_READ_TIMEOUT_MS": 10_000}
    with (
        running_service(models, env | {"AHA_JOURNAL": journal, "AHA_EXPLORE": 0.5}) as running,
        httpx.Client(base_url=running.url, timeout=60) as connected,
    ):
        connected.journal = journal
        yield connected


def rank(client, session, **fields):
    request = {
        "session_id": session,
        "timestamp": 1_600_000_000,
        "impressions": HOTELS,
        "prices": [*range(50, 75)],
    }
    return client.post("/rank", json=request | fields).raise_for_status().json()


def test_explored_sessions_get_a_repeatable_change_that_is_journaled(exploring, client):
    answers = {session: rank(exploring, session) for session in SESSIONS}
    lines = (line for path in exploring.journal.glob("*.jsonl") for line in path.read_bytes().splitlines())
    draws = {line.get("request_id"): line.get("explored") for line in map(orjson.loads, lines)}
    changed = 0
    for session, answer in answers.items():
        plain, items, draw = rank(client, session)["items"], answer["items"], draws[answer["request_id"]]
        assert items == rank(exploring, session)["items"]
        assert items[:5] == rank(exploring, session, limit=5)["items"]
        assert sorted(items, key=plain.index) == plain
        assert bool(draw) == is_explored(session, 0.5)
        if items != plain:
            assert draw["probability"] == pytest.approx(0.5 / 2 / 16 / 24)
            changed += 1
    assert 8 < changed < 22


def test_what_the_caller_fixed_is_left_alone(exploring, client):
    changed = 0
    for session in SESSIONS:
        fixed = {"seen": ["h7", " h3"], "pinned": {"h9": 5}}
        items = rank(exploring, session, **fixed)["items"]
        assert [items[i]["item_id"] for i in (0, 1, 4)] == ["h7", "h3", "h9"]
        changed += items != rank(client, session, **fixed)["items"]
        for arm in ("given", "rule"):
            assert [item["item_id"] for item in rank(exploring, session, model=arm)["items"]] == HOTELS
    assert changed
