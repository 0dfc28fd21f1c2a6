"""One connection to one Redis server, which all of a worker's requests share as a pipeline."""

import asyncio
import ssl
from collections import deque
from contextlib import nullcontext
from typing import Any

from redis.asyncio.connection import Connection
from redis.exceptions import AuthenticationError, ReadOnlyError, ResponseError

from app.stores.base import StoreUnavailableError
from app.stores.deadlines import Deadlines
from app.stores.redis_url import Address, Endpoint

Command = tuple[bytes | int, ...]
Reply = asyncio.Future[Any]

MAX_WAITING = 10_000  # commands
MAX_WAITING_BYTES = 32 << 20
RECONNECT_PAUSE = 0.02  # seconds


class Node:
    """Replies come in the order of the commands. A command keeps its place in the queue after its caller
    has given up, so a late reply goes to nobody; the queue is only ever dropped with its connection.
    """

    def __init__(self, endpoint: Endpoint, address: Address, deadlines: Deadlines, patience: float) -> None:
        self.address = address
        self._endpoint = endpoint
        self._deadlines = deadlines
        self._patience = patience  # seconds of silence before the connection is given up
        self._unsent: list[tuple[Reply, list[bytes]]] = []
        self._unanswered: deque[tuple[Reply, int]] = deque()
        self._bytes = 0
        self._heard_by = 0.0
        self._wake = asyncio.Event()
        self._connection = endpoint.connection(address)
        self._task: asyncio.Task[None] | None = None
        self._failing = False  # the last attempt to connect did

    def send(self, command: Command, deadline: float) -> Reply:
        """The future's result is the reply, a ResponseError or a StoreUnavailableError. It never raises."""
        if not (self._unsent or self._unanswered):
            self._heard_by = self._deadlines.after(self._patience)
        elif self._deadlines.passed(self._heard_by):
            self._drop("Redis did not answer in time.")
        reply = self._deadlines.future(deadline)
        if len(self._unsent) + len(self._unanswered) >= MAX_WAITING or self._bytes >= MAX_WAITING_BYTES:
            reply.set_result(StoreUnavailableError("Too many commands are waiting for Redis."))
            return reply
        packed = self._connection.pack_command(*command)
        self._bytes += sum(map(len, packed))
        self._unsent.append((reply, packed))
        self._wake.set()
        if self._task is None:
            self._task = asyncio.create_task(self._converse(self._connection))
        return reply

    async def close(self) -> None:
        task = self._task
        self._drop("The connection to Redis was closed.")
        if task:
            await asyncio.wait([task])

    def _drop(self, why: str) -> None:
        for reply, _ in (*self._unanswered, *self._unsent):
            if not reply.done():
                reply.set_result(StoreUnavailableError(why))
        if self._task:
            self._task.cancel()
        self._task, self._unsent, self._unanswered, self._bytes = None, [], deque(), 0
        self._connection, self._wake = self._endpoint.connection(self.address), asyncio.Event()
        self._heard_by = self._deadlines.after(self._patience)

    async def _converse(self, connection: Connection) -> None:
        writer = None
        try:
            if self._failing:
                await asyncio.sleep(RECONNECT_PAUSE)
            with nullcontext() if self._failing else self._deadlines.handshake():
                self._failing = True
                await connection.connect()  # type: ignore[no-untyped-call]
            self._failing, writer = False, connection._writer
            async with asyncio.TaskGroup() as halves:
                halves.create_task(self._write(connection))
                halves.create_task(self._read(connection))
        except Exception as error:
            if connection is self._connection:
                self._task = None
                self._drop(explain(error.exceptions[0] if isinstance(error, ExceptionGroup) else error))
        finally:
            # redis-py only closes gracefully, which keeps the socket and its unsent bytes for as long as
            # the server stays frozen.
            if writer:
                writer.transport.abort()
            await connection.disconnect(nowait=True)

    # Cancelling takes a turn of the loop to reach the two halves, so each checks that it is still in charge.

    async def _write(self, connection: Connection) -> None:
        while await self._wake.wait() and connection is self._connection:
            self._wake.clear()
            chunks: list[bytes] = []
            for reply, packed in self._unsent:
                if reply.done():  # given up before it left
                    self._bytes -= sum(map(len, packed))
                else:
                    self._unanswered.append((reply, sum(map(len, packed))))
                    chunks += packed
            self._unsent = []
            if not connection.is_connected:  # redis-py would reconnect, and put replies out of step
                raise ConnectionResetError
            await connection.send_packed_command(b"".join(chunks), check_health=False)

    async def _read(self, connection: Connection) -> None:
        while True:
            try:
                answer = await connection.read_response()
            except ReadOnlyError:
                raise  # the server was demoted, and its name may lead to the new master by now
            except ResponseError as refusal:
                answer = refusal.with_traceback(None)
            if connection is not self._connection:
                return
            reply, size = self._unanswered.popleft()
            self._bytes -= size
            self._heard_by = self._deadlines.after(self._patience)
            if not reply.done():
                reply.set_result(answer)


def explain(error: BaseException) -> str:
    """Only the kind of an error: its text may quote a command, and AUTH is one."""
    if isinstance(error, AuthenticationError):
        return "Redis refused the user name or password."
    if isinstance(error, ResponseError):
        return f"Redis refused the command ({error.status_code})."
    if isinstance(error.__cause__, ssl.SSLCertVerificationError):
        return f"Redis's certificate was not accepted: {error.__cause__.verify_message}"
    return f"Redis cannot be reached ({type(error.__cause__ or error).__name__})."
