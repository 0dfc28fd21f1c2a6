"""Ports for servers that cannot choose their own."""

import itertools
import os
import socket
from contextlib import suppress

HOST = "127.0.0.1"

# A port that the system chose could go to any connection or other server while its own is down for a
# restart. These lie below the system's range, even 10,000 higher, and each parallel test run has a block.
_FIRST = 10_000 + 1_000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 10)
_ports = (_FIRST + turn % 1_000 for turn in itertools.count(os.getpid() * 37))


def free_port() -> int:
    for port in itertools.islice(_ports, 1_000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port
    raise OSError(f"No port from {_FIRST} to {_FIRST + 999} is free.")
