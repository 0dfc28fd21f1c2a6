"""Memory under steady load and repeated promotions: python -m benchmarks.soak [--minutes 30]"""

import argparse
import itertools
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.launch.redis_server import RedisServer
from benchmarks.launch.service import running_service
from benchmarks.load import load, paced, request
from benchmarks.memory import mebibytes
from benchmarks.reference import Visits, reference_models
from ranker.bundle.registry import current_bundle, set_current

PROMOTIONS_A_MINUTE, WORKERS = 2, 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--rate", type=int, default=200, help="requests a second, half of them /events")
    options = parser.parse_args()
    visits = Visits().make(500)
    # Every visit is by a new session and user, so anything that is kept for each would pile up.
    traffic = (
        message
        for n, (sent, body) in enumerate(itertools.cycle(visits))
        for who in [{"session_id": n, "user_id": n}]
        for message in (
            request("/events", [event | who for event in sent[-5:]]),
            request("/rank", body | who),
        )
    )
    statuses: Counter[int] = Counter()
    samples, degraded = [], 0
    with tempfile.TemporaryDirectory() as folder, RedisServer() as redis:
        models, journal = Path(folder, "models"), Path(folder, "journal")
        for version in "ab":
            shutil.copytree(current_bundle(reference_models()), models / version)
        set_current(models, "a")
        journal.mkdir()
        with running_service(
            models, {"AHA_REDIS_URL": redis.url, "AHA_JOURNAL": journal}, WORKERS
        ) as service:
            pids = [*service.workers, service.pid]
            for turn in range(options.minutes * PROMOTIONS_A_MINUTE):
                set_current(models, "ba"[turn % 2])
                result = load(service.url, traffic, 60 / PROMOTIONS_A_MINUTE, 16, paced(options.rate))
                statuses += result.statuses
                degraded += result.degraded
                samples.append([mebibytes(pid) for pid in pids])
            loads = len(service.entries("bundle loaded"))
    print(f"Answers: {dict(statuses)}; {degraded} degraded; {loads} bundle loads by {WORKERS} workers\n")
    print("| minutes | worker 1, MiB | worker 2 | supervisor |\n|---|--:|--:|--:|")
    for start in range(0, options.minutes, 5):
        medians = np.median(samples[start * PROMOTIONS_A_MINUTE : (start + 5) * PROMOTIONS_A_MINUTE], axis=0)
        print(f"| {start} to {start + 5} |", " | ".join(f"{median:.0f}" for median in medians), "|")


if __name__ == "__main__":
    main()
