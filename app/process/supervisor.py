"""The first process: it opens the port, starts the workers, and replaces any that dies.

It loads no model and imports no numerical library, and workers are spawned, never forked.
"""

import ipaddress
import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from logging import ERROR, INFO, WARNING
from multiprocessing.connection import Connection, wait
from types import FrameType

from app.journal.erasing import erasing
from app.journal.open_file import check_folder
from app.logs import configure_logs, log, never_waiting
from app.metrics import DROPPED_LOGS, RESTARTS, Board, Metrics
from app.settings import Settings
from ranker.bundle import registry
from ranker.cpus import cpu_count
from ranker.errors import AhaError

BACKLOG = 2048
GRACE_SECONDS = 20  # for the requests in flight at SIGTERM
RETRY_SECONDS = 1  # before replacing a worker that could not start

_NO_BUNDLE = (
    "No bundle in {} is current, so the last-touched rule ranks until one is. "
    "Run `aha train`, `aha retrain` or `aha models promote`."
)

_spawn = multiprocessing.get_context("spawn")


def serve(settings: Settings, on_serving: Callable[[str], None] = lambda _url: None) -> None:
    """Serve until SIGTERM or SIGINT. `on_serving` is given the URL once every worker answers."""
    configure_logs("info")  # these few lines say where we listen, so they are always written
    with _listen(settings) as listener:
        registry.check_folder(settings.models)
        if settings.journal:
            check_folder(settings.journal)
        Supervisor(settings, listener, on_serving).run()


def _listen(settings: Settings) -> socket.socket:
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, *_, address = min(found)  # IPv4, where a name has both
        if not (
            ipaddress.ip_address(address[0]).is_loopback or settings.api_keys or settings.allow_anonymous
        ):
            raise AhaError(
                f"Listening on {settings.host} would let anyone in. "
                "Set AHA_API_KEYS, or AHA_ALLOW_ANONYMOUS=true on a network that you trust."
            )
        return socket.create_server(
            address, family=family, backlog=BACKLOG, dualstack_ipv6=address[0] == "::"
        )
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise AhaError(
            f"Cannot listen on {settings.host}:{settings.port}: {cause}. Choose another --host or --port."
        ) from None


def _work(
    settings: Settings, listener: socket.socket, board: Board, slot: int, last_served: str, parent: Connection
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches us all, and the supervisor answers it
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
    from app.process.worker import run_worker

    try:
        run_worker(settings, listener, Metrics(board, slot), last_served, lambda: parent.send(None))
    except (AhaError, OSError) as error:
        parent.send(str(error))


class Worker:
    """Its pipe brings None once it serves, or else why it cannot, and closes when it ends."""

    def __init__(
        self, settings: Settings, listener: socket.socket, board: Board, slot: int, last_served: str
    ) -> None:
        self.slot, self.last_served, self.ready = slot, last_served, False
        self.pipe, theirs = _spawn.Pipe(duplex=False)
        self.process = _spawn.Process(
            target=_work, args=(settings, listener, board, slot, last_served, theirs)
        )
        self.process.start()
        theirs.close()

    def end(self, seconds: float) -> None:
        self.process.join(seconds)
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Supervisor:
    def __init__(
        self, settings: Settings, listener: socket.socket, on_serving: Callable[[str], None]
    ) -> None:
        self._settings, self._listener, self._on_serving = settings, listener, on_serving
        self._slots = settings.workers or cpu_count()
        self._board = Board(self._slots + 1)
        self._metrics = Metrics(self._board, self._slots)  # the last row is our own
        self._workers: list[Worker] = []
        self._serving = self._stopping = False

    def run(self) -> None:
        journal = self._settings.journal
        with never_waiting(partial(self._metrics.count, DROPPED_LOGS)):
            with erasing(journal, self._metrics) if journal else nullcontext():
                self._supervise()
            log(INFO, "stopped")

    def _supervise(self) -> None:
        handlers = {number: signal.signal(number, self._stop) for number in (signal.SIGTERM, signal.SIGINT)}
        try:
            self._workers.extend(self._start(slot, "") for slot in range(self._slots))
            while not self._stopping:
                spoken = wait([worker.pipe for worker in self._workers], timeout=0.1)
                for worker in self._workers:
                    if worker.pipe in spoken and not self._stopping:
                        self._attend(worker)
        finally:
            self._listener.close()  # or connections would queue up here, with nobody left to take them
            for worker in self._workers:
                worker.process.terminate()
            for worker in self._workers:
                worker.end(self._settings.drain_seconds + GRACE_SECONDS + 2)
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def _stop(self, _number: int, _frame: FrameType | None) -> None:
        self._stopping = True

    def _start(self, slot: int, last_served: str) -> Worker:
        return Worker(self._settings, self._listener, self._board, slot, last_served)

    def _attend(self, worker: Worker) -> None:
        try:
            cause: str | None = worker.pipe.recv()
            hopeless = not any(other.ready for other in self._workers)
        except EOFError:
            worker.end(RETRY_SECONDS)
            cause, hopeless = f"A worker ended with status {worker.process.exitcode}.", False
        if cause is None:
            self._welcome(worker)
        elif hopeless or not self._serving:
            raise AhaError(cause)
        else:
            self._replace(worker, cause)

    def _welcome(self, worker: Worker) -> None:
        worker.ready = True
        model = self._board.version(worker.slot)
        if self._serving:
            log(WARNING, "worker replaced", worker=worker.process.pid, model=model)
        elif all(other.ready for other in self._workers):
            self._serving = True
            host, port = self._listener.getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            pids = [other.process.pid for other in self._workers]
            store = "redis" if self._settings.redis_url else "sqlite"
            journal = self._settings.journal and str(self._settings.journal)
            if model == registry.RULE:
                log(WARNING, "no bundle", cause=_NO_BUNDLE.format(self._settings.models))
            log(INFO, "serving", url=url, model=model, store=store, journal=journal, workers=pids)
            self._on_serving(url)

    def _replace(self, worker: Worker, cause: str) -> None:
        last_served = self._board.version(worker.slot) or worker.last_served
        self._board.set_versions(worker.slot, "", "")
        log(ERROR, "worker died", worker=worker.process.pid, cause=cause)
        worker.end(RETRY_SECONDS)
        if not worker.ready:
            time.sleep(RETRY_SECONDS)
        self._metrics.count(RESTARTS)
        self._workers[worker.slot] = self._start(worker.slot, last_served)
