"""What tests need to run a real `aha serve`."""

import os
import sys

from benchmarks.launch import service as launch
from benchmarks.launch.service import PATIENCE, Service, environment, wait_for

__all__ = ["PATIENCE", "Service", "customized", "environment", "running_service", "wait_for"]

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
