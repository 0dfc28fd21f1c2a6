"""For a GPU machine: parity with the CPU, and the times of training and serving on each.

    python -m benchmarks.gpu [--sessions 100000]

It needs the `train` and `gpu` extras. `--devices cpu` runs the CPU half on any machine.
"""

import argparse
import itertools
import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.launch.service import running_service
from benchmarks.load import load, request
from benchmarks.reference import Visits, simulated
from ranker.bundle.bundle import TOLERANCE, load_bundle
from ranker.bundle.registry import set_current
from ranker.errors import AhaError
from training.dataset.examples import examples_of
from training.logs import read_hotels, read_log
from training.pipeline.train import train
from training.settings import Recipe
from training.simulator import HOTELS_FILE, LOG_FILE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sessions", type=int, default=100_000)
    parser.add_argument("--devices", nargs="+", choices=["cuda", "cpu"], default=["cuda", "cpu"])
    options = parser.parse_args()
    data, visits = simulated(options.sessions), Visits().make(500)
    log, hotels = read_log([data / LOG_FILE]), read_hotels(data / HOTELS_FILE)
    lists = examples_of(log).lists.take(slice(4_000))
    for device in options.devices:
        with tempfile.TemporaryDirectory() as models:
            started = time.perf_counter()
            path, manifest = train(log, hotels, Recipe(changes=[f"network.device={device}"]), Path(models))
            set_current(Path(models), path.name)  # or, if the gate objects, the rule would be timed
            mrr = manifest.validation["mrr"]["blend"]
            print(f"{device}: trained in {time.perf_counter() - started:.0f} s; simulated MRR {mrr:.4f}")

            bundle, started = load_bundle(path, device), time.perf_counter()
            batched = bundle.score(lists).network
            print(f"{device}: {len(lists.contexts) / (time.perf_counter() - started):,.0f} lists a second")
            singly = np.concatenate([bundle.score(lists.take(slice(i, i + 1))).network for i in range(200)])
            on_cpu = load_bundle(path, "cpu").score(lists).network
            gaps = np.abs(batched - on_cpu).max(), np.abs(batched[: len(singly)] - singly).max()
            print(f"{device}: largest gap from the CPU {gaps[0]:.1e}, and from single lists {gaps[1]:.1e}")
            if not max(gaps) <= TOLERANCE:
                sys.exit(f"That is over {TOLERANCE}.")

            with running_service(models, {"AHA_DEVICE": device}) as service:
                load(service.url, (request("/events", sent) for sent, _ in visits), math.inf).checked()
                requests = itertools.cycle([request("/rank", body) for _, body in visits])
                result = load(service.url, requests, 5).checked()
            print(f"{device}: /rank median {result.ms():.2f} ms, p99 {result.ms(0.99):.2f} ms")


if __name__ == "__main__":
    try:
        main()
    except AhaError as error:
        sys.exit(f"Error: {error}")
