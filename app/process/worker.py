"""One worker process, as the ASGI application that uvicorn runs in it."""

import asyncio
import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import time
import traceback
from contextlib import AsyncExitStack
from functools import partial

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from app.http.connections import SECONDS, Wait
from app.logs import configure_logs, never_waiting
from app.metrics import DROPPED_LOGS, Board, Metrics
from app.process.intake import Intake
from app.process.shared import HUNG_SECONDS, Report, Shared
from app.process.wiring import application
from ranker.errors import AhaError


class Worker:
    _app: ASGIApp

    def __init__(self, shared: Shared, config: uvicorn.Config) -> None:
        configure_logs(shared.settings.log_level)
        # A request gives up the GIL several times, and while a bundle loads it would wait 5 ms for each.
        sys.setswitchinterval(0.0002)
        row = _wait_for_row(shared.board)
        self._shared, self._metrics = shared, Metrics(shared.board, row)
        self._last_served = shared.board.version(row)
        self._intake = Intake(shared.listener, self._metrics)
        config.http_protocol_class = self._intake.protocol  # type: ignore[assignment]
        config.timeout_keep_alive = SECONDS[Wait.REQUEST]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        else:
            await self._app(scope, receive, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        async with AsyncExitStack() as stack:
            stack.enter_context(never_waiting(partial(self._metrics.count, DROPPED_LOGS)))
            try:
                starting = application(self._shared.settings, self._metrics, self._last_served)
                self._app = await stack.enter_async_context(starting)
            except Exception as error:
                if not isinstance(error, AhaError | OSError):
                    traceback.print_exc()
                self._shared.reports.send(Report(os.getpid(), str(error) or repr(error)))
                os._exit(1)  # on a failed start, uvicorn would stop the healthy workers too
            gc.freeze()  # or a full collection would walk numba's objects while requests wait
            for chore in (_show_life(), self._intake.tend()):
                stack.callback(asyncio.create_task(chore).cancel)
            self._shared.reports.send(Report(os.getpid(), None))
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})


def _wait_for_row(board: Board) -> int:
    """The supervisor learns our process id only once we have started."""
    while (row := board.row_of(os.getpid())) is None:
        if _is_orphan():
            sys.exit(1)
        time.sleep(0.01)
    return row


async def _show_life() -> None:
    """A thread answers uvicorn's pings, so they miss an event loop that is stuck. This timer does not."""
    while True:
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
        if _is_orphan():  # which would hold the port for ever
            signal.raise_signal(signal.SIGTERM)
        await asyncio.sleep(1)


def _is_orphan() -> bool:
    supervisor = multiprocessing.parent_process()
    return supervisor is not None and not supervisor.is_alive()
