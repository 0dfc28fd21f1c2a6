"""The serving table, beside its baselines: python -m benchmarks.serving [PART...]

The parts are rank, sizes, events, journal, explain, memory and forests; all by default. The service, Redis
and the load generator are three processes. `--models DIR` measures memory and start-up on another bundle, and
`--plot FILE` draws latency against load. Run it on a quiet machine.
"""

import argparse
import itertools
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from redis import Redis

from benchmarks.launch.ports import free_port
from benchmarks.launch.redis_server import RedisServer
from benchmarks.launch.service import environment, running_service, wait_for
from benchmarks.load import Result, at_random, load, paced, request
from benchmarks.memory import mebibytes
from benchmarks.reference import Visits, reference_models, reference_rows
from ranker.bundle.registry import current_bundle

TURNS, SECONDS = 5, 1.0


def report(what: str, ours: str, theirs: str = "", ratio: float | None = None) -> None:
    print(f"| {what} | {ours} | {theirs} | {'' if ratio is None else f'{ratio:.2f}x'} |", flush=True)


def in_turns(
    urls: list[str], requests: list[bytes], connections: int = 1, turns: int = TURNS
) -> list[Result]:
    """The services take turns, so that all meet the same noise."""
    totals = [Result() for _ in urls]
    for turn in range(turns + 1):
        for url, total in zip(urls, totals, strict=True):
            result = load(url, itertools.cycle(requests), SECONDS if turn else 0.3, connections).checked()
            if turn:  # the first warms up
                total.latencies += result.latencies
                total.seconds += result.seconds
    return totals


class Bench:
    def __init__(self, redis_url: str, options: argparse.Namespace) -> None:
        self._redis_url, self._options, self._visits = redis_url, options, Visits()

    def _service(self, models: Path, program: str = "aha", **variables: str) -> Any:
        return running_service(models, {"AHA_REDIS_URL": self._redis_url, **variables}, program=program)

    @contextmanager
    def _pair(self, models: Path) -> Iterator[list[str]]:
        with self._service(models) as ours, self._service(models, "benchmarks.baseline") as theirs:
            yield [ours.url, theirs.url]

    def _requests(self, url: str, count: int = 500, hotels: int = 25, events: int = 20) -> list[bytes]:
        """Store the sessions, and return the `/rank` request of each."""
        visits = self._visits.make(count, hotels, events)
        if events:
            load(url, (request("/events", sent) for sent, _ in visits), math.inf).checked()
        return [request("/rank", body) for _, body in visits]

    def _compare(self, what: str, urls: list[str], requests: list[bytes], turns: int = 2) -> None:
        ours, theirs = (result.ms() for result in in_turns(urls, requests, turns=turns))
        report(what, f"{ours:.2f} ms", f"{theirs:.2f} ms", theirs / ours)

    def rank(self) -> None:
        with self._pair(reference_models()) as urls:
            requests = self._requests(urls[0])
            self._compare("`/rank`, median, one connection", urls, requests, TURNS)
            full = [result.rate for result in in_turns(urls, requests, 16)]
            report(
                "`/rank` a second, 16 connections", f"{full[0]:,.0f}", f"{full[1]:,.0f}", full[0] / full[1]
            )
            for name, gaps in (("paced", paced), ("Poisson", at_random)):
                half = load(urls[0], itertools.cycle(requests), 10, 64, gaps(full[0] / 2)).checked()
                figures = f"{half.ms(0.99):.2f} ms", f"its median, {half.ms():.2f} ms"
                report(f"p99 at half of full load, {name}", *figures, half.ms(0.99) / half.ms())
            if self._options.plot:
                self._plot(urls, full, requests)

    def _plot(self, urls: list[str], full: list[float], requests: list[bytes]) -> None:
        figure = Figure((7, 3.6), layout="constrained")
        axes = figure.subplots()
        for name, url, most in zip(("aha", "the libraries' predictors"), urls, full, strict=True):
            rates = most * np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9])
            results = [load(url, itertools.cycle(requests), 3, 64, paced(rate)).checked() for rate in rates]
            (line,) = axes.plot(rates, [result.ms() for result in results], "o-", label=f"{name}, median")
            axes.plot(
                rates, [result.ms(0.99) for result in results], ":", color=line.get_color(), label="p99"
            )
        axes.set(xlabel="/rank requests a second, one worker", ylabel="latency, ms", yscale="log", xlim=0)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.legend(frameon=False)
        figure.savefig(self._options.plot, dpi=110, metadata={"Software": None})

    def sizes(self) -> None:
        with self._pair(reference_models()) as urls:
            for hotels, events in ((1, 20), (5, 20), (100, 20), (1000, 20), (25, 0), (25, 500)):
                requests = self._requests(urls[0], 100, hotels, events)
                self._compare(f"{hotels:,} hotels, {events} events", urls, requests)
            with ThreadPoolExecutor() as pool:
                pool.submit(load, urls[0], itertools.cycle(self._requests(urls[0], 20, 1000)), 3, 4)
                probes = load(urls[0], itertools.repeat(request("/healthz")), 3, 1, paced(100)).checked()
            report("`/healthz` p99 beside four streams of 1,000-hotel lists", f"{probes.ms(0.99):.2f} ms")
        with self._pair(reference_models(500, 350)) as urls:
            self._compare("500 trees of 350 leaves", urls, self._requests(urls[0]))

    def events(self) -> None:
        port, visits = free_port(), self._visits.make(500)
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "benchmarks.bare:app",
            f"--port={port}",
            "--no-access-log",
        ]
        variables = environment({"AHA_REDIS_URL": self._redis_url})
        with (
            self._service(reference_models()) as ours,
            subprocess.Popen(command, env=variables, stderr=subprocess.PIPE) as bare,
        ):
            try:
                wait_for(
                    lambda: bare.stderr and b"Uvicorn running" in bare.stderr.readline(), "the bare route"
                )
                # Without a step an event has no identity, so each one sent is really stored.
                events = [
                    {**sent[i], "step": None, "timestamp": None} for i in range(15) for sent, _ in visits
                ]
                singles = [request("/events", event) for event in events]
                mine, theirs = (
                    result.ms() for result in in_turns([ours.url, f"http://127.0.0.1:{port}"], singles)
                )
            finally:
                bare.terminate()
            report("`/events`, one event; a bare route", f"{mine:.3f} ms", f"{theirs:.3f} ms", mine / theirs)
            by_session = sorted(events, key=lambda event: str(event["session_id"]))
            for name, stream in (("100 sessions", events), ("about 7 sessions", by_session)):
                batches = [request("/events", stream[i : i + 100]) for i in range(0, len(stream), 100)]
                rate = 100 * in_turns([ours.url], batches, 4)[0].rate
                report(f"events a second, batches of 100 from {name}", f"{rate:,.0f}")

    def journal(self) -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            self._service(reference_models(), AHA_JOURNAL=folder) as writing,
            self._service(reference_models()) as plain,
        ):
            ours, theirs = (
                result.ms() for result in in_turns([writing.url, plain.url], self._requests(plain.url))
            )
            report("`/rank` with the journal; without", f"{ours:.3f} ms", f"{theirs:.3f} ms", ours / theirs)

    def explain(self) -> None:
        with self._service(reference_models()) as service, ThreadPoolExecutor() as pool:
            plain = self._requests(service.url)
            explained = [request("/rank", body | {"explain": True}) for _, body in self._visits.make(500)]
            load(service.url, explained[:1], math.inf)  # the first loads the libraries
            alone = in_turns([service.url], plain, turns=3)[0].ms()
            stream = pool.submit(load, service.url, explained, 4)
            beside = in_turns([service.url], plain, turns=3)[0].ms()
            report(
                "`/rank` beside a stream of explanations; alone",
                f"{beside:.2f} ms",
                f"{alone:.2f} ms",
                beside / alone,
            )
            report("an explanation", f"{stream.result().checked().ms():,.0f} ms")

    def memory(self) -> None:
        models, started = self._options.models or reference_models(), time.perf_counter()
        with self._service(models) as service:
            report("from start to ready", f"{time.perf_counter() - started:.1f} s")
            in_turns([service.url], self._requests(service.url, 50, 1000) + self._requests(service.url), 8, 3)
            resident, private = (mebibytes(service.workers[0], field) for field in ("Rss", "Anonymous"))
            hotels = len(np.load(current_bundle(models) / "tables" / "hotel_ids.npy"))
            report(
                f"a worker's memory, {hotels:,} hotels", f"{resident:.0f} MiB, {private:.0f} of them its own"
            )
            redis, visits = Redis.from_url(self._redis_url), self._visits.make(500, events=18)
            for name, users in (("without a user", False), ("with a user of its own", True)):
                before, count = redis.info("memory")["used_memory"], 20_000
                sessions = (
                    [{**event, "session_id": f"{name}{n}", "user_id": n if users else None} for event in sent]
                    for n, (sent, _) in zip(range(count), itertools.cycle(visits))
                )
                load(service.url, (request("/events", sent) for sent in sessions), math.inf, 4).checked()
                each = (redis.info("memory")["used_memory"] - before) / count
                report(f"Redis per 18-event session, {name}", f"{each:,.0f} bytes")

    def forests(self) -> None:
        print(flush=True)
        files = "--bundle", str(current_bundle(reference_models())), "--rows", str(reference_rows())
        subprocess.run([sys.executable, "-m", "benchmarks.forests", *files], check=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "parts", nargs="*", default=["rank", "sizes", "events", "journal", "explain", "memory", "forests"]
    )
    parser.add_argument("--models", type=Path)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    with RedisServer() as redis:
        bench = Bench(redis.url, options)
        print("| | aha | beside | ratio |\n|---|--:|--:|--:|")
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
