import json
import math
import socket
import time
from pathlib import Path

import pytest

from app import limits as worker_limits
from ranker.events import MAX_CLICKS, MAX_EVENTS, MAX_HOTELS
from ranker.requests import limits
from tests.app.probing import LIST, PHOTO, stored

LONG = limits.MAX_ID_LENGTH + 1
SHARED_FAULTS = [
    *({"session_id": bad} for bad in (None, "", True, 1.5, 2.0**60, [], math.nan, "x" * LONG, 10**LONG)),
    *({"prices": [1, 2, bad]} for bad in (math.nan, math.inf, -1, 1e39, 10**400, True, "inf", "dear", [1])),
    *({"timestamp": bad} for bad in (math.nan, -math.inf, -1, 10**400, True, "soon", [], time.time() + 3e5)),
    *({"impressions": bad} for bad in ([1, 2, None], "1||3", {}, 5, [1] * 1001, "|".join("1" * 1001))),
    {"prices": [1, 2]},
    {"user_id": "x" * LONG},
    {"city": "x" * (limits.MAX_TEXT_LENGTH + 1)},
    {"current_filters": ["x"] * (limits.MAX_FILTERS + 1)},
]
EVENT_FAULTS = [
    *({"action_type": bad} for bad in ("teleport", "", None, 1)),
    *({"step": bad} for bad in (-1, 2**31, 1.5, True, math.nan)),
]
RANK_FAULTS = [
    {"explain": "why"},
    {"model": "newest"},
    {"prices": []},
    *({"seen": bad} for bad in ([None], {}, 5, [1] * 1001)),
    *({"limit": bad} for bad in (0, -1, 1.5, True, "few", [], math.nan, math.inf)),
    *({"pinned": {"1": bad}} for bad in (0, -1, 1.5, True, None, "top")),
    *({"pinned": bad} for bad in (["1"], 1, {"": 1}, {"x" * LONG: 1}, dict.fromkeys(range(1001), 1))),
]


def test_a_bad_field_is_named_and_nothing_is_stored(service, client):
    good = PHOTO | LIST | {"session_id": "refused"}
    for faults, path in ((SHARED_FAULTS + RANK_FAULTS, "/rank"), (SHARED_FAULTS + EVENT_FAULTS, "/events")):
        for fault in faults:
            body, place = (good | fault, ["body"]) if path == "/rank" else ([good, good | fault], ["body", 1])
            answer = client.post(path, content=json.dumps(body))
            assert answer.status_code == 422, fault
            assert [found["loc"][: len(place) + 1] for found in answer.json()["detail"]] == [[*place, *fault]]
    [(events, _)] = stored(["refused"], data_dir=service.data_dir)
    assert len(events) == 0


@pytest.mark.parametrize("path", ["/rank", "/events"])
def test_a_body_that_is_not_the_right_json_is_refused(client, path):
    start = json.dumps(PHOTO | LIST).encode()[:-1]
    endings = (
        b', "city": "\xff"}',
        b', "city": "\\ud800"}',
        b', "x": ' + b"[" * 300 + b"]" * 300 + b"}",
        b"",
    )
    for body in (b"", b"null", b"3", b"[[]]", b"[" * 500_000, *(start + ending for ending in endings)):
        assert client.post(path, content=body).status_code == 422, body[-30:]
    assert client.post(path, content=start + b', "x": ' + b"[" * 199 + b"]" * 199 + b"}").status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_may_reach_its_limit_and_not_pass_it(client, chunked):
    for size, status in ((worker_limits.MAX_BODY_BYTES + 1, 413), (worker_limits.MAX_BODY_BYTES, 200)):
        body = json.dumps(LIST).encode().ljust(size)
        content = iter([body[:1000], body[1000:]]) if chunked else body
        assert client.post("/rank", content=content).status_code == status


def test_a_batch_may_reach_its_limit_and_a_session_stays_bounded(service, client):
    event = PHOTO | {"session_id": "busy"}
    assert client.post("/events", json=[event] * (limits.MAX_BATCH + 1)).status_code == 422
    assert client.post("/events", json=[event] * limits.MAX_BATCH).json() == {"accepted": limits.MAX_BATCH}
    [(events, _)] = stored(["busy"], data_dir=service.data_dir)
    assert len(events) == MAX_EVENTS


def test_an_id_in_a_path_is_checked_too(client):
    assert [client.delete(f"/users/{bad}").status_code for bad in ("x" * LONG, "%ff", "")] == [422, 422, 404]


def test_headers_without_end_are_cut_off(client):
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx: ".ljust(worker_limits.MAX_HEAD_BYTES + 1, b"x"))
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(("method", "ending"), [(b"GET", b"}"), (b"HEAD", b"\r\n\r\n")])
def test_an_answer_arrives_whole_even_if_its_body_is_left_out(client, method, ending):
    with socket.create_connection((client.base_url.host, client.base_url.port), 30) as connection:
        for _ in range(20):
            connection.sendall(method + b" /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            answer = connection.recv(1 << 16)
            assert answer.startswith(b"HTTP/1.1 ") and answer.endswith(ending)


def test_the_table_in_the_docs_has_every_limit():
    table = (Path(__file__).parents[3] / "docs/api.md").read_text().partition("## Limits")[2]
    numbers = [value for name, value in (vars(limits) | vars(worker_limits)).items() if name.isupper()]
    assert [n for n in [*numbers, MAX_HOTELS, MAX_EVENTS, MAX_CLICKS] if f" {n:,} " not in table] == []
