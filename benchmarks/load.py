"""A load generator on raw sockets, which costs about a twentieth of what a `/rank` does."""

import itertools
import select
import socket
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import orjson


@dataclass
class Result:
    latencies: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)
    degraded: int = 0
    seconds: float = 0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def ms(self, quantile: float = 0.5) -> float:
        return 1000 * float(np.quantile(self.latencies, quantile))

    def checked(self) -> "Result":
        """A refusal or a degraded answer is quick, and would flatter the figures."""
        assert set(self.statuses) == {200} and not self.degraded, (self.statuses, self.degraded)
        return self


def request(route: str, body: Any = None) -> bytes:
    method, payload = ("GET", b"") if body is None else ("POST", orjson.dumps(body))
    head = f"{method} {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(payload)}\r\n\r\n".encode() + payload


def paced(rate: float) -> Iterator[float]:
    """Gaps for a constant rate, as wrk2 sends."""
    return itertools.repeat(1 / rate)


def at_random(rate: float) -> Iterator[float]:
    """Gaps for independent visitors: a Poisson process."""
    return itertools.cycle(np.random.default_rng(0).exponential(1 / rate, 100_000).tolist())


def load(
    url: str,
    requests: Iterable[bytes],
    seconds: float,
    connections: int = 1,
    gaps: Iterator[float] | None = None,
) -> Result:
    """Send until the time or the requests run out: as fast as answers come, or with `gaps` between.

    With gaps, a request that finds no free connection is timed from when it was due.
    """
    address, result, waiting = urlsplit(url), Result(), iter(requests)
    with ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection((address.hostname, address.port)))
            for _ in range(connections)
        ]
        for connection in idle:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        busy: dict[socket.socket, tuple[float, bytearray]] = {}
        started = due = time.perf_counter()
        late, upcoming = False, next(waiting, None)
        while True:
            now = time.perf_counter()
            sending = upcoming is not None and now < started + seconds
            if not (sending or busy):
                break
            if upcoming and sending and idle and now >= due:
                connection = idle.pop()
                busy[connection] = (due if gaps and late else now), bytearray()
                connection.sendall(upcoming)
                upcoming, due = next(waiting, None), due + (next(gaps) if gaps else 0)
                continue
            late = not idle
            patience = due - now if sending and idle else 60
            readable = select.select(list(busy), [], [], patience)[0]
            assert readable or patience < 60, "The service stopped answering."
            for connection in readable:
                sent, answer = busy[connection]
                received = connection.recv(1 << 18)
                assert received, "The service closed a connection."
                answer += received
                if _is_whole(answer):
                    result.latencies.append(time.perf_counter() - sent)
                    result.statuses[int(answer[9:12])] += 1
                    result.degraded += b'"degraded":true' in answer
                    del busy[connection]
                    idle.append(connection)
        result.seconds = time.perf_counter() - started
    return result


def _is_whole(answer: bytearray) -> bool:
    if (end := answer.find(b"\r\n\r\n")) < 0:
        return False
    length = answer[:end].partition(b"content-length: ")[2].partition(b"\r")[0]
    return len(answer) >= end + 4 + int(length or 0)
