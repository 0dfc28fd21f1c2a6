"""Sessions and histories in Redis: one server, a master behind Sentinels, or a Cluster."""

import asyncio
from collections.abc import Sequence
from typing import Any

from app.stores import values
from app.stores.base import State, Write
from app.stores.deadlines import Deadlines
from app.stores.hotels import HotelStore
from app.stores.late_links import LateLinks
from app.stores.redis_clients import Client, ClusterClient, Command, SentinelClient
from app.stores.redis_clock import follow_clock
from app.stores.redis_erasure import Eraser
from app.stores.redis_evictions import Evictions
from app.stores.redis_hotels import RedisHotels
from app.stores.redis_pipelines import Pipelines, checked
from app.stores.redis_steps import LINKS, PAGE, SHA, erasure_key, ids, session_key, stale_hour, step, user_key
from app.stores.redis_url import Endpoint
from app.stores.values import ID
from ranker.ids import NONE

MIN_PATIENCE = 1.0  # seconds
WATCH_PAUSE = 1.0


class RedisStore:
    def __init__(self, endpoint: Endpoint, cluster: bool, read_timeout: float, write_timeout: float) -> None:
        kind = ClusterClient if cluster else SentinelClient if endpoint.master else Client
        deadlines, patience = Deadlines(), max(MIN_PATIENCE, read_timeout, write_timeout)
        self._redis = Pipelines(kind(endpoint, deadlines, patience), deadlines, write_timeout)
        self._evictions = Evictions(self._redis)
        self.hotels: HotelStore = RedisHotels(self._redis)
        self._eraser = Eraser(self._redis, self._evictions)
        self._links = LateLinks(self.append, self._note_erasure, self._erased_ago, self._eraser.erase_session)
        self._watching = asyncio.create_task(self._watch())
        self._after = deadlines.after
        self._write = self._write_by_slot if cluster else self._write_at_once
        self._read_timeout = read_timeout
        self._write_timeout = write_timeout

    async def read(self, session: int, user: int) -> State:
        key, deadline = session_key(session), self._after(self._read_timeout)
        if user == NONE:
            [events], clicks = await self._redis.run([("GET", key)], deadline), None
        else:
            # Redis is asked each time, because another worker may have erased a link that this one remembers.
            commands = [("GET", key), ("GET", user_key(user)), ("ZSCORE", key + LINKS, ID.pack(user))]
            events, clicks, linked_at = await self._redis.attempt(commands, deadline)
            if not isinstance(linked_at, float) or linked_at <= stale_hour():
                self._links.add(session, user)
            checked([events, clicks])
        overflow = b""
        if values.has_overflowed(events):  # the value is read again, so that the two parts fit
            both = [("GET", key), ("ZRANGEBYSCORE", key + LINKS, b"inf", b"inf")]
            events, members = await self._redis.run(both, deadline)
            overflow = b"".join(members) if isinstance(members, list) else b""
        return State(values.events(events, overflow), b"" if clicks is None else values.live_clicks(clicks))

    async def append(self, writes: Sequence[Write]) -> None:
        deadline = self._after(self._write_timeout)
        outcomes, due = await self._write(writes, deadline)
        for session in due:
            await self._renew_links(session, deadline)
        if 0 in checked(outcomes):
            raise values.newer_format()

    async def _write_at_once(self, writes: Sequence[Write], deadline: float) -> tuple[list[Any], set[int]]:
        """Both ways to write return the steps' outcomes, and the sessions whose links are due for renewal."""
        commands: list[Command] = []
        for first in range(0, len(writes), PAGE):
            keys: list[bytes] = []
            arguments: list[bytes | int] = [values.now_ms(), int(self._evictions.suspected)]
            for session, user, records in writes[first : first + PAGE]:
                of_session, of_user = session_key(session), user_key(user)
                keys += of_session, of_session + LINKS, of_user, of_user + LINKS
                arguments += ID.pack(session), ID.pack(user), records
            commands.append(("EVALSHA", SHA, len(keys), *keys, b"append", *arguments))
        outcomes = await self._redis.attempt(commands, deadline)
        due: set[int] = set()
        for i, outcome in enumerate(outcomes):
            if isinstance(outcome, list):
                outcomes[i] = outcome[0]
                due.update(ids(outcome[1]))
        return outcomes, due

    async def _write_by_slot(self, writes: Sequence[Write], deadline: float) -> tuple[list[Any], set[int]]:
        """Link, then events, then clicks: wherever this stops, erasure finds all that was stored."""
        users = [write for write in writes if write.user != NONE]
        steps = [step(b"user", user_key(user), ID.pack(session), b"") for session, user, _ in users]
        # Each round has its share of the time, so that a frozen shard leaves some for the others.
        outcomes = await self._redis.attempt(steps, deadline - self._write_timeout * 2 / 3)
        unlinked = {write for write, outcome in zip(users, outcomes, strict=True) if outcome != 1}

        writes = [write for write in writes if write not in unlinked]
        evicting = int(self._evictions.suspected)
        steps = [step(b"session", session_key(s), ID.pack(u), records, evicting) for s, u, records in writes]
        answers = await self._redis.attempt(steps, deadline - self._write_timeout / 3)

        steps, due = [], set()
        for (session, user, _), answer in zip(writes, answers, strict=True):
            if not isinstance(answer, list):
                outcomes.append(answer)
                continue
            clickouts, stale_links, look = answer
            # `look` also tells of a new link, which may mean that an erasure has removed the first round's.
            if user != NONE and (clickouts or look):
                steps.append(step(b"user", user_key(user), ID.pack(session), clickouts, look))
            if stale_links:
                due.add(session)
        return outcomes + await self._redis.attempt(steps, deadline), due

    async def _renew_links(self, session: int, deadline: float) -> None:
        """Keep a session within reach of its earlier users, for as long as others keep it alive."""
        key, run = session_key(session), self._redis.run
        while users := ids((await run([step(b"linked", key, stale_hour())], deadline))[0]):
            await run([step(b"link", user_key(user), ID.pack(session)) for user in users], deadline)
            await run([step(b"link", key, ID.pack(user)) for user in users], deadline)

    async def _note_erasure(self, user: int) -> None:
        await self._redis.run([step(b"note erasure", erasure_key(user))])

    async def _erased_ago(self, users: Sequence[int]) -> list[int | None]:
        return await self._redis.run([step(b"erased ago", erasure_key(user)) for user in users])

    async def _watch(self) -> None:
        while True:
            await asyncio.gather(self._evictions.check(), follow_clock(self._redis))
            await asyncio.sleep(WATCH_PAUSE)

    async def erase_session(self, session: int) -> None:
        await self._links.settle(session=session)
        await self._eraser.erase_session(session)

    async def erase_user(self, user: int) -> None:
        await self._links.settle(user=user)
        await self._eraser.erase_user(user)

    async def close(self) -> None:
        await self._links.close()
        self._watching.cancel()
        await asyncio.wait([self._watching])
        await self._redis.close()
