"""Takes each command to the server that holds its key, and follows a Cluster as it changes."""

import asyncio
import random
from collections.abc import Sequence
from typing import Any

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import AskError, ClusterCrossSlotError, MovedError, NoScriptError, ResponseError

from app.stores.base import StoreUnavailableError
from app.stores.deadlines import Deadlines
from app.stores.redis_node import Command, Node, Reply, explain
from app.stores.redis_url import Address, Endpoint

MAX_ATTEMPTS = 4  # enough for a moved slot, then a migrating key, then a missing script
SURVEY_PAUSE = 0.1  # seconds


class Router:
    """A single Redis is the case in which the first server holds every slot."""

    def __init__(self, endpoint: Endpoint, cluster: bool, script: bytes, patience: float) -> None:
        self.deadlines = Deadlines()
        self._endpoint = endpoint
        self._cluster = cluster
        self._script = script
        self._patience = patience
        self._nodes: dict[Address, Node] = {}
        self._members = {endpoint.address}
        self._owners = [endpoint.address] * REDIS_CLUSTER_HASH_SLOTS
        self._survey: asyncio.Task[None] | None = None
        self._surveyed = False

    async def run(self, commands: Sequence[Command], deadline: float) -> list[Any]:
        """Send all at once. Errors come back as values, so that each command fails alone.

        A plain command on a key of the wrong type gives its ResponseError, and every other failure
        a StoreUnavailableError.
        """
        nodes = [self._owner(command) for command in commands]
        sent = [node.send(command, deadline) for node, command in zip(nodes, commands, strict=True)]
        answers = [await reply for reply in sent]
        for answer in answers:
            if isinstance(answer, Exception):
                return await self._recover(list(commands), nodes, answers, deadline)
        return answers

    async def close(self) -> None:
        if self._survey:
            self._survey.cancel()
            await asyncio.wait([self._survey])
        for node in list(self._nodes.values()):
            await node.close()

    def _owner(self, command: Command) -> Node:
        if not self._cluster:
            return self._node(self._endpoint.address)
        if not self._surveyed:
            self._start_survey()
        key = command[3] if command[0] == b"EVALSHA" else command[1]
        assert isinstance(key, bytes)
        return self._node(self._owners[key_slot(key)])

    def _node(self, address: Address) -> Node:
        if address not in self._nodes:
            self._nodes[address] = Node(self._endpoint, address, self.deadlines, self._patience)
        return self._nodes[address]

    async def _recover(
        self, commands: list[Command], nodes: list[Node], answers: list[Any], deadline: float
    ) -> list[Any]:
        """Repeat the commands that Redis refused to start, in their order."""
        asking: set[int] = set()
        for _ in range(MAX_ATTEMPTS - 1):
            again: dict[int, Reply] = {}
            taught: set[Node] = set()
            for i, answer in enumerate(answers):
                if isinstance(answer, AskError) and self._cluster:
                    nodes[i] = self._node((answer.host or nodes[i].address[0], answer.port))
                    if isinstance(answer, MovedError):
                        self._owners[answer.slot_id] = nodes[i].address
                        self._start_survey()
                    else:
                        asking.add(i)
                elif not isinstance(answer, NoScriptError):
                    continue
                elif nodes[i] not in taught:
                    taught.add(nodes[i])
                    nodes[i].send((b"SCRIPT", b"LOAD", self._script), deadline)
                if i in asking:
                    nodes[i].send((b"ASKING",), deadline)
                again[i] = nodes[i].send(commands[i], deadline)
            for i, reply in again.items():
                answers[i] = await reply
        for i, answer in enumerate(answers):
            if isinstance(answer, MovedError | ClusterCrossSlotError) and not self._cluster:
                answers[i] = StoreUnavailableError("This Redis is a Cluster: set AHA_REDIS_CLUSTER=true.")
            elif isinstance(answer, ResponseError) and (
                answer.status_code != "WRONGTYPE" or commands[i][0] == b"EVALSHA"
            ):
                answers[i] = StoreUnavailableError(explain(answer))
            if self._cluster and isinstance(answers[i], StoreUnavailableError):
                self._start_survey()
        return answers

    def _start_survey(self) -> None:
        if self._survey is None or self._survey.done():
            self._survey = asyncio.create_task(self._ask_who_owns_the_slots())

    async def _ask_who_owns_the_slots(self) -> None:
        """Ask a few servers and take the first answer. A stale one only leads to the next survey."""
        asked = random.sample(sorted(self._members), min(3, len(self._members)))
        deadline = self.deadlines.after(self._patience)
        replies = {self._node(at).send((b"CLUSTER", b"SLOTS"), deadline): at for at in asked}
        while replies:
            done, _ = await asyncio.wait(replies, return_when=asyncio.FIRST_COMPLETED)
            reply = done.pop()
            host, _ = replies.pop(reply)
            if isinstance(shards := reply.result(), list) and shards:
                await self._adopt(shards, host)
                break
        await asyncio.sleep(SURVEY_PAUSE)

    async def _adopt(self, shards: list[Any], asked_host: str) -> None:
        self._surveyed = True
        self._members = {self._endpoint.address}
        for first, last, *servers in shards:
            addresses = [(host.decode() if host else asked_host, port) for host, port, *_ in servers]
            self._owners[first : last + 1] = addresses[:1] * (last + 1 - first)
            self._members.update(addresses)
        for address in self._nodes.keys() - self._members - set(self._owners):
            await self._nodes.pop(address).close()
