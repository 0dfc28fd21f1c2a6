"""A process's memory, as Linux counts it."""

from pathlib import Path


def mebibytes(pid: int, field: str = "Rss") -> float:
    """`Rss` is all that it has resident; `Anonymous` is the part that no other worker can share."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024
