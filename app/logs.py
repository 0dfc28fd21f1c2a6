"""Logs, as one JSON object a line on standard output."""

import logging
import os
import select
import stat
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from logging import ERROR, INFO, WARNING
from typing import Any

import orjson

MAX_WAITING_LINES = 10_000
GATHER_SECONDS = 0.02
LAST_SECONDS = 1  # for the lines that wait when the process ends

_NAMES = {INFO: "info", WARNING: "warning", ERROR: "error"}
_PID = os.getpid()  # workers are spawned, so each imports this anew


class _Output:
    """Writes at once, which suits a file."""

    def __init__(self, dropped: Callable[[], None]) -> None:
        self._dropped = dropped

    def write(self, lines: bytes) -> None:
        try:
            while lines:  # nearly always one write, so that the workers' lines do not mix
                lines = lines[os.write(1, lines) :]
        except OSError:  # a full disk or a closed pipe must not fail the request
            for _ in range(lines.count(b"\n")):
                self._dropped()

    def close(self) -> None:
        pass


class _QueuedOutput(_Output):
    """A pipe, socket or terminal stops its writer when nobody reads, so a thread does the writing."""

    def __init__(self, dropped: Callable[[], None]) -> None:
        super().__init__(dropped)
        self._lines: deque[bytes] = deque()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._pass_on, name="logs", daemon=True)
        self._thread.start()

    def write(self, lines: bytes) -> None:
        if len(self._lines) < MAX_WAITING_LINES:
            self._lines.append(lines)
        else:
            self._dropped()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(LAST_SECONDS)

    def _pass_on(self) -> None:
        while not self._closed.wait(GATHER_SECONDS) or self._lines:
            while self._lines:
                lines = self._lines.popleft()
                while (
                    self._lines and len(lines) + len(self._lines[0]) <= select.PIPE_BUF
                ):  # kept in one piece
                    lines += self._lines.popleft()
                super().write(lines)


_threshold, _output = INFO, _Output(lambda: None)


def log(level: int, message: str, **fields: Any) -> None:
    """Every request writes a line, so this goes around the cost of `logging`."""
    if level < _threshold:
        return
    entry = {"time": datetime.now(UTC), "level": _NAMES[level], "message": message, "pid": _PID, **fields}
    _output.write(orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE))


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = (
            {"traceback": "".join(traceback.format_exception(*record.exc_info))} if record.exc_info else {}
        )
        log(ERROR if record.levelno >= ERROR else WARNING, record.getMessage(), logger=record.name, **fields)


def configure_logs(level: str) -> None:
    """Set the threshold, and bring the libraries' warnings into the same form."""
    global _threshold
    _threshold = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(level=WARNING, handlers=[_Libraries()], force=True)
    logging.captureWarnings(True)


@contextmanager
def never_waiting(dropped: Callable[[], None]) -> Iterator[None]:
    """Within this, `log` waits for no reader. `dropped` is called for each line that is lost."""
    global _output
    before = _output
    _output = _Output(dropped) if stat.S_ISREG(os.fstat(1).st_mode) else _QueuedOutput(dropped)
    try:
        yield
    finally:
        _output.close()
        _output = before
