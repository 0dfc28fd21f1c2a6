"""Training on one machine against 1, 2 and 4 Ray workers: python -m benchmarks.cluster [--sessions N]

Each worker is a real Ray node with one CPU. They share this machine, so the times show no speed-up.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.launch import cluster as rig
from benchmarks.reference import simulated
from training.cluster.local import local_ray
from training.simulator import HOTELS_FILE, LOG_FILE

TOLERANCE = 0.01  # of MRR


def measure(name: str, folder: Path, *arguments: object, crashes: str = "") -> Any:
    """Print a run's row, and return its manifest."""
    with rig.Watch(folder.parent) as watch:
        ran = rig.train(folder, *arguments, crashes=crashes)
    assert ran.code == 0, ran.said
    print(ran.said, file=sys.stderr)
    manifest = rig.manifest_in(folder)
    # Nodes start in order, so the lowest process id is the head's.
    worker = max((size for _, size in sorted(watch.node_mib.items())[1:]), default=0)
    same = rig.kept_lists(folder) == rig.kept_lists(folder.parent / "alone")
    mrr, alone = (
        run.validation["mrr"]["blend"] for run in (manifest, rig.manifest_in(folder.parent / "alone"))
    )
    print(
        f"| {name} | {ran.seconds:.0f} | {mrr:.4f} | {'yes' if abs(mrr - alone) <= TOLERANCE else 'NO'} | "
        f"{'yes' if same else 'NO'} | {ran.peak_mib:.0f} | {f'{worker:.0f}' if worker else ''} |",
        flush=True,
    )
    return manifest


def main(folder: Path, sessions: int, counts: list[int], changes: list[str]) -> None:
    data = simulated(sessions)
    arguments = data / LOG_FILE, "--items", data / HOTELS_FILE, *(f"--set={change}" for change in changes)
    print(
        f"| run | seconds | validation MRR | within {TOLERANCE} | same features | driver, MiB resident "
        "| worker, MiB private |\n|---|--:|--:|---|---|--:|--:|"
    )
    measure("one machine", folder / "alone", *arguments)
    for count in counts:
        with local_ray([0] + [1] * count) as address:
            on_ray = *arguments, "--ray", address
            unbroken = measure(f"Ray, {count}", folder / str(count), *on_ray)
            if count == 2:
                broken = measure("Ray, 2, one killed", folder / "killed", *on_ray, crashes="worker")
                assert (folder / "killed" / "killed").exists() and broken == unbroken, (
                    "the kill changed the bundle"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=100_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        os.execvp(
            "unshare",
            [*rig.ISOLATED, sys.executable, "-m", "benchmarks.cluster", "--isolated", *sys.argv[1:]],
        )
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), options.sessions, options.workers, options.set)
