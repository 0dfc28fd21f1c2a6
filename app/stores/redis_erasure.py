"""Erasure in Redis. It follows the links, and searches every key where Redis may have evicted some."""

import asyncio
from dataclasses import dataclass, field
from typing import TypeVar

from app.stores.redis_clients import Command
from app.stores.redis_evictions import Evictions
from app.stores.redis_pipelines import Pipelines
from app.stores.redis_steps import LINKS, PAGE, ids, session_key, step, user_key
from app.stores.values import ID
from ranker.ids import NONE

Link = tuple[int, int]  # session, user
T = TypeVar("T")


@dataclass
class _Wanted:
    """The erasures that wait for the next search, which they share."""

    sessions: set[int] = field(default_factory=set)
    users: set[int] = field(default_factory=set)
    erased: bool = False
    unowned: int = 0  # the sessions that the search left, although they may be these users'


class Eraser:
    def __init__(self, redis: Pipelines, evictions: Evictions) -> None:
        self._run = redis.run
        self._evictions = evictions
        self._searching = asyncio.Lock()
        self._wanted = _Wanted()

    async def erase_session(self, session: int) -> None:
        await self._follow_sessions([session])
        if await self._evictions.check():
            await self._join_search({session}, set())

    async def erase_user(self, user: int) -> None:
        # The search needs to know the user's sessions, so their links are left to it when it is expected.
        if self._evictions.suspected:
            unowned = await self._join_search(set(), {user})
            await self._follow_user(user)
        else:
            sessions = await self._follow_user(user)
            unowned = await self._join_search(sessions, {user}) if await self._evictions.check() else 0
        if unowned:
            raise await self._evictions.refusal(
                f"so cannot tell who owns {unowned:,} of the sessions that aha 0.1.0 wrote to. All else of "
                "this user's has left the store. Send this again 24 hours after the last such write."
            )

    async def _join_search(self, sessions: set[int], users: set[int]) -> int:
        wanted = self._wanted
        wanted.sessions |= sessions
        wanted.users |= users
        async with self._searching:
            if wanted is self._wanted:
                self._wanted = _Wanted()
            if not wanted.erased:
                wanted.unowned = await self._search_and_erase(wanted.sessions, wanted.users)
                wanted.erased = True
        return wanted.unowned

    async def _search_and_erase(self, sessions: set[int], users: set[int]) -> int:
        """What leads to a session stays until both searches are done, so that a retry finds it too."""
        found = await self._evictions.search("s", users) if users else set()
        users_links = {(session, user) for session, user in found if user != NONE}
        for user in users:
            [named] = await self._run([step(b"sessions", user_key(user))])
            users_links |= {(session, user) for session in ids(named)}
        if sessions := sessions | {session for session, _ in users_links}:
            all_links = {(session, user) for user, session in await self._evictions.search("u", sessions)}
            for links in (all_links - users_links, users_links):
                for page in _pages(list(links)):
                    await self._sever(page, from_user=True)
        for some in _pages(list(sessions)):
            await self._follow_sessions(some)
        return len({session for session, _ in found} - sessions)

    async def _follow_user(self, user: int) -> set[int]:
        """Returns the sessions that it erased."""
        erased: set[int] = set()
        while True:
            await self._run([("DEL", user_key(user))])
            [sessions] = await self._linked([user_key(user)])
            await self._follow_sessions(sessions, spared=user)
            await self._sever([(session, user) for session in sessions], from_user=True)
            erased.update(sessions)
            if len(sessions) < PAGE:
                return erased

    async def _follow_sessions(self, sessions: list[int], spared: int | None = None) -> None:
        """The link of the user being erased is spared until last, because a retry starts from it."""
        await self._run([step(b"drop", session_key(session)) for session in sessions])
        while sessions:
            pages = await self._linked([session_key(session) for session in sessions])
            users_of = dict(zip(sessions, pages, strict=True))
            for session, users in users_of.items():
                await self._sever([(session, user) for user in users if user != spared], from_user=False)
            sessions = [session for session, users in users_of.items() if len(users) == PAGE]

    async def _sever(self, links: list[Link], from_user: bool) -> None:
        """Erase what links lead to, then the links, the one that a retry follows last.

        The second purge takes what was written meanwhile, which would otherwise be left without a link.
        """
        purge: list[Command] = [step(b"drop", session_key(session)) for session, _ in links]
        purge += [step(b"forget", user_key(user), ID.pack(session)) for session, user in links]
        to_users = [("ZREM", session_key(session) + LINKS, ID.pack(user)) for session, user in links]
        to_sessions = [("ZREM", user_key(user) + LINKS, ID.pack(session)) for session, user in links]
        for commands in (purge, *((to_users, to_sessions) if from_user else (to_sessions, to_users)), purge):
            await self._run(commands)

    async def _linked(self, keys: list[bytes]) -> list[list[int]]:
        return [ids(page) for page in await self._run([step(b"linked", key, b"+inf") for key in keys])]


def _pages(items: list[T]) -> list[list[T]]:
    return [items[first : first + PAGE] for first in range(0, len(items), PAGE)]
