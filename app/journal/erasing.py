"""The supervisor removes erased visitors' lines from the journal, in a process of low priority."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from logging import ERROR, INFO
from multiprocessing.connection import Connection
from pathlib import Path

from app.logs import log
from app.metrics import JOURNAL_ERASED, JOURNAL_FAILURES, Metrics
from ranker.errors import AhaError
from ranker.journal.format import FILE_MODE
from ranker.journal.ledger import removal_is_due
from ranker.locks import locked

TURN = ".erasing.turn"  # the replica that holds this removes, and then rests for them all
LOOK_SECONDS = 5
REST, MAX_REST_SECONDS = 4, 3_600  # it rests this many times as long as it worked, to spare the volume
CLOSING_SECONDS = 2.5  # by then a worker has closed a file that it was asked to close
RETRY_SECONDS = 30


@contextmanager
def erasing(folder: Path, metrics: Metrics) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_watch, args=(folder, metrics, stop), name="erasing", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(1)  # it may be waiting for its turn, or for a volume that hangs


def _watch(folder: Path, metrics: Metrics, stop: threading.Event) -> None:
    while not stop.wait(LOOK_SECONDS):
        try:
            if folder.exists() and removal_is_due(folder):
                with locked(folder / TURN, FILE_MODE):
                    if removal_is_due(folder):  # the replica before us may have done it
                        _take_turn(folder, metrics, stop)
        except Exception as error:  # whatever it was, the removal is still owed
            metrics.count(JOURNAL_FAILURES, "upkeep")
            log(ERROR, "journal fault", cause=f"Erased lines cannot be removed: {error}")
            stop.wait(RETRY_SECONDS)


def _take_turn(folder: Path, metrics: Metrics, stop: threading.Event) -> None:
    started, spawn = time.monotonic(), multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe(duplex=False)
    process = spawn.Process(target=_remove, args=(folder, theirs), daemon=True)
    with ours:
        with theirs:
            process.start()
        try:
            while not ours.poll(0.1):
                if stop.is_set():
                    return  # every step of it leaves the files whole
            outcome: int | str = ours.recv()
        except EOFError:
            outcome = "its process was killed. Is there enough memory?"
        finally:
            process.kill()
            process.join()
    if isinstance(outcome, str):
        raise AhaError(outcome)
    if outcome:
        metrics.count(JOURNAL_ERASED, by=outcome)
        log(INFO, "erased lines removed", lines=outcome)
    stop.wait(min(REST * (time.monotonic() - started), MAX_REST_SECONDS))


def _remove(folder: Path, parent: Connection) -> None:
    """Sends how many lines it removed, or else why it could not."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches us all, and the supervisor answers it
    os.nice(19)
    from ranker.journal.erasures import remove_erased  # numpy, which the supervisor does without

    try:
        lines, waiting = remove_erased(folder)
        if waiting:
            time.sleep(CLOSING_SECONDS)
            lines += remove_erased(folder).lines
        parent.send(lines)
    except (AhaError, OSError) as error:
        parent.send(str(error))
