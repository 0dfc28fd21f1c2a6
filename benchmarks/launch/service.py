"""A real `aha serve` on a free loopback port."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")
Variables = Mapping[str, object]

PATIENCE = 180  # seconds; a first start compiles, perhaps on a busy machine


def wait_for(
    condition: Callable[[], Result], what: str = "the condition", seconds: float = PATIENCE
) -> Result:
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return value


def environment(variables: Variables | None = None) -> dict[str, str]:
    """Ours, without any setting that the developer's shell may hold."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AHA_")}
    return inherited | {name: str(value) for name, value in (variables or {}).items()}


@dataclass
class Service:
    process: subprocess.Popen[bytes]
    log_path: Path
    url: str = ""

    @property
    def pid(self) -> int:
        """The supervisor's."""
        return self.process.pid

    @property
    def log(self) -> str:
        """All that it has written so far, to either stream."""
        return self.log_path.read_text()

    def entries(self, message: str) -> list[dict[str, Any]]:
        """The JSON lines with this message."""
        lines = (line for line in self.log.split("\n")[:-1] if f'"message":"{message}"' in line)
        return [json.loads(line) for line in lines]

    @property
    def workers(self) -> list[int]:
        """The process ids of those that serve."""
        started = self.entries("serving")[0]["workers"] + [
            e["worker"] for e in self.entries("worker replaced")
        ]
        dead = {entry["worker"] for entry in self.entries("worker died")}
        return [pid for pid in started if pid not in dead]


@contextlib.contextmanager
def running_service(
    models: Path | str, env: Variables | None = None, workers: int = 1, program: str = "aha"
) -> Iterator[Service]:
    """Yield a `Service` once every worker serves. Unless `env` says otherwise, its store is new."""
    with tempfile.TemporaryDirectory(prefix="aha-service-") as folder:
        log_path = Path(folder, "log")
        command = [sys.executable, "-m", program, "serve", "--models", str(models), "--workers", str(workers)]
        variables = environment({"AHA_PORT": 0, "AHA_DATA_DIR": Path(folder, "data"), **(env or {})})
        with log_path.open("ab") as log:
            process = subprocess.Popen(
                command, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        service = Service(process, log_path)
        try:
            wait_for(lambda: service.entries("serving") or process.poll() is not None, "the service")
            assert process.poll() is None, f"The service did not start:\n{service.log}"
            service.url = service.entries("serving")[0]["url"]
            yield service
        finally:
            stop(process)


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Ask it to end, and kill it if it does not."""
    process.terminate()
    try:
        process.wait(60)
    finally:
        process.kill()
