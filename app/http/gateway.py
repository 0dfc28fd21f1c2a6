"""What every request passes through: its id, access, limits, shedding, metrics and its log line."""

import asyncio
import os
import traceback
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from logging import ERROR, INFO, WARNING
from time import perf_counter

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import OverloadedError, RetryLaterError
from app.http.access import Access
from app.http.bodies import BodyReader
from app.http.refusals import Headers, RefusalError, refusal_for
from app.limits import PLACE_BYTES
from app.logs import log
from app.metrics import LATENCY, REQUESTS, ROUTES, SHED, STATUSES, Metrics
from app.settings import Settings
from ranker.requests.errors import InvalidRequestError
from ranker.requests.models import Json

# Takes a body and the request's log entry, which holds its id and may be added to.
Handler = Callable[[bytes, Json], Awaitable[Json]]
Answer = list[Message]

_ROUTES = {
    "/rank": "/rank",
    "/events": "/events",
    "/hotels": "/hotels",
    "/model": "/model",
    "/healthz": "probe",
    "/readyz": "probe",
}
_OTHERS_WITH_BODIES = {("/hotels", "POST"), ("/hotels/{id}", "PUT")}


def _route(path: str) -> str:
    """The name for metrics and logs, which must not hold a visitor's id."""
    if path in _ROUTES:
        return _ROUTES[path]
    template = path[: path.find("/", 1)] + "/{id}"
    return template if template in ROUTES else "other"


class Gateway:
    """Answers the POST routes in `handlers` itself, to spare them the cost of a framework."""

    def __init__(
        self, handlers: Mapping[str, Handler], rest: ASGIApp, settings: Settings, metrics: Metrics
    ) -> None:
        self._handlers, self._rest, self._metrics = handlers, rest, metrics
        self._access = Access(settings)
        self._bodies = BodyReader()
        # Each route has its own room, so writes that wait for a frozen store cannot crowd out /rank.
        self._room = dict.fromkeys(ROUTES, settings.max_in_flight)
        self._call_soon = asyncio.get_running_loop().call_soon

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = perf_counter()
        route = _route(scope["path"])
        entry: Json = {"request_id": os.urandom(16).hex(), "method": scope["method"], "route": route}
        try:
            if route == "probe":
                answer = await self._pass_on(scope, receive, entry)
            else:
                answer = await self._serve(route, scope, receive, entry)
        except (RefusalError, InvalidRequestError, RetryLaterError) as error:
            if isinstance(error, OverloadedError):
                self._metrics.count(SHED)
            refusal = refusal_for(error)
            if refusal.cause:
                entry["cause"] = refusal.cause
            answer = _answer(entry, refusal.status, {"detail": refusal.detail}, refusal.headers)
        except Exception:
            entry["traceback"] = traceback.format_exc()
            answer = _answer(entry, 500, {"detail": "A fault in the service. Its log has the cause."})
        # Sending waits for a caller that does not read, so by now the request holds no place and no body.
        for message in answer:
            await send(message)
        self._report(route, entry, perf_counter() - started)

    async def _serve(self, route: str, scope: Scope, receive: Receive, entry: Json) -> Answer:
        headers = dict(scope["headers"])
        self._access.check(scope["method"], scope["path"], headers)
        handler = self._handlers.get(route)
        if handler and scope["method"] != "POST":
            raise RefusalError(405, f"Use POST for {route}.", [(b"allow", b"POST")])
        has_body = handler or (route, scope["method"]) in _OTHERS_WITH_BODIES
        body = await self._bodies.read(headers, receive) if has_body else b""
        if self._room[route] <= 0:
            raise OverloadedError
        places = 1 + len(body) // PLACE_BYTES
        self._room[route] -= places
        try:
            if handler:
                return _answer(entry, 200, await handler(body, entry))
            return await self._pass_on(scope, partial(_again, body) if has_body else receive, entry)
        finally:
            # Requests that never wait would each find the room empty, however many stood behind
            # them. So a place is held until all that arrived in this turn of the loop have asked.
            self._call_soon(self._leave, route, places)

    def _leave(self, route: str, places: int) -> None:
        self._room[route] += places

    async def _pass_on(self, scope: Scope, receive: Receive, entry: Json) -> Answer:
        answer: Answer = []

        async def keep(message: Message) -> None:
            if message["type"] == "http.response.start":
                entry["status"] = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", entry["request_id"].encode())]
            answer.append(message)

        await self._rest(scope, receive, keep)
        return answer

    def _report(self, route: str, entry: Json, seconds: float) -> None:
        status = entry["status"]
        self._metrics.count(REQUESTS, route, status if status in STATUSES else "other")
        self._metrics.observe(LATENCY, route, seconds)
        level = ERROR if "traceback" in entry else WARNING if status >= 400 or "cause" in entry else INFO
        if route != "probe" or level > INFO:
            log(level, "request", ms=round(seconds * 1000, 3), **entry)


async def _again(body: bytes) -> Message:
    return {"type": "http.request", "body": body}


def _answer(entry: Json, status: int, content: Json, extra: Headers = ()) -> Answer:
    body = orjson.dumps(content)
    entry["status"] = status
    headers = [
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(body)),
        (b"x-request-id", entry["request_id"].encode()),
        *extra,
    ]
    return [
        {"type": "http.response.start", "status": status, "headers": headers},
        {"type": "http.response.body", "body": body},
    ]
