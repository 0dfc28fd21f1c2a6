"""Timeouts that do not blame Redis for the time our own event loop spent elsewhere."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from app.stores.base import StoreUnavailableError

TICK = 0.004  # seconds


class Deadlines:
    """A clock that runs while replies are awaited, and counts a stall of the loop as one tick.

    A plain timer would fire straight after a stall, with the reply still unread in the socket.
    One timer serves every request, which is also cheaper than one each.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._elapsed = 0.0
        self._handshakes = 0
        self._watched: list[tuple[float, asyncio.Future[Any]]] = []

    def after(self, seconds: float) -> float:
        return self._elapsed + seconds

    def passed(self, deadline: float) -> bool:
        return deadline < self._elapsed + TICK  # the next tick would be too late

    def future(self, deadline: float) -> asyncio.Future[Any]:
        """A future whose result is a StoreUnavailableError, unless it gets another by the deadline."""
        if not self._watched:
            self._loop.call_later(TICK, self._tick, time.monotonic())
        future = self._loop.create_future()
        self._watched.append((deadline, future))
        return future

    @contextmanager
    def handshake(self) -> Iterator[None]:
        """Opening a connection takes many turns of the loop, so meanwhile a stall counts for still less."""
        self._handshakes += 1
        try:
            yield
        finally:
            self._handshakes -= 1

    def _tick(self, previous: float) -> None:
        now = time.monotonic()
        if now - previous <= 2 * TICK:
            self._elapsed += now - previous
        else:
            self._elapsed += TICK / 8 if self._handshakes else TICK
        waiting = [(deadline, future) for deadline, future in self._watched if not future.done()]
        for deadline, future in waiting:
            if self.passed(deadline):
                future.set_result(StoreUnavailableError("Redis did not answer in time."))
        self._watched = waiting
        if waiting:
            self._loop.call_later(TICK, self._tick, now)
