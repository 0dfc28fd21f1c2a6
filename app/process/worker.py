"""One worker process: its bundles, a store, a journal, and an event loop that serves the shared port."""

import asyncio
import gc
import multiprocessing
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

import uvicorn

from app.http.connections import SECONDS, Connections, Wait
from app.http.gateway import Gateway
from app.http.protocol import Protocol
from app.http.routes import create_routes
from app.journal.writer import Journal
from app.live import LiveBundles
from app.logs import configure_logs, never_waiting
from app.metrics import DROPPED_LOGS, Metrics
from app.process.supervisor import BACKLOG, GRACE_SECONDS
from app.ranking import Scoring
from app.service import Service
from app.settings import Settings
from app.stores import open_store
from app.writes import to_writes


def run_worker(
    settings: Settings, listener: socket.socket, metrics: Metrics, last_served: str, ready: Callable[[], None]
) -> None:
    configure_logs(settings.log_level)
    # A request gives up the GIL several times, and while a bundle loads it would wait 5 ms for each.
    sys.setswitchinterval(0.0002)
    loop_factory = uvicorn.Config("", log_config=None).get_loop_factory()  # uvloop, where there is one
    with (
        never_waiting(partial(metrics.count, DROPPED_LOGS)),
        asyncio.Runner(loop_factory=loop_factory) as runner,
    ):
        runner.run(_serve(settings, listener, metrics, last_served, ready))


async def _serve(
    settings: Settings, listener: socket.socket, metrics: Metrics, last_served: str, ready: Callable[[], None]
) -> None:
    store = open_store(
        settings.redis_url.get_secret_value() if settings.redis_url else None,
        cluster=settings.redis_cluster,
        data_dir=settings.data_dir,
        read_timeout=settings.read_timeout_ms / 1000,
        write_timeout=settings.write_timeout_ms / 1000,
        password=settings.redis_password.get_secret_value() if settings.redis_password else None,
    )
    journal = _open_journal(settings, metrics)
    stop = threading.Event()
    try:
        live = LiveBundles(settings, metrics, last_served)
        threading.Thread(target=live.follow, args=(stop,), name="bundles").start()
        to_writes([])  # compiles, which the first event must not wait for
        service = Service(store, Scoring(live, metrics), journal, metrics)
        handlers = {"/rank": service.rank, "/events": service.record}
        routes = create_routes(service, live, metrics.board, settings.demo)
        app = Gateway(handlers, routes, settings, metrics)
        gc.freeze()  # or a full collection would walk numba's objects while requests wait
        await _Server(_config(app, settings), listener, metrics, ready).serve([listener])
    finally:
        stop.set()
        if journal:
            journal.close()
        await store.close()


def _open_journal(settings: Settings, metrics: Metrics) -> Journal | None:
    if settings.journal is None:
        return None
    return Journal(
        settings.journal,
        settings.journal_days,
        metrics,
        rank_seconds=settings.read_timeout_ms / 1000,
        write_seconds=settings.write_timeout_ms / 1000,
    )


def _config(app: Gateway, settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=SECONDS[Wait.REQUEST],
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, listener: socket.socket, metrics: Metrics, ready: Callable[[], None]
    ) -> None:
        super().__init__(config)
        self._listener, self._ready = listener, ready
        self._connections = Connections(cast(set[Protocol], self.server_state.connections), metrics)
        self._protocol = partial(Protocol, watch=self._connections)
        config.http = cast(type[Protocol], self._protocol)

    async def main_loop(self) -> None:
        self._listener.setblocking(False)
        self._ready()
        await super().main_loop()

    async def on_tick(self, counter: int) -> bool:
        await self._accept_waiting()
        if counter % 10 == 0:  # once a second
            self._connections.look()
        # An orphan would hold the port for ever.
        supervisor = multiprocessing.parent_process()
        return await super().on_tick(counter) or (supervisor is not None and not supervisor.is_alive())

    async def _accept_waiting(self) -> None:
        """The loop accepts one connection a turn. That shares them among the workers, but under overload
        turns are long, and a probe would wait for seconds behind connections that ought to be shed."""
        connect = asyncio.get_running_loop().connect_accepted_socket
        protocol = partial(self._protocol, self.config, self.server_state, {})
        waiting = []
        with suppress(OSError):  # the queue is empty, or we are out of file descriptors
            for _ in range(min(BACKLOG, self._connections.room)):
                waiting.append(connect(protocol, self._listener.accept()[0]))
        await asyncio.gather(*waiting, return_exceptions=True)  # a client may have left already

    def handle_exit(self, sig: int, frame: object) -> None:
        self.should_exit = True  # uvicorn's own raises the signal again, before the store is closed
