import gzip
import json
import zlib

import pytest

from app.limits import MAX_BODY_BYTES
from tests.app.probing import LIST, PHOTO, stored


@pytest.mark.parametrize(
    ("coding", "pack"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), (None, gzip.compress), ("utf-8", bytes)],
)
def test_a_packed_body_may_reach_the_limit_once_unpacked(client, coding, pack):
    headers = {"Content-Encoding": coding} if coding else {}
    for size, status in ((MAX_BODY_BYTES, 200), (MAX_BODY_BYTES + 1, 413)):
        body = pack(json.dumps(LIST).encode().ljust(size))
        for content in (body, iter([body[:9], body[9:]])):
            assert client.post("/rank", content=content, headers=headers).status_code == status


def test_a_body_that_cannot_be_unpacked_says_so(client):
    whole = gzip.compress(json.dumps(PHOTO).encode())
    for body in (whole[:-3], whole * 2, whole[:12] + bytes(20)):
        assert "not one whole gzip" in client.post("/events", content=body).json()["detail"]
    assert client.post("/events", content=b"\x1b", headers={"Content-Encoding": "br"}).status_code == 415


def test_events_may_be_json_lines(service, client):
    event = PHOTO | {"session_id": "lines", "city": "}\n{"}
    body = f"\ufeff{json.dumps(event)}\r\n\r\n{json.dumps(event, indent=2)}\n"
    assert client.post("/events", content=body).json() == {"accepted": 2}
    [fault] = client.post("/events", content=body + json.dumps(event | {"step": -1})).json()["detail"]
    assert fault["loc"] == ["body", 2, "step"]
    [(events, _)] = stored(["lines"], data_dir=service.data_dir)
    assert len(events) == 2
