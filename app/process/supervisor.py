"""The first process: it opens the port, and uvicorn starts the workers and replaces any that dies or hangs.

It loads no model and imports no numerical library, and workers are spawned, never forked.
"""

import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from logging import ERROR, INFO, WARNING
from typing import Any

import uvicorn
from uvicorn.supervisors.multiprocess import SIGNALS, Multiprocess, Process

from app.journal.erasing import erasing
from app.journal.open_file import check_folder
from app.logs import configure_logs, log, never_waiting
from app.metrics import DROPPED_LOGS, RESTARTS, Board, Metrics
from app.process.listening import listen, url_of
from app.process.shared import BACKLOG, GRACE_SECONDS, HUNG_SECONDS, Report, Shared
from app.settings import Settings
from ranker.bundle import registry
from ranker.cpus import cpu_count
from ranker.errors import AhaError

_NO_BUNDLE = (
    "No bundle in {} is current, so the last-touched rule ranks until one is. "
    "Run `aha train`, `aha retrain` or `aha models promote`."
)


def serve(settings: Settings, on_serving: Callable[[str], None] = lambda _url: None) -> None:
    """Serve until SIGTERM or SIGINT. `on_serving` is given the URL once every worker answers."""
    configure_logs("info")  # these few lines say where we listen, so they are always written
    with listen(settings) as listener:
        registry.check_folder(settings.models)
        if settings.journal:
            check_folder(settings.journal)
        Supervisor(settings, listener, on_serving).run()


class _Config(uvicorn.Config):
    """Uvicorn sends this to each worker, where it calls `load_app`."""

    def __init__(self, shared: Shared, workers: int) -> None:
        super().__init__(
            "",
            factory=True,
            workers=workers,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_lame_duck=shared.settings.drain_seconds,
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_worker_healthcheck=HUNG_SECONDS,
        )
        self._shared = shared

    def load_app(self) -> Any:
        for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # read when the libraries are imported
            os.environ.setdefault(pool, "1")
        from app.process.worker import Worker

        return partial(Worker, self._shared, self)


class Supervisor(Multiprocess):
    """Adds what uvicorn has no hook for: rows of metrics, log lines, and the cause of a failed start."""

    def __init__(
        self, settings: Settings, listener: socket.socket, on_serving: Callable[[str], None]
    ) -> None:
        self._settings, self._listener, self._on_serving = settings, listener, on_serving
        workers = settings.workers or cpu_count()
        self._board = Board(workers + 1)
        self._metrics = Metrics(self._board, workers)  # the last row is our own
        self._reports, sender = multiprocessing.Pipe(duplex=False)
        self._ready: set[int | None] = set()
        self._failures: dict[int | None, str] = {}
        self._serving = False
        self._handlers = {number: signal.getsignal(number) for number in SIGNALS}
        super().__init__(_Config(Shared(settings, listener, self._board, sender), workers), [listener])
        # Uvicorn would add workers on some signals, and the board has no rows for those.
        for number in self._handlers.keys() - {signal.SIGINT, signal.SIGTERM}:
            signal.signal(number, self._handlers[number])

    def run(self) -> None:
        with never_waiting(partial(self._metrics.count, DROPPED_LOGS)):
            with ExitStack() as stack:
                for number, handler in self._handlers.items():
                    stack.callback(signal.signal, number, handler)
                if self._settings.journal:
                    stack.enter_context(erasing(self._settings.journal, self._metrics))
                stack.callback(self.join_all)  # uvicorn leaves its workers running after an exception
                stack.callback(self.terminate_all)
                super().run()
            log(INFO, "stopped")

    def init_processes(self) -> None:
        super().init_processes()
        for row in range(len(self.processes)):
            self._adopt(row)

    def keep_subprocess_alive(self) -> None:
        before = list(self.processes)
        super().keep_subprocess_alive()
        while self._reports.poll():
            self._hear(self._reports.recv())
        self.handle_signals()  # Ctrl+C reaches the workers too, and their ending is then no fault
        for row, worker in enumerate(before):
            if worker is not self.processes[row]:
                self._adopt(row)
                if not self.should_exit.is_set():
                    self._note_death(worker)

    def terminate_all(self) -> None:
        self._listener.close()  # or connections would queue up here, with nobody left to take them
        for row, worker in enumerate(self.processes):
            if self._board.is_serving(row):
                worker.terminate()
            else:  # it would first finish loading, and then drain
                worker.kill()

    def join_all(self) -> None:
        """Uvicorn would wait for ever for a worker that hangs now."""
        deadline = time.monotonic() + self._settings.drain_seconds + GRACE_SECONDS + 2
        for worker in self.processes:
            worker.process.join(max(0, deadline - time.monotonic()))
            worker.kill()
            worker.join()

    def _adopt(self, row: int) -> None:
        worker = self.processes[row]
        worker.child_conn.close()  # or a ping to a worker that is just dying would wait out its timeout
        self._board.assign(row, worker.pid or 0)

    def _hear(self, report: Report) -> None:
        if report.failure:
            if not (self._serving and any(worker.pid in self._ready for worker in self.processes)):
                raise AhaError(report.failure)
            self._failures[report.pid] = report.failure
        elif (row := self._board.row_of(report.pid)) is not None:
            self._ready.add(report.pid)
            model = self._board.version(row)
            if self._serving:
                log(WARNING, "worker replaced", worker=report.pid, model=model)
            elif len(self._ready) == len(self.processes):
                self._announce(model)

    def _announce(self, model: str) -> None:
        self._serving = True
        url = url_of(self._listener)
        pids = [worker.pid for worker in self.processes]
        store = "redis" if self._settings.redis_url else "sqlite"
        journal = self._settings.journal and str(self._settings.journal)
        if model == registry.RULE:
            log(WARNING, "no bundle", cause=_NO_BUNDLE.format(self._settings.models))
        log(INFO, "serving", url=url, model=model, store=store, journal=journal, workers=pids)
        self._on_serving(url)

    def _note_death(self, worker: Process) -> None:
        self._ready.discard(worker.pid)
        cause = self._failures.pop(worker.pid, f"A worker ended with status {worker.exitcode}.")
        if not self._serving:
            raise AhaError(cause)
        self._metrics.count(RESTARTS)
        log(ERROR, "worker died", worker=worker.pid, cause=cause)
