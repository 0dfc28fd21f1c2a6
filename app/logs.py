"""Logs, as one JSON object a line on standard output."""

import logging
import os
import traceback
from datetime import UTC, datetime
from logging import ERROR, INFO, WARNING
from typing import Any

import orjson

_NAMES = {INFO: "info", WARNING: "warning", ERROR: "error"}
_PID = os.getpid()  # workers are spawned, so each imports this anew
_threshold = INFO


def log(level: int, message: str, **fields: Any) -> None:
    """Every request writes a line, so this goes around the cost of `logging`."""
    if level < _threshold:
        return
    entry = {"time": datetime.now(UTC), "level": _NAMES[level], "message": message, "pid": _PID, **fields}
    try:  # noqa: SIM105
        # One write for each line, so that the workers' lines do not mix.
        os.write(1, orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE))
    except OSError:
        pass  # a full disk or a closed pipe must not fail the request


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
