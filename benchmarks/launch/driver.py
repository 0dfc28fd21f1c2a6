"""`aha`, with its features kept for comparison, and with crashes at exact moments.

python -m benchmarks.launch.driver KEEP_IN CRASHES ARGUMENTS...

A crash is `worker`, `driver`, or a stage such as `validated/network`.
"""
# mypy: disable-error-code="method-assign, assignment"

import os
import signal
import sys
from pathlib import Path
from typing import Any

from aha.cli.main import main
from training.pipeline.checkpoints import Checkpoints


def keep_features(folder: Path) -> None:
    discard = Checkpoints.discard

    def keep(checkpoints: Checkpoints, name: str) -> None:
        if name == "features" and (checkpoints.folder / "features.json").exists():
            (checkpoints.folder / name).rename(folder / checkpoints.folder.name)
        discard(checkpoints, name)

    Checkpoints.discard = keep


def die_in(stage: str) -> None:
    """When its files are written, and its record is not."""
    run = Checkpoints.run

    def dying(checkpoints: Checkpoints, name: str, work: Any) -> Any:
        def work_and_die(folder: Path) -> None:
            work(folder)
            os.kill(os.getpid(), signal.SIGKILL)

        return run(checkpoints, name, work_and_die if f"{checkpoints.folder.name}/{name}" == stage else work)

    Checkpoints.run = dying


def die_before_the_models() -> None:
    from training.cluster.executor import RayExecutor

    def dying(*_: object) -> None:
        os.kill(os.getpid(), signal.SIGKILL)

    RayExecutor.train = dying


def kill_a_worker(marker: Path, models: Path) -> None:
    """Once, when it has built features and one of its files is half written."""
    from training.cluster.executor import RayExecutor

    spread = RayExecutor.map

    def dying(cluster: RayExecutor, title: str, step: Any) -> Any:
        def step_and_die(partition: int, examples: Any) -> Any:
            result = step(partition, examples)
            written = list(models.glob(".*/checkpoints/*/features/training-0-0/matrix.npy"))
            if written and partition == 0 and not marker.exists():
                os.truncate(written[0], 1000)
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
        elif crash == "driver":
            die_before_the_models()
        else:
            die_in(crash)
    main()
