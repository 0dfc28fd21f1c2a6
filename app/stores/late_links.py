"""Links that only a read has shown. They are written behind its back, so that no ranking waits for them.

An erasure may therefore miss one. So it first notes its user in the store, and whoever writes a link then
looks for that note: either the erasure finds the link, or the link's writer finishes the erasure.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import islice

from app.stores.base import StoreUnavailableError, UnreadableStateError, Write
from ranker.ids import NONE

GRACE = 0.05  # seconds that a user's erasure leaves other workers to write theirs
PROMPT = GRACE / 2  # an answer within this time dates an erasure well enough
RETRY_PAUSE = GRACE / 2
REPORT_PAUSE = 1.0
RETRIED_AT_ONCE = 100
MAX_OWED = 100_000

_FAILURES = (StoreUnavailableError, UnreadableStateError)
logger = logging.getLogger(__name__)


class LateLinks:
    def __init__(
        self,
        append: Callable[[Sequence[Write]], Awaitable[None]],
        note_erasure: Callable[[int], Awaitable[None]],
        erased_ago: Callable[[Sequence[int]], Awaitable[list[int | None]]],
        erase_session: Callable[[int], Awaitable[None]],
    ) -> None:
        """`erased_ago` gives the milliseconds since each user was noted, so no two clocks need agree."""
        self._append, self._erase_session = append, erase_session
        self._note_erasure, self._erased_ago = note_erasure, erased_ago
        self._owed: dict[Write, float] = {}  # when each was read, in the order of their turns
        self._first_attempts: dict[Write, asyncio.Task[None]] = {}
        self._refused = asyncio.Event()
        self._dropped, self._reported = 0, 0.0
        self._retrying = asyncio.create_task(self._retry())

    def add(self, session: int, user: int) -> None:
        link = Write(session, user, b"")
        if link not in self._first_attempts:
            self._owed.setdefault(link, time.monotonic())
            self._first_attempts[link] = asyncio.create_task(self._attempt(link))

    async def settle(self, session: int | None = None, user: int = NONE) -> None:
        """Write a session's or a user's links before an erasure follows them."""
        if user != NONE:
            # A store that holds up other workers' links does the same to the note. So their grace starts
            # once it takes writes, and grows with the backlog that a stall has left them.
            started = time.monotonic()
            await self._note_erasure(user)
            await asyncio.sleep(GRACE + time.monotonic() - started)
            await self._note_erasure(user)  # now well after every ranking that came before the request

        def wanted(link: Write) -> bool:
            return link.session == session or link.user == user

        if tasks := [task for link, task in self._first_attempts.items() if wanted(link)]:
            await asyncio.wait(tasks)
        await self._pay(list(filter(wanted, self._owed)))

    async def close(self) -> None:
        self._retrying.cancel()
        await asyncio.wait([self._retrying, *self._first_attempts.values()])
        with suppress(*_FAILURES):
            await self._pay(list(self._owed))
        self._dropped += len(self._owed)
        self._report_dropped()

    async def _attempt(self, link: Write) -> None:
        with suppress(*_FAILURES):
            await self._pay([link])
        del self._first_attempts[link]
        if link in self._owed:
            self._refused.set()
            if len(self._owed) > MAX_OWED:
                del self._owed[link]
                self._dropped += 1

    async def _pay(self, links: list[Write]) -> None:
        """A full store refuses links and still erases, so the notes are looked for in either case."""
        if not links:
            return
        try:
            await self._append(links)
        except _FAILURES:
            await self._finish_erasures(links)
            if any(link in self._owed for link in links):
                raise
        else:
            for link in await self._finish_erasures(links):
                self._owed.pop(link, None)

    async def _finish_erasures(self, links: list[Write]) -> list[Write]:
        """Erase the sessions that were read before their user was erased. Returns the links that are clear.

        A link is neither erased nor clear if a slow answer leaves it open which of the two came first.
        """
        asked = time.monotonic()
        ages = await self._erased_ago([link.user for link in links])
        answered, clear = time.monotonic(), []
        for link, age in zip(links, ages, strict=True):
            read = self._owed.get(link)
            if read is None or age is None or age < 0:  # a negative age comes of a clock that was set back
                clear.append(link)
            elif read < asked - (age + 1) / 1000:
                await self._erase_session(link.session)
                self._owed.pop(link, None)
            elif read > answered - age / 1000 or answered - asked < PROMPT:
                clear.append(link)
        return clear

    async def _retry(self) -> None:
        while await self._refused.wait():
            await asyncio.sleep(RETRY_PAUSE)
            with suppress(*_FAILURES):
                while links := list(islice(self._owed, RETRIED_AT_ONCE)):
                    for link in links:  # to the back, so that a dead shard's links do not keep the turn
                        self._owed[link] = self._owed.pop(link)
                    await self._pay(links)
                    await asyncio.sleep(0)
                self._refused.clear()
            if not self._owed or time.monotonic() > self._reported + REPORT_PAUSE:
                self._report_dropped()

    def _report_dropped(self) -> None:
        if self._dropped:
            logger.warning("The store did not take %d links of a session to its user.", self._dropped)
            self._dropped, self._reported = 0, time.monotonic()
