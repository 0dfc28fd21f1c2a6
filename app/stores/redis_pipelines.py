"""Sends the commands of all requests through redis-py's pipelines, and holds each to its deadline."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from app.stores.base import StoreUnavailableError
from app.stores.deadlines import Deadlines
from app.stores.redis_clients import Call, Client, Command, Replies, Server
from app.stores.redis_errors import FAILURES, code, explained
from app.stores.redis_steps import SCRIPT

MAX_WAITING = 10_000  # calls in one lane
MAX_PIPELINES = 4  # under way in one lane, each on a connection of its own
RETRY_PAUSE = 0.02  # seconds


@dataclass
class _Lane:
    """The reads, or the writes, for one server. One that is held up does not hold up the others."""

    waiting: list[Call] = field(default_factory=list)
    pipelines: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_PIPELINES))


class Pipelines:
    """Requests that arrive together share a pipeline. With one each, a burst would open hundreds of
    connections. A pipeline outlives a caller who gives up, because cancelling it would close its connection.
    """

    def __init__(self, client: Client, deadlines: Deadlines, step_timeout: float) -> None:
        self.client, self.deadlines, self._step_timeout = client, deadlines, step_timeout
        self._lanes: dict[tuple[Server, bool], _Lane] = defaultdict(_Lane)
        self._tasks: set[asyncio.Task[Any]] = set()

    async def run(self, commands: Sequence[Command], deadline: float = 0, on: Server = None) -> list[Any]:
        """Like `attempt`, but any failure is raised."""
        return checked(await self.attempt(commands, deadline, on))

    async def attempt(self, commands: Sequence[Command], deadline: float = 0, on: Server = None) -> list[Any]:
        """Errors come back as values, so that each command fails alone.

        A plain command on a key of the wrong type gives its ResponseError, and every other failure
        a StoreUnavailableError. Work of many steps gives no deadline, and each has the whole timeout.
        """
        deadline = deadline or self.deadlines.after(self._step_timeout)
        replies = await self._send(commands, deadline, on)
        if any(isinstance(reply, Exception) for reply in replies):
            await self._repeat_refused(commands, replies, deadline, on)
            return list(map(_outcome, commands, replies))
        return replies

    async def layout(self) -> object:
        try:
            return await self.client.layout()
        except FAILURES as error:
            failure = explained(error)
        raise failure

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.client.close()

    async def _send(self, commands: Sequence[Command], deadline: float, on: Server) -> list[Any]:
        servers = [on or self.client.server_of(command) for command in commands]
        if len(set(servers)) == 1:
            return _spread(await self._queue(commands, servers[0], deadline), len(commands))
        shares: dict[Server, list[Command]] = defaultdict(list)
        for server, command in zip(servers, commands, strict=True):
            shares[server].append(command)
        calls = {server: self._queue(share, server, deadline) for server, share in shares.items()}
        replies = {server: iter(_spread(await call, len(shares[server]))) for server, call in calls.items()}
        return [next(replies[server]) for server in servers]

    def _queue(self, commands: Sequence[Command], server: Server, deadline: float) -> Replies:
        lane, replies = self._lanes[server, commands[0][0] == "GET"], self.deadlines.future(deadline)
        if len(lane.waiting) >= MAX_WAITING:
            replies.set_result(StoreUnavailableError("Too many commands are waiting for Redis."))
            return replies
        if not lane.waiting:
            task = asyncio.create_task(self._flush(lane, server))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        lane.waiting.append(Call(commands, replies))
        return replies

    async def _flush(self, lane: _Lane, server: Server) -> None:
        async with lane.pipelines:
            calls, lane.waiting = [call for call in lane.waiting if not call.replies.done()], []
            try:
                await self.client.execute(calls, server)
            except FAILURES as error:
                for call in calls:
                    call.answer([error] * len(call.commands))

    async def _repeat_refused(
        self, commands: Sequence[Command], replies: list[Any], deadline: float, on: Server
    ) -> None:
        """Send again, in their order, the commands that Redis did not start and may yet take."""
        curable, loaded = {"NOSCRIPT", "TRYAGAIN", "READONLY"}, False
        while not self.deadlines.passed(deadline):
            codes = {i: code(reply) for i, reply in enumerate(replies) if isinstance(reply, Exception)}
            again = {i: commands[i] for i, word in codes.items() if word in curable}
            if not again:
                return
            if "READONLY" in curable.intersection(codes.values()):
                curable.remove("READONLY")
                await self.client.reconnect()
            if "TRYAGAIN" in codes.values():
                await asyncio.sleep(RETRY_PAUSE)
            firsts = {self.client.server_of(again[i]): i for i in reversed(again) if codes[i] == "NOSCRIPT"}
            if loaded:
                # That was denied, or the key has moved. EVAL follows its key, and leaves the script there.
                again |= {i: ("EVAL", SCRIPT, *again[i][2:]) for i in firsts.values()}
            elif firsts:
                await asyncio.wait([self._queue([("SCRIPT", "LOAD", SCRIPT)], at, deadline) for at in firsts])
                loaded = True
            for i, reply in zip(again, await self._send(list(again.values()), deadline, on), strict=True):
                replies[i] = reply


def checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, StoreUnavailableError):
            raise reply
    return replies


def _spread(outcome: list[Any] | StoreUnavailableError, commands: int) -> list[Any]:
    return outcome if isinstance(outcome, list) else [outcome] * commands


def _outcome(command: Command, reply: Any) -> Any:
    if isinstance(reply, FAILURES) and (code(reply) != "WRONGTYPE" or command[0] == "EVALSHA"):
        return explained(reply)
    return reply
