"""The connection to Ray, and functions run as its tasks."""

import logging
import pickle
import signal
import socket
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError

from ranker.errors import AhaError
from training.pipeline.checkpoints import code_digest
from training.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

RETRIES = 3  # of work whose process died


@contextmanager
def connected(address: str) -> Iterator[None]:
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        if address != "auto":  # Ray itself would keep trying for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, OverflowError) as error:
        raise AhaError(
            f"--ray {address}: there is no Ray to join ({error}). On one of its nodes, give auto or the "
            "head's HOST:PORT; or give local to start one."
        ) from None
    signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler prints what looks like a crash
    try:
        yield
    except RayError as error:
        if isinstance(error, RayTaskError) and isinstance(error.cause, AhaError | OSError):
            raise error.cause from None
        raise AhaError(f"The work failed on the Ray cluster: {error}") from None
    finally:
        ray.shutdown()


def worker_nodes() -> list[dict[str, Any]]:
    """Every node that offers a CPU is one worker."""
    every = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = [node for node in every if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    if not nodes:
        raise AhaError("No node of the Ray cluster offers a CPU. Start its workers first.")
    return nodes


def sealed(value: object) -> bytes:
    """Ray would make the arrays within it read-only, and numba would compile again for those."""
    return bytes(cloudpickle.dumps(value))  # type: ignore[no-untyped-call]


@ray.remote(num_cpus=1, max_retries=RETRIES)
def _task(function: bytes, item: object) -> Any:
    return pickle.loads(function)(item)


def spread(title: str, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in order. Few tasks run ahead of the reader, so that their results do not pile up."""
    shipped, ahead = ray.put(sealed(function)), int(ray.cluster_resources().get("CPU", 0))
    task = _task.options(name=title, scheduling_strategy="SPREAD")
    running = deque(task.remote(shipped, item) for item in items[: ahead + 1])
    with progress(title, len(items)) as advance:
        for index in range(len(items)):
            yield ray.get(running.popleft())
            running.extend(task.remote(shipped, item) for item in items[index + ahead + 1 :][:1])
            advance()


def check_nodes(nodes: Sequence[dict[str, Any]], paths: Sequence[Path]) -> None:
    """Each must have these paths and our code, or the run would fail late or mix two versions."""
    look = ray.put(sealed(lambda _: (code_digest(), [path for path in paths if not path.exists()])))
    placed = (_task.options(label_selector={"ray.io/node-id": node["NodeID"]}) for node in nodes)
    asked, our_code = [task.remote(look, None) for task in placed], code_digest()
    for node, (code, missing) in zip(nodes, ray.get(asked), strict=True):
        name = f"Ray node {node['NodeManagerHostname']}"
        if missing:
            raise AhaError(f"{name} has no {missing[0]}. Mount the log and the models alike on every node.")
        if code != our_code:
            raise AhaError(
                f"{name} has another version of aha or its libraries. Install the same everywhere."
            )
