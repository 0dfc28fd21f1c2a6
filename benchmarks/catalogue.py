"""Loading made-up hotels while `/rank` goes on: python -m benchmarks.catalogue [--hotels N] [--sqlite]

Two replicas share a store and a journal. One takes the file, and both the ranking. With SQLite they share
their data folder too, as the workers of one machine do. Run it on a quiet machine.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.launch.redis_server import RedisServer
from benchmarks.launch.service import environment, running_service, wait_for
from benchmarks.load import Result, load, paced, request
from benchmarks.memory import mebibytes
from benchmarks.reference import reference_models
from training.simulator.vocabulary import PROPERTIES

RATE = 100  # lists a second, on each replica
CONNECTIONS = 64  # with few, slow answers would make a queue here that the service never has
LISTED, PROPERTIES_EACH = 25, 20  # as on trivago
PROBE = {"session_id": "probe", "impressions": ["probe", "1"], "prices": [90, 100]}


def write_hotels(path: Path, count: int) -> None:
    rng, names = np.random.default_rng(0), np.array(PROPERTIES, object)
    with path.open("w", encoding="utf-8") as file:
        file.write("item_id,properties,review_score,lat,lon,chain\n")
        for hotel, (score, lat, lon) in enumerate(rng.uniform((5, -60, -180), (10, 70, 180), (count, 3))):
            properties = "|".join(names[rng.random(len(names)) < PROPERTIES_EACH / len(names)])
            file.write(f"{hotel},{properties},{score:.1f},{lat:.5f},{lon:.5f},chain {hotel % 300}\n")


def lists(count: int) -> list[bytes]:
    rng = np.random.default_rng(1)
    hotels, prices = (
        rng.integers(count, size=(2_000, LISTED)).tolist(),
        rng.integers(40, 300, LISTED).tolist(),
    )
    return [request("/rank", {"session_id": "s", "impressions": some, "prices": prices}) for some in hotels]


def report(what: str, result: Result) -> None:
    refused = len(result.latencies) - result.statuses[200]
    print(
        f"/rank {what}: median {result.ms():.2f} ms, p99 {result.ms(0.99):.1f} ms, "
        f"worst {result.ms(1):.0f} ms; of {len(result.latencies):,}, "
        f"{refused} refused and {result.degraded} degraded",
        flush=True,
    )


def peak_mebibytes(pid: int) -> float:
    """The most that it ever had resident, mapped files included."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def lag(writer: str, reader: str, method: str) -> float:
    """Seconds from sending a change to one replica until the other scores with it."""
    with httpx.Client() as client:

        def scores() -> Any:
            return client.post(f"{reader}/rank", json=PROBE).json()["items"]

        before, started = scores(), time.perf_counter()
        client.request(method, f"{writer}/hotels/probe", json={"properties": ["5 Star"]}).raise_for_status()
        wait_for(lambda: scores() != before, "the change", 60)
    return time.perf_counter() - started


def measure(options: argparse.Namespace, folder: Path, stack: ExitStack) -> None:
    write_hotels(items := folder / "hotels.csv", options.hotels)
    redis = None if options.sqlite else stack.enter_context(RedisServer())
    store = {"AHA_REDIS_URL": redis.url} if redis else {"AHA_DATA_DIR": folder / "data"}
    models, variables = options.models or reference_models(), {"AHA_JOURNAL": folder / "journal", **store}
    replicas = one, other = [stack.enter_context(running_service(models, variables)) for _ in range(2)]
    requests = lists(options.hotels)
    report("without a catalogue", load(one.url, itertools.cycle(requests), 3))
    memory = [mebibytes(replica.workers[0], "Anonymous") for replica in replicas]
    lag(one.url, other.url, "PUT")  # the first change loads compiled code

    started = time.perf_counter()
    command = [sys.executable, "-m", "aha", "hotels", "load", str(items), "--url", one.url]
    with subprocess.Popen(command, env=environment()) as loading, ThreadPoolExecutor() as pool:

        def rank_meanwhile(url: str) -> Result:
            sent = itertools.takewhile(lambda _: loading.poll() is None, itertools.cycle(requests))
            return load(url, sent, np.inf, CONNECTIONS, paced(RATE))

        taking, following = pool.map(rank_meanwhile, (one.url, other.url))
    assert loading.returncode == 0
    print(f"{options.hotels:,} hotels: {time.perf_counter() - started:.1f} s")
    report("on the replica that took them", taking)
    report("on the other", following)
    lags = [lag(one.url, other.url, method) for method in ("DELETE", "PUT") * 5]
    print(f"A change reached the other replica in {np.median(lags):.2f} s, and {max(lags):.2f} s at worst")
    report("with the catalogue", load(one.url, itertools.cycle(requests), 3))

    growth = [
        mebibytes(replica.workers[0], "Anonymous") - was
        for replica, was in zip(replicas, memory, strict=True)
    ]
    print(f"Each worker's private memory grew by {growth[0]:.0f} and {growth[1]:.0f} MiB")
    print(f"At their peak they had {max(peak_mebibytes(it.workers[0]) for it in replicas):.0f} MiB resident")
    size = sum(path.stat().st_size for path in (folder / "journal").rglob("[0-9]*.hotels"))
    stored = redis.client.info()["used_memory"] if redis else (folder / "data/hotels.sqlite3").stat().st_size
    print(f"A copy takes {size / 2**20:.0f} MiB, and the store {stored / 2**20:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotels", type=int, default=1_000_000)
    parser.add_argument("--sqlite", action="store_true", help="in place of Redis")
    parser.add_argument("--models", type=Path, help="in place of the reference bundle")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="aha-catalogue-") as folder, ExitStack() as stack:
        measure(options, Path(folder), stack)


if __name__ == "__main__":
    main()
