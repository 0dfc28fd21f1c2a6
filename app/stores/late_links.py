"""Links that only a read has shown. They are written behind its back, so that no ranking waits for them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import islice

from app.stores.base import StoreUnavailableError, UnreadableStateError, Write
from ranker.ids import NONE

GRACE = 0.05  # seconds that a user's erasure leaves other workers to write theirs
RETRY_PAUSE = GRACE / 2
REPORT_PAUSE = 1.0
RETRIED_AT_ONCE = 100
MAX_OWED = 100_000

logger = logging.getLogger(__name__)


class LateLinks:
    def __init__(
        self, append: Callable[[Sequence[Write]], Awaitable[None]], probe: Callable[[int], Awaitable[object]]
    ) -> None:
        """`probe` is a write that changes nothing, in the place where a user's links are kept."""
        self._append, self._probe = append, probe
        self._under_way: dict[Write, asyncio.Task[None]] = {}
        self._owed: dict[Write, None] = {}  # those that the store did not take, in the order of their turns
        self._owing = asyncio.Event()
        self._dropped, self._reported = 0, 0.0
        self._retrying = asyncio.create_task(self._retry())

    def add(self, session: int, user: int) -> None:
        link = Write(session, user, b"")
        if link not in self._under_way:
            self._under_way[link] = asyncio.create_task(self._write(link))

    async def settle(self, session: int | None = None, user: int = NONE) -> None:
        """Write a session's or a user's links before an erasure follows them."""
        if user != NONE:
            # A store that holds up or refuses other workers' links does the same to the probe. So their
            # grace starts once it takes writes, and grows with the backlog that a stall has left them.
            started = time.monotonic()
            await self._probe(user)
            await asyncio.sleep(GRACE + time.monotonic() - started)

        def wanted(link: Write) -> bool:
            return link.session == session or link.user == user

        if tasks := [task for link, task in self._under_way.items() if wanted(link)]:
            await asyncio.wait(tasks)
        await self._pay(list(filter(wanted, self._owed)))

    async def close(self) -> None:
        self._retrying.cancel()
        await asyncio.wait([self._retrying, *self._under_way.values()])
        with suppress(StoreUnavailableError, UnreadableStateError):
            await self._pay(list(self._owed))
        self._dropped += len(self._owed)
        self._report_dropped()

    async def _write(self, link: Write) -> None:
        try:
            await self._append([link])
            self._owed.pop(link, None)
        except (StoreUnavailableError, UnreadableStateError):
            if link in self._owed or len(self._owed) < MAX_OWED:
                self._owed[link] = None
                self._owing.set()
            else:
                self._dropped += 1
        finally:
            del self._under_way[link]

    async def _pay(self, links: list[Write]) -> None:
        if links:
            await self._append(links)
        for link in links:
            self._owed.pop(link, None)

    async def _retry(self) -> None:
        while await self._owing.wait():
            await asyncio.sleep(RETRY_PAUSE)
            with suppress(StoreUnavailableError, UnreadableStateError):
                while links := list(islice(self._owed, RETRIED_AT_ONCE)):
                    for link in links:  # to the back, so that a dead shard's links do not keep the turn
                        self._owed[link] = self._owed.pop(link)
                    await self._pay(links)
                    await asyncio.sleep(0)
                self._owing.clear()
            if not self._owed or time.monotonic() > self._reported + REPORT_PAUSE:
                self._report_dropped()

    def _report_dropped(self) -> None:
        if self._dropped:
            logger.warning("The store did not take %d links of a session to its user.", self._dropped)
            self._dropped, self._reported = 0, time.monotonic()
