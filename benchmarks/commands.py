"""How long each command takes on a small log, start-up included: python -m benchmarks.commands"""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.launch.service import running_service
from benchmarks.reference import AHA
from benchmarks.scale import hide_last_clicks
from ranker.bundle.registry import versions
from training.simulator import live


def timed(name: str, *arguments: object, times: int = 1) -> None:
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        subprocess.run([*AHA, *name.split(), *map(str, arguments)], check=True, capture_output=True)
        taken.append(time.perf_counter() - started)
    print(f"| `aha {name}` | {sorted(taken)[times // 2]:.2f} |", flush=True)


def main(folder: Path) -> None:
    log, models, journal = folder / "train.csv", folder / "models", folder / "journal"
    hotels, where = folder / "item_metadata.csv", ("--models", models)
    print("| command | seconds |\n|---|--:|")
    for name in ("--help", "train --help", "serve --help"):
        timed(name, times=5)
    timed("simulate --sessions 2000", "--out", folder)
    timed("site", log, hotels, "--out", folder / "site.toml")
    timed("train", log, "--items", hotels, *where)
    timed("models list", *where)
    for name in ("models stage", "models promote"):  # on so small a log, the gate may have held it back
        timed(name, versions(models)[0], *where)
    timed("evaluate", log, *where)
    timed("predict", hide_last_clicks(folder), "--out", folder / "submission.csv", *where)
    timed("score", folder / "submission.csv", log)
    journal.mkdir()
    with running_service(models, {"AHA_JOURNAL": journal}) as service:
        timed("hotels load", hotels, "--url", service.url)
        timed("replay", log, "--url", service.url)
        # A replay's visitors are neither compared nor trained on.
        searches, habits = live.draw_searches(range(2000)), live.Habits(live.Funnel.LIST)
        for arm, half in (("current", searches[::2]), ("given", searches[1::2])):
            live.count_clicks(half, habits, live.ServedOrder(service.url, arm))
    timed("compare", journal)
    timed("retrain", "--journal", journal, *where)
    timed("demo --no-serve", "--folder", folder / "demo")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
