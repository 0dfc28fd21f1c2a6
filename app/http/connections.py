"""Closing the connections of callers that have gone quiet, so that they cannot use up a worker."""

import asyncio
import heapq
import resource
from collections.abc import Collection
from contextlib import suppress
from enum import Enum
from typing import Protocol

from app.limits import BODY_SECONDS
from app.metrics import CUT_CONNECTIONS, Metrics

MAX_FILES = 65_536  # the worker raises its limit to this, where it may
OWN_FILES = 256  # left for the store, the journal, bundles, and connections that were only just accepted
MAX_UNREAD_BYTES = 32 * 1024 * 1024  # of answers, beyond what the kernel holds


class Wait(Enum):
    """What a connection waits for its caller to do."""

    REQUEST = "request"
    HEAD = "head"
    BODY = "body"
    READING = "reading"


SECONDS = {
    Wait.REQUEST: 75,  # longer than a load balancer's usual minute, so that we never close under its request
    Wait.HEAD: 10,
    Wait.BODY: BODY_SECONDS + 1,  # the gateway answers a body that has begun, with a line in the log
    Wait.READING: 10,
}


class Connection(Protocol):
    opened: float

    @property
    def unread_bytes(self) -> int: ...

    def waiting(self) -> tuple[Wait, int] | None:
        """None while it is our turn. The number changes whenever the caller has made progress."""

    def cut(self, wait: Wait) -> None: ...


class Connections:
    """A look at all of them once a second costs a request nothing, where timers would.

    Waiting is counted in looks, so a caller is not blamed for the time that the event loop spent elsewhere.
    """

    def __init__(self, open_now: Collection[Connection], metrics: Metrics) -> None:
        self._open, self._metrics = open_now, metrics
        self._looks: dict[tuple[Connection, tuple[Wait, int]], int] = {}
        self._making_room = False
        files = _raise_file_limit()
        self._most = max(files - OWN_FILES, files // 2)

    def look(self) -> None:
        self._looks = {key: self._looks.get(key, 0) + 1 for key in self._waiting()}
        seconds = SECONDS
        if sum(connection.unread_bytes for connection in self._open) > MAX_UNREAD_BYTES:
            seconds = SECONDS | {Wait.READING: 1}
        for (connection, (wait, _)), looks in self._looks.items():
            if looks > seconds[wait]:
                connection.cut(wait)
                self._metrics.count(CUT_CONNECTIONS, wait.value)

    @property
    def room(self) -> int:
        """How many more may be accepted at once."""
        return self._most - len(self._open) + OWN_FILES // 4

    def admit(self) -> None:
        if len(self._open) > self._most and not self._making_room:
            self._making_room = True  # once for all that this turn of the loop brings
            asyncio.get_running_loop().call_soon(self._make_room)

    def _make_room(self) -> None:
        """Close those that have waited longest, and a sixteenth more than need be, so that this is rare."""
        self._making_room = False
        longest = heapq.nlargest(
            len(self._open) - self._most + self._most // 16,
            self._waiting(),
            key=lambda key: (self._looks.get(key, 0), -key[0].opened),
        )
        for connection, (wait, _) in longest:
            connection.cut(wait)
            self._metrics.count(CUT_CONNECTIONS, "crowded")

    def _waiting(self) -> list[tuple[Connection, tuple[Wait, int]]]:
        return [(connection, state) for connection in self._open if (state := connection.waiting())]


def _raise_file_limit() -> int:
    soft, hard = (
        MAX_FILES if limit == resource.RLIM_INFINITY else limit
        for limit in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    if soft < (wanted := min(hard, MAX_FILES)):
        with suppress(OSError, ValueError):  # macOS has a lower limit than it reports
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
            )
            return wanted
    return soft
