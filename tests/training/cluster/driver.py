"""`aha`, with its features kept for comparison, and with crashes at exact moments.

python -m tests.training.cluster.driver KEEP_IN CRASHES ARGUMENTS...
"""

import os
import signal
import sys
from pathlib import Path

from aha.cli.main import main
from training.pipeline.checkpoints import Checkpoints


def keep_features(folder):
    discard = Checkpoints.discard

    def keep(checkpoints, name):
        if name == "features" and (checkpoints.folder / "features.json").exists():
            (checkpoints.folder / name).rename(folder / checkpoints.folder.name)
        discard(checkpoints, name)

    Checkpoints.discard = keep


def die_in(stage):
    """When its files are written, and its record is not."""
    run = Checkpoints.run

    def dying(checkpoints, name, work):
        def work_and_die(folder):
            work(folder)
            os.kill(os.getpid(), signal.SIGKILL)

        return run(checkpoints, name, work_and_die if f"{checkpoints.folder.name}/{name}" == stage else work)

    Checkpoints.run = dying


def kill_a_worker(marker, models):
    """Once, when it has built features and one of its files is half written."""
    from training.cluster.executor import RayExecutor

    spread = RayExecutor.map

    def dying(cluster, title, step):
        def step_and_die(partition, examples):
            result = step(partition, examples)
            if title == "Features" and partition == 0 and not marker.exists():
                os.truncate(next(models.glob(".*/checkpoints/*/features/training-0-0/matrix.npy")), 1000)
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return spread(cluster, title, step_and_die)

    RayExecutor.map = dying


if __name__ == "__main__":
    kept, crashes = Path(sys.argv.pop(1)), sys.argv.pop(1).split()
    keep_features(kept)
    for crash in crashes:
        if crash == "worker":
            kill_a_worker(kept / "killed", kept / "models")
        else:
            die_in(crash)
    main()
