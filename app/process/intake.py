"""How a worker takes connections from the shared port, and looks after them."""

import asyncio
import itertools
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from uvicorn.server import ServerState

from app.http.connections import Connections
from app.http.protocol import Protocol
from app.metrics import Metrics
from app.process.shared import BACKLOG

TICKS_A_SECOND = 10


class Intake:
    _connections: Connections
    _new_protocol: Callable[[], Protocol]

    def __init__(self, listener: socket.socket, metrics: Metrics) -> None:
        self._listener, self._metrics = listener, metrics
        self._begun = asyncio.Event()

    def protocol(self, server_state: ServerState, **arguments: Any) -> Protocol:
        """Uvicorn calls this for each connection that it accepts. The first call shows us its state."""
        if not self._begun.is_set():
            self._connections = Connections(cast(set[Protocol], server_state.connections), self._metrics)
            self._new_protocol = partial(
                Protocol, server_state=server_state, watch=self._connections, **arguments
            )
            self._begun.set()
        return self._new_protocol()

    async def tend(self) -> None:
        self._listener.setblocking(False)
        await self._begun.wait()
        for tick in itertools.count(1):
            await asyncio.sleep(1 / TICKS_A_SECOND)
            await self._accept_waiting()
            if tick % TICKS_A_SECOND == 0:
                self._connections.look()

    async def _accept_waiting(self) -> None:
        """The loop accepts one connection a turn. That shares them among the workers, but under overload
        turns are long, and a probe would wait for seconds behind connections that ought to be shed."""
        connect = asyncio.get_running_loop().connect_accepted_socket
        waiting = []
        with suppress(OSError):  # the queue is empty, the port is closed, or we are out of file descriptors
            for _ in range(min(BACKLOG, self._connections.room)):
                waiting.append(connect(self._new_protocol, self._listener.accept()[0]))
        await asyncio.gather(*waiting, return_exceptions=True)  # a client may have left already
