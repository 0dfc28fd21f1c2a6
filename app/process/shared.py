"""What the supervisor hands to every worker that it starts."""

import socket
from multiprocessing.connection import Connection
from typing import NamedTuple

from app.metrics import Board
from app.settings import Settings

BACKLOG = 2048
GRACE_SECONDS = 20  # for the requests in flight at SIGTERM
HUNG_SECONDS = 30  # a worker that shows no sign of life for so long is replaced


class Report(NamedTuple):
    """A worker's one message to the supervisor."""

    pid: int
    failure: str | None  # why it cannot serve, or None once it does


class Shared(NamedTuple):
    settings: Settings
    listener: socket.socket
    board: Board
    reports: Connection
