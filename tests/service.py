"""What tests need to run a real `aha serve`."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.launch import service as launch
from benchmarks.launch.service import PATIENCE, Service, environment, stop, wait_for

__all__ = ["PATIENCE", "Service", "customized", "environment", "running_service", "stop", "wait_for"]

PATIENT = {"AHA_READ_TIMEOUT_MS": 10_000, "AHA_WRITE_TIMEOUT_MS": 10_000}


def running_service(models, env=None, workers=1):
    """Patient, so that a busy machine degrades nothing, unless the test has a deadline or a Redis to stop."""
    env = env or {}
    hurried = env.keys() & {"AHA_REDIS_URL", *PATIENT}
    return launch.running_service(models, env if hurried else env | PATIENT, workers)


def customized(folder, code):
    """The variables with which every process of a service runs this code first."""
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}


def serve_as_a_reader(command, folder, env=None):
    """Start a guide's `aha serve` in a shell. Returns it, and the options that run more commands there."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = {"PATH": path, "AHA_PORT": 0, "AHA_WORKERS": 1, "AHA_DATA_DIR": folder / "data"}
    shell = {"cwd": folder, "env": environment(variables | (env or {})), "stdin": subprocess.DEVNULL}
    with (folder / "log").open("wb") as log:
        script = command.replace("aha serve", "exec aha serve")
        process = subprocess.Popen(["sh", "-ec", script], stdout=log, stderr=log, **shell)
    return Service(process, folder / "log"), shell
