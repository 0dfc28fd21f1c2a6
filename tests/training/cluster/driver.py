"""`aha`, with its features kept for comparison, and with crashes at exact moments.

python -m tests.training.cluster.driver KEEP_IN CRASHES ARGUMENTS...
"""

import os
import signal
import sys
from pathlib import Path

from aha.main import main
from training.stages import Stages


def keep_features(folder):
    discard = Stages.discard

    def keep(stages, name):
        if name == "features" and (stages.folder / "features.json").exists():
            (stages.folder / name).rename(folder / stages.folder.name)
        discard(stages, name)

    Stages.discard = keep


def die_in(stage):
    """When its files are written, and its record is not."""
    run = Stages.run

    def dying(stages, name, work):
        def work_and_die(folder):
            work(folder)
            os.kill(os.getpid(), signal.SIGKILL)

        return run(stages, name, work_and_die if f"{stages.folder.name}/{name}" == stage else work)

    Stages.run = dying


def kill_a_worker(marker, models):
    """Once, when it has built features and one of its files is half written."""
    from training.cluster.machines import Cluster

    spread = Cluster.map

    def dying(cluster, title, step):
        def step_and_die(partition, examples):
            result = step(partition, examples)
            if title == "Features" and partition == 0 and not marker.exists():
                os.truncate(next(models.glob(".*/stages/*/features/training-0-0/matrix.npy")), 1000)
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return spread(cluster, title, step_and_die)

    Cluster.map = dying


if __name__ == "__main__":
    kept, crashes = Path(sys.argv.pop(1)), sys.argv.pop(1).split()
    keep_features(kept)
    for crash in crashes:
        if crash == "worker":
            kill_a_worker(kept / "killed", kept / "models")
        else:
            die_in(crash)
    main()
