"""Play a log against a running service, as the site would have."""

import http.client
import secrets
import time
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import orjson

from ranker.errors import AhaError
from ranker.events import Action
from ranker.ids import NONE
from training.logs.log import SIMULATED_PREFIX, Log
from training.progress import progress

BATCH = 100  # events per post


class Answer(NamedTuple):
    clickout: int  # its index in `Log.clickouts`
    rank: int  # of the hotel clicked, from 1
    seconds: float
    body: dict[str, Any]


class Client:
    """One kept-alive connection. The standard library's adds the least to the latency measured."""

    def __init__(self, url: str, key: str | None = None) -> None:
        self._url, parts = url, urlsplit(url)
        kinds = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
        try:
            self._connection = kinds[parts.scheme](parts.netloc, timeout=30)
        except (KeyError, http.client.InvalidURL):
            raise AhaError("Write the service's URL like http://127.0.0.1:8000.") from None
        self._base = parts.path.rstrip("/")
        self._headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {key}"} if key else {}
        )

    def post(self, route: str, body: Any) -> Any:
        try:
            self._connection.request("POST", self._base + route, orjson.dumps(body), self._headers)
            response = self._connection.getresponse()
            text = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise AhaError(f"No answer from {self._url} ({error}). Is `aha serve` running there?") from error
        if response.status != 200:
            advice = " Give a key with --key or AHA_API_KEY." if response.status == 401 else ""
            raise AhaError(
                f"{route} answered {response.status}: {text[:500].decode(errors='replace')}{advice}"
            )
        return orjson.loads(text)

    def close(self) -> None:
        self._connection.close()


def replay(log: Log, client: Client) -> Iterator[Answer]:
    """Rank each clickout's list, then send the clickout. The log must have been read with its text."""
    if len(log.columns) or "action_type" not in log.text.column_names:
        raise AhaError(
            "`aha replay` plays only logs in trivago's format, without [learn] columns. "
            "To score this log, use `aha evaluate`."
        )
    judged = {int(event): index for index, event in enumerate(log.clickouts["event"])}
    pending: list[dict[str, Any]] = []
    with progress("Replaying", len(judged)) as advance:
        for index, event in _in_order(log):
            if index in judged and event["reference"]:
                if pending:
                    client.post("/events", pending)
                    pending = []
                request = {
                    name: event[name]
                    for name in event.keys() - {"action_type", "reference", "event_id", "step"}
                }
                started = time.perf_counter()
                body = client.post("/rank", request)
                seconds = time.perf_counter() - started
                order = [item["item_id"] for item in body["items"]]
                yield Answer(judged[index], order.index(event["reference"]) + 1, seconds, body)
                advance()
            pending.append(event)
            if len(pending) == BATCH or len(event["impressions"]) > BATCH:  # stay under the body limit
                client.post("/events", pending)
                pending = []
    if pending:
        client.post("/events", pending)


def _in_order(log: Log) -> Iterator[tuple[int, dict[str, Any]]]:
    """The events by time, under new session and user ids.

    With the log's own ids a second replay would find each click already in its history, and a live
    service would mix the log with its visitors.
    """
    run = f"{SIMULATED_PREFIX if log.simulated else ''}replay-{secrets.token_hex(4)}"
    order = np.lexsort((log.events["step"], log.events["timestamp"]))
    text = log.text.combine_chunks()
    for start in range(0, len(order), 10_000):
        part = order[start : start + 10_000]
        for index, row in zip(part.tolist(), text.take(part).to_pylist(), strict=True):
            user, impressions = log.users[index], row["impressions"] or []
            if log.events["action"][index] != Action.CLICKOUT:
                impressions = []
            if log.events["action"][index] == Action.BOOKING and log.events["price"][index] >= 0:
                row["value"] = float(log.events["price"][index])
            row.update(
                session_id=f"{run}-{log.sessions[index]}",
                user_id=None if user == NONE or not log.events["timestamp"][index] else f"{run}-{user}",
                event_id=str(index),
                timestamp=int(log.events["timestamp"][index]) / 1000,
                current_filters=row["current_filters"] or [],
                impressions=impressions,
                prices=(impressions and row["prices"]) or [None] * len(impressions),
            )
            yield index, row
