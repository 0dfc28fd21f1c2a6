"""Overload and faults, with handlers whose timing the test controls."""

import asyncio
import json
from collections import Counter

import httpx
import pytest

from app.http import bodies
from app.http.gateway import Gateway
from app.limits import PLACE_BYTES
from app.metrics import Board, Metrics
from app.settings import Settings


def connect(**handlers):
    routes = {f"/{name}": handler for name, handler in handlers.items()}
    gateway = Gateway(routes, None, Settings(max_in_flight=4, api_keys=()), Metrics(Board(1), 0))
    return httpx.AsyncClient(transport=httpx.ASGITransport(gateway), base_url="http://localhost")


async def at_once(_body, _entry):
    return {}


async def stalling(size):
    yield b" " * size
    await asyncio.Event().wait()


def test_a_full_route_sheds_and_leaves_the_other_alone():
    async def scenario():
        thaw = asyncio.Event()

        async def frozen(_body, _entry):
            await thaw.wait()
            return {}

        client = connect(events=frozen, rank=at_once)
        answers = asyncio.as_completed([client.post("/events") for _ in range(10)])
        shed = [await next(answers) for _ in range(6)]
        assert {(answer.status_code, answer.headers["retry-after"]) for answer in shed} == {(503, "1")}
        assert (await client.post("/rank")).status_code == 200
        thaw.set()
        assert [(await answer).status_code for answer in answers] == [200] * 4
        assert (await client.post("/events")).status_code == 200

    asyncio.run(scenario())


@pytest.mark.parametrize(("size", "served"), [(10, 4), (PLACE_BYTES, 2), (7 * PLACE_BYTES, 1)])
def test_a_burst_is_shed_by_weight_even_if_no_request_ever_waits(size, served):
    async def scenario():
        client = connect(rank=at_once)
        return await asyncio.gather(*(client.post("/rank", content=bytes(size)) for _ in range(10)))

    assert Counter(answer.status_code for answer in asyncio.run(scenario())) == {
        200: served,
        503: 10 - served,
    }


def test_stalled_bodies_hold_bounded_memory_for_a_bounded_time(monkeypatch):
    monkeypatch.setattr(bodies, "MAX_UPLOAD_BYTES", 2500)
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.05)

    async def scenario():
        client = connect(rank=at_once)
        for _ in range(2):  # the second round finds the memory given back
            answers = await asyncio.gather(*(client.post("/rank", content=stalling(1000)) for _ in range(3)))
            assert [answer.status_code for answer in answers] == [408, 408, 503]

    asyncio.run(scenario())


def test_a_fault_of_ours_is_logged_and_not_shown(capfd):
    async def faulty(_body, _entry):
        raise RuntimeError("private detail")

    async def scenario():
        return await connect(rank=faulty).post("/rank")

    answer = asyncio.run(scenario())
    entry = json.loads(capfd.readouterr().out)
    assert (answer.status_code, entry["level"], entry["request_id"]) == (
        500,
        "error",
        answer.headers["x-request-id"],
    )
    assert "private detail" in entry["traceback"]
    assert "private detail" not in answer.text
