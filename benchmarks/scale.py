"""Time and peak memory of the offline commands on a simulated log: python -m benchmarks.scale [SESSIONS]

The default is the challenge's size. Its test log has a target for every 3.64 training sessions.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.reference import AHA, FOLDER, simulated
from ranker.bundle.registry import set_current, versions
from training.simulator import HOTELS_FILE, LOG_FILE


def run(*arguments: object) -> None:
    started = time.perf_counter()
    process = subprocess.Popen([*AHA, *map(str, arguments)])
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    print(
        f"aha {arguments[0]}: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 2**20:.2f} GiB\n",
        flush=True,
    )


def hide_last_clicks(folder: Path) -> Path:
    """A test log: each session stops at its last clickout, whose reference is empty."""
    if not (test := folder / "test.csv").exists():
        as_text = csv.ConvertOptions(column_types={"reference": pa.string()})
        log = csv.read_csv(folder / LOG_FILE, convert_options=as_text)
        sessions = log["session_id"].combine_chunks().dictionary_encode().indices.to_numpy()
        rows, last = np.arange(len(log)), np.full(sessions.max() + 1, -1)
        clicks = np.flatnonzero(pc.equal(log["action_type"], "clickout item"))
        last[sessions[clicks]] = clicks
        hidden = pc.if_else(rows == last[sessions], "", log["reference"])
        log = log.set_column(log.column_names.index("reference"), "reference", hidden)
        csv.write_csv(log.filter(rows <= last[sessions]), test)
    return test


def main(sessions: int) -> None:
    data, models = simulated(sessions), FOLDER / f"models-{sessions}"
    other = simulated(round(sessions / 3.3), seed=1)
    run("train", data / LOG_FILE, "--items", data / HOTELS_FILE, "--models", models)
    set_current(models, versions(models)[-1])  # whatever the gate said, and whatever an earlier run left
    run("predict", hide_last_clicks(other), "--models", models, "--out", FOLDER / "submission.csv")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 910_000)
