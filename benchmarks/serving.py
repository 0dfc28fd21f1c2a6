"""The serving table, beside its baselines: python -m benchmarks.serving [PART...]

Each part gives a few rows, and all run by default. The service, Redis and the load generator are three
processes. The first run trains the bundles that its parts need. Run it on a quiet machine.
"""

import argparse
import itertools
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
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
from benchmarks.reference import (
    FIELDS,
    Json,
    Visits,
    models_with_fields,
    reference_models,
    reference_models_of,
    reference_rows,
    running_from,
)
from ranker.bundle.registry import current_bundle

PARTS = ["rank", "tail", "sizes", "leaves", "long", "fields", "event", "batches", "journal", "explain"]
PARTS += ["memory", "forests"]
TURNS, SECONDS = 5, 1.0


def report(what: str, ours: str, theirs: str = "", ratio: float | None = None) -> None:
    print(f"| {what} | {ours} | {theirs} | {'' if ratio is None else f'{ratio:.2f}x'} |", flush=True)


def in_turns(
    urls: list[str], requests: list[bytes], connections: int = 1, turns: int = TURNS
) -> list[Result]:
    return streams_in_turns([(url, itertools.cycle(requests)) for url in urls], connections, turns)


def streams_in_turns(
    streams: Sequence[tuple[str, Iterator[bytes]]], connections: int = 1, turns: int = TURNS
) -> list[Result]:
    """The services take turns, so that all meet the same noise."""
    totals = [Result() for _ in streams]
    for turn in range(turns + 1):
        for (url, requests), total in zip(streams, totals, strict=True):
            result = load(url, requests, SECONDS if turn else 0.3, connections).checked()
            if turn:  # the first warms up
                total.latencies += result.latencies
                total.seconds += result.seconds
    return totals


def in_rounds(events: list[Json], rounds: Iterable[int]) -> Iterator[bytes]:
    """The events in batches of 100, again and again. Each number in `rounds` has visitors of its own."""
    marked = [event | {key: f"{event[key]}-ROUND" for key in ("session_id", "user_id")} for event in events]
    batches = [request("/events", marked[i : i + 100]) for i in range(0, len(marked), 100)]
    return (batch.replace(b"ROUND", b"%05d" % number) for number in rounds for batch in batches)


class Bench:
    def __init__(self, redis_url: str, options: argparse.Namespace) -> None:
        self._redis_url, self._options, self._visits = redis_url, options, Visits()

    def _service(self, models: Path, program: str = "aha", **variables: str) -> Any:
        return running_service(models, {"AHA_REDIS_URL": self._redis_url, **variables}, program=program)

    @contextmanager
    def _pair(self, models: Path) -> Iterator[list[str]]:
        with self._service(models) as ours, self._service(models, "benchmarks.baseline") as theirs:
            yield [ours.url, theirs.url]

    @contextmanager
    def _versions(self) -> Iterator[list[str]]:
        """Our service, and the released one if it was named, which has a database of its own."""
        with ExitStack() as stack:
            services = [self._service(reference_models())]
            if checkout := self._options.released:
                variables = running_from(checkout) | {"AHA_REDIS_URL": f"{self._redis_url}/1"}
                services.append(self._service(reference_models_of(checkout), **variables))
            yield [stack.enter_context(service).url for service in services]

    def _requests(
        self, *urls: str, count: int = 500, hotels: int = 25, events: int = 20, **more: object
    ) -> list[bytes]:
        """Store the sessions, and return the `/rank` request of each."""
        visits = self._visits.make(count, hotels, events)
        for url in urls if events else ():
            load(url, (request("/events", sent) for sent, _ in visits), math.inf).checked()
        return [request("/rank", body | more) for _, body in visits]

    def _compare(self, what: str, urls: list[str], requests: list[bytes], turns: int = 2) -> None:
        ours, *others = (result.ms() for result in in_turns(urls, requests, turns=turns))
        beside = (f"{others[0]:,.2f} ms", others[0] / ours) if others else ("", None)
        report(what, f"{ours:,.2f} ms", *beside)

    def _compare_rates(self, what: str, results: list[Result], each: int = 1) -> None:
        ours, *others = (each * result.rate for result in results)
        beside = (f"{others[0]:,.0f}", ours / others[0]) if others else ("", None)
        report(what, f"{ours:,.0f}", *beside)

    def rank(self) -> None:
        with self._pair(reference_models()) as urls:
            requests = self._requests(urls[0])
            self._compare("`/rank`, median, one connection", urls, requests, TURNS)
            self._compare_rates("`/rank` a second, 16 connections", in_turns(urls, requests, 16))

    def tail(self) -> None:
        with self._pair(reference_models()) as urls:
            requests = self._requests(urls[0])
            full = [result.rate for result in in_turns(urls, requests, 16, turns=2)]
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
                requests = self._requests(urls[0], count=100, hotels=hotels, events=events)
                self._compare(f"{hotels:,} hotels, {events} events", urls, requests)
            long_lists = itertools.cycle(self._requests(urls[0], count=20, hotels=1000))
            with ThreadPoolExecutor() as pool:
                pool.submit(load, urls[0], long_lists, 3, 4)
                probes = load(urls[0], itertools.repeat(request("/healthz")), 3, 1, paced(100)).checked()
            report("`/healthz` p99 beside four streams of 1,000-hotel lists", f"{probes.ms(0.99):.2f} ms")

    def leaves(self) -> None:
        with self._pair(reference_models(500, 350)) as urls:
            self._compare("500 trees of 350 leaves", urls, self._requests(urls[0]))

    def long(self) -> None:
        with self._versions() as urls:
            for hotels in (25, 300, 1000):
                requests = self._requests(*urls, count=100, hotels=hotels)
                self._compare(f"{hotels:,} hotels; released", urls, requests, turns=3)

    def fields(self) -> None:
        with self._service(models_with_fields()) as learnt, self._service(reference_models()) as plain:
            without = self._requests(plain.url)
            sent = [request("/rank", self._visits.with_fields(body)) for _, body in self._visits.make(500)]
            streams = [(learnt.url, itertools.cycle(sent)), (plain.url, itertools.cycle(without))]
            ours, theirs = (result.ms() for result in streams_in_turns(streams))
            what = f"`/rank` with {len(FIELDS)} fields that its bundle learnt; without"
            report(what, f"{ours:.3f} ms", f"{theirs:.3f} ms", ours / theirs)

    def _events(self) -> list[Json]:
        """15 for each of 500 sessions. Without a step an event has no identity, so each is really stored."""
        visits = self._visits.make(500)
        return [{**sent[i], "step": None, "timestamp": None} for i in range(15) for sent, _ in visits]

    def event(self) -> None:
        port = free_port()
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
                singles = [request("/events", event) for event in self._events()]
                mine, theirs = (
                    result.ms() for result in in_turns([ours.url, f"http://127.0.0.1:{port}"], singles)
                )
            finally:
                bare.terminate()
            report("`/events`, one event; a bare route", f"{mine:.3f} ms", f"{theirs:.3f} ms", mine / theirs)

    def batches(self) -> None:
        spread = self._events()
        together = sorted(spread, key=lambda event: str(event["session_id"]))
        rows = {
            "100 sessions of up to 15 events": (spread, range(1, 50_000)),
            "100 of the same 500 sessions, as they fill up": (spread, [0] * 50_000),
            "about 7 sessions": (together, range(50_000, 100_000)),
        }
        with self._versions() as urls:
            for name, (events, rounds) in rows.items():
                results = streams_in_turns([(url, in_rounds(events, rounds)) for url in urls], 4)
                self._compare_rates(f"events a second, batches of 100 from {name}; released", results, 100)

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
        with self._versions() as urls, ThreadPoolExecutor() as pool:
            plain, explained = self._requests(*urls), self._requests(*urls, explain=True)
            self._compare("an explained ranking; released", urls, explained, turns=3)
            alone = in_turns(urls[:1], plain, turns=3)[0].ms()
            stream = pool.submit(load, urls[0], itertools.cycle(explained), 4)
            beside = in_turns(urls[:1], plain, turns=3)[0].ms()
            report(
                "`/rank` beside a stream of explanations; alone",
                f"{beside:.2f} ms",
                f"{alone:.2f} ms",
                beside / alone,
            )
            stream.result().checked()

    def memory(self) -> None:
        models, started = self._options.models or reference_models(), time.perf_counter()
        with self._service(models) as service:
            report("from start to ready", f"{time.perf_counter() - started:.1f} s")
            long_lists = self._requests(service.url, count=50, hotels=1000)
            in_turns([service.url], long_lists + self._requests(service.url), 8, 3)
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
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--released", type=Path, help="a checkout to time beside long, batches and explain")
    parser.add_argument("--models", type=Path, help="another bundle, for memory")
    parser.add_argument("--plot", type=Path, help="where tail draws latency against load")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    with RedisServer() as redis:
        bench = Bench(redis.url, options)
        print("| | aha | beside | ratio |\n|---|--:|--:|--:|")
        for part in options.parts:
            redis.client.flushall()  # or the events of one part would lengthen the sessions of the next
            getattr(bench, part)()


if __name__ == "__main__":
    main()
