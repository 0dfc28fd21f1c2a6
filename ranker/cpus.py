"""How many CPUs this process may really use."""

import math
import os
from pathlib import Path


def cpu_count(cpu_max: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The CPUs it may run on, cut to its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, cpu_max.read_text().split())
    except (OSError, ValueError):  # no control group, or "max"
        return cpus
    return max(1, min(cpus, math.ceil(quota / period)))
