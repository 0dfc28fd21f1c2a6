"""Sessions and histories in Redis, alone or as a Cluster. docs/stores.md describes the keys."""

import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from app.stores import values
from app.stores.base import State, StoreUnavailableError, Write
from app.stores.redis_node import Command
from app.stores.redis_router import Router
from app.stores.redis_url import Endpoint
from app.stores.values import ID
from ranker import events
from ranker.ids import NONE

HOUR_MS = 3_600_000
PAGE = 100  # writes or links in one step, so that no step holds Redis for long
RENEWAL_HOURS = 7 * 24  # the age at which a live session renews its links
MIN_PATIENCE = 1.0  # seconds
LINKS = b":link%d" % values.VERSION

_CONSTANTS = {
    "HEADER": "'" + "".join(f"\\{byte}" for byte in values.HEADER) + "'",
    "NOBODY": "'" + "\\0" * ID.size + "'",
    "EVENT": events.EVENT.itemsize,
    "CLICK": events.CLICK.itemsize,
    "DATED_CLICK": values.DATED_CLICK.size,
    "IDENTITY_AT": values.OFFSETS["identity"],
    "ACTION_AT": values.OFFSETS["action"],
    "CLICKOUT": int(events.Action.CLICKOUT),
    "LAST_ACTION": int(max(events.Action)),
    "MAX_EVENTS": events.MAX_EVENTS,
    "MAX_CLICKS": events.MAX_CLICKS,
    "HOUR": HOUR_MS,
    "USER_SECONDS": events.USER_LIFETIME_MS // 1000,
    "LINK_HOURS": values.LINK_LIFETIME_MS // HOUR_MS,
    "RENEWAL_HOURS": RENEWAL_HOURS,
    "MAX_RENEWED_LINKS": values.MAX_RENEWED_LINKS,
    # As text, because Lua is slow to format a number for a command.
    "SESSION_LIFETIME": f"'{events.SESSION_LIFETIME_MS}'",
    "LINK_LIFETIME": f"'{values.LINK_LIFETIME_MS}'",
    "PAGE": f"'{PAGE}'",
}
_PRELUDE = "".join(f"local {name} = {value} " for name, value in _CONSTANTS.items())
SCRIPT = _PRELUDE.encode() + files("app.stores").joinpath("scripts.lua").read_bytes()
_SHA = hashlib.sha1(SCRIPT, usedforsecurity=False).hexdigest().encode()


def session_key(session: int) -> bytes:
    return b"aha:{s%016x}" % (session & 0xFFFF_FFFF_FFFF_FFFF)


def user_key(user: int) -> bytes:
    return b"aha:{u%016x}" % (user & 0xFFFF_FFFF_FFFF_FFFF)


def _step(name: bytes, key: bytes, *arguments: bytes | int) -> Command:
    """A step of `scripts.lua` on one session or user."""
    return (b"EVALSHA", _SHA, 2, key, key + LINKS, name, values.now_ms(), *arguments)


def _checked(answers: list[Any]) -> list[Any]:
    for answer in answers:
        if isinstance(answer, StoreUnavailableError):
            raise answer
    return answers


class RedisStore:
    def __init__(self, endpoint: Endpoint, cluster: bool, read_timeout: float, write_timeout: float) -> None:
        self._router = Router(endpoint, cluster, SCRIPT, max(MIN_PATIENCE, read_timeout, write_timeout))
        self._after = self._router.deadlines.after
        self._write = self._write_by_slot if cluster else self._write_at_once
        self._read_timeout = read_timeout
        self._write_timeout = write_timeout

    async def read(self, session: int, user: int) -> State:
        commands = [(b"GET", session_key(session))]
        if user != NONE:
            commands.append((b"GET", user_key(user)))
        found = _checked(await self._router.run(commands, self._after(self._read_timeout)))
        return State(values.records(found[0]), b"" if user == NONE else values.live_clicks(found[1]))

    async def append(self, writes: Sequence[Write]) -> None:
        deadline = self._after(self._write_timeout)
        outcomes, due = await self._write(writes, deadline)
        for session in due:
            await self._renew_links(session, deadline)
        if 0 in _checked(outcomes):
            raise values.newer_format()

    async def _write_at_once(self, writes: Sequence[Write], deadline: float) -> tuple[list[Any], set[int]]:
        """Both ways to write return the steps' outcomes, and the sessions whose links are due for renewal."""
        commands: list[Command] = []
        for first in range(0, len(writes), PAGE):
            keys: list[bytes] = []
            arguments: list[bytes] = []
            for session, user, records in writes[first : first + PAGE]:
                of_session, of_user = session_key(session), user_key(user)
                keys += of_session, of_session + LINKS, of_user, of_user + LINKS
                arguments += ID.pack(session), ID.pack(user), records
            commands.append((b"EVALSHA", _SHA, len(keys), *keys, b"append", values.now_ms(), *arguments))
        outcomes = await self._router.run(commands, deadline)
        due: set[int] = set()
        for i, outcome in enumerate(outcomes):
            if isinstance(outcome, list):
                outcomes[i] = outcome[0]
                due.update(ID.unpack(session)[0] for session in outcome[1])
        return outcomes, due

    async def _write_by_slot(self, writes: Sequence[Write], deadline: float) -> tuple[list[Any], set[int]]:
        """Link, then events, then clicks: wherever this stops, erasure finds all that was stored."""
        users = [write for write in writes if write.user != NONE]
        steps = [_step(b"user", user_key(user), ID.pack(session), b"") for session, user, _ in users]
        # Each round has its share of the time, so that a frozen shard leaves some for the others.
        outcomes = await self._router.run(steps, deadline - self._write_timeout * 2 / 3)
        unlinked = {write for write, outcome in zip(users, outcomes, strict=True) if outcome != 1}

        writes = [write for write in writes if write not in unlinked]
        steps = [_step(b"session", session_key(s), ID.pack(user), records) for s, user, records in writes]
        answers = await self._router.run(steps, deadline - self._write_timeout / 3)

        steps, due = [], set()
        for (session, user, _), answer in zip(writes, answers, strict=True):
            if not isinstance(answer, list):
                outcomes.append(answer)
                continue
            clickouts, stale_links, new_link = answer
            # A new link may mean that an erasure has just removed the first round's.
            if user != NONE and (clickouts or new_link):
                steps.append(_step(b"user", user_key(user), ID.pack(session), clickouts))
            if stale_links:
                due.add(session)
        return outcomes + await self._router.run(steps, deadline), due

    async def _renew_links(self, session: int, deadline: float) -> None:
        """Keep a session within reach of its earlier users, for as long as others keep it alive."""
        key, stale = session_key(session), values.now_ms() // HOUR_MS - RENEWAL_HOURS
        while users := (await self._linked([key], stale, deadline))[0]:
            await self._run([_step(b"link", user_key(user), ID.pack(session)) for user in users], deadline)
            await self._run([_step(b"link", key, ID.pack(user)) for user in users], deadline)

    async def erase_session(self, session: int) -> None:
        await self._erase_sessions([session], NONE)

    async def erase_user(self, user: int) -> None:
        while True:
            await self._run([(b"DEL", user_key(user))])
            [sessions] = await self._linked([user_key(user)])
            await self._erase_sessions(sessions, user)
            await self._sever([(session, user) for session in sessions], from_user=True)
            if len(sessions) < PAGE:
                return

    async def _erase_sessions(self, sessions: list[int], spared: int) -> None:
        """The link of the user being erased is spared until last, because a retry starts from it."""
        await self._run([(b"DEL", session_key(session)) for session in sessions])
        while sessions:
            pages = await self._linked([session_key(session) for session in sessions])
            users_of = dict(zip(sessions, pages, strict=True))
            for session, users in users_of.items():
                await self._sever([(session, user) for user in users if user != spared], from_user=False)
            sessions = [session for session, users in users_of.items() if len(users) == PAGE]

    async def _sever(self, pairs: list[tuple[int, int]], from_user: bool) -> None:
        """Erase what links (session, user) lead to, then the links, the one that a retry follows last.

        The second purge takes what was written meanwhile, which would otherwise be left without a link.
        """
        purge: list[Command] = [(b"DEL", session_key(session)) for session, _ in pairs]
        purge += [_step(b"forget", user_key(user), ID.pack(session)) for session, user in pairs]
        to_users = [(b"ZREM", session_key(session) + LINKS, ID.pack(user)) for session, user in pairs]
        to_sessions = [(b"ZREM", user_key(user) + LINKS, ID.pack(session)) for session, user in pairs]
        for commands in (purge, *((to_users, to_sessions) if from_user else (to_sessions, to_users)), purge):
            await self._run(commands)

    async def _linked(
        self, keys: list[bytes], until_hour: bytes | int = b"+inf", deadline: float | None = None
    ) -> list[list[int]]:
        pages = await self._run([_step(b"linked", key, until_hour) for key in keys], deadline)
        return [[ID.unpack(linked)[0] for linked in page] for page in pages]

    async def _run(self, commands: Sequence[Command], deadline: float | None = None) -> list[Any]:
        """An erasure may take any number of steps, so each of them has the whole timeout."""
        return _checked(await self._router.run(commands, deadline or self._after(self._write_timeout)))

    async def close(self) -> None:
        await self._router.close()
