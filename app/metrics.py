"""Prometheus metrics, in memory that the workers share.

Each worker adds to its own row of numbers, which needs no lock, and whichever is asked sums the rows.
A replacement takes over the dead worker's row, so counters never fall. Every label value is declared
here, so no request can add a series.
"""

import ctypes
import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, compress, product
from multiprocessing.sharedctypes import RawArray
from typing import Any

from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

ROUTES = (
    "/rank",
    "/events",
    "/sessions/{id}",
    "/users/{id}",
    "/hotels",
    "/hotels/{id}",
    "/model",
    "probe",
    "other",
)
STATUSES = (200, 204, 401, 403, 404, 405, 408, 413, 422, 500, 503, "other")
BOUNDS = (0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5)

FAMILIES: list["Counts"] = []


class Counts:
    """A counter for each combination of label values. `at` gives each one's place in a row."""

    width = 1

    def __init__(self, name: str, meaning: str, **labels: Sequence[str | int]) -> None:
        self.name, self.meaning, self.labels = name, meaning, list(labels)
        start = FAMILIES[-1].stop if FAMILIES else 0
        self.at = {values: start + i * self.width for i, values in enumerate(product(*labels.values()))}
        self.stop: int = start + len(self.at) * self.width
        FAMILIES.append(self)

    def collect(self, totals: Sequence[float]) -> Metric:
        family = CounterMetricFamily(self.name, self.meaning, labels=self.labels)
        for values, at in self.at.items():
            family.add_metric(list(map(str, values)), totals[at])
        return family


class Durations(Counts):
    """A histogram: the sum, a count for each bound, and a count for the rest."""

    width = len(BOUNDS) + 2

    def collect(self, totals: Sequence[float]) -> Metric:
        family = HistogramMetricFamily(self.name, self.meaning, labels=self.labels)
        for values, at in self.at.items():
            counts = accumulate(totals[at + 1 : at + self.width])
            buckets = list(zip([*map(str, BOUNDS), "+Inf"], counts, strict=True))
            family.add_metric(list(map(str, values)), buckets, totals[at])
        return family


REQUESTS = Counts("aha_requests_total", "Requests answered.", route=ROUTES, status=STATUSES)
LATENCY = Durations("aha_request_seconds", "From a request's headers to its answer.", route=ROUTES)
STAGES = Durations(
    "aha_stage_seconds",
    "Time in each stage.",
    stage=("parse", "read", "score", "explain", "journal", "write"),
)
DEGRADED = Counts(
    "aha_degraded_total", "Lists ranked without their session.", cause=("unavailable", "unreadable")
)
SHED = Counts("aha_shed_total", "Requests refused because the worker was full.")
CUT_CONNECTIONS = Counts(
    "aha_cut_connections_total",
    "Connections closed while they waited for their caller.",
    cause=("request", "head", "body", "reading", "crowded"),
)
DROPPED_LOGS = Counts("aha_log_dropped_total", "Log lines that standard output did not take.")
EVENTS = Counts("aha_events_total", "Events acknowledged.")
NO_REFERENCE = Counts("aha_no_reference_total", "Acknowledged actions on a hotel that had no reference.")
LISTS = Counts("aha_lists_total", "Lists ranked.", arm=("current", "candidate", "rule", "given"))
NO_CANDIDATE = Counts("aha_no_candidate_total", "Lists that asked for the candidate when none was loaded.")
HOTELS = Counts("aha_hotels_total", "Hotels that a bundle ranked.")
UNKNOWN_HOTELS = Counts("aha_unknown_hotels_total", "Hotels ranked that training never saw.")
REFUSED_BUNDLES = Counts("aha_refused_bundles_total", "Bundles refused, once by each worker.")
RESTARTS = Counts("aha_worker_restarts_total", "Workers that died or hung, and were replaced.")
_KINDS = ("event", "rank", "erasure")
CATALOGUE_FAULTS = Counts(
    "aha_catalogue_faults_total",
    "Times that the catalogue could not be followed, had to be put back, or was not merged or journaled.",
    kind=("behind", "lost", "copy", "journal"),
)
JOURNAL_LINES = Counts("aha_journal_lines_total", "Lines written to the journal.", kind=_KINDS)
JOURNAL_BYTES = Counts("aha_journal_bytes_total", "Bytes written to the journal.")
JOURNAL_FAILURES = Counts(
    "aha_journal_failures_total", "Lines that were not written, and failed upkeep.", kind=(*_KINDS, "upkeep")
)
JOURNAL_ERASED = Counts("aha_journal_erased_lines_total", "Lines that erased visitors were removed from.")
JOURNAL_EXPIRED = Counts("aha_journal_expired_files_total", "Journal files deleted for their age.")
KAFKA_MESSAGES = Counts("aha_kafka_messages_total", "Messages consumed.", outcome=("recorded", "refused"))
KAFKA_FAULTS = Counts(
    "aha_kafka_faults_total", "Faults that a consumer outlived.", cause=("kafka", "recording", "dead letter")
)

_WIDTH = FAMILIES[-1].stop
_NAME_BYTES = 256  # a version is a folder's name


class Board:
    """Every worker's row, and the versions that it serves. Made once, and handed to each worker."""

    def __init__(self, workers: int) -> None:
        self.rows = [RawArray(ctypes.c_double, _WIDTH) for _ in range(workers)]
        self._versions: list[Any] = [RawArray(ctypes.c_char, _NAME_BYTES) for _ in range(workers)]
        self._candidates: list[Any] = [RawArray(ctypes.c_char, _NAME_BYTES) for _ in range(workers)]
        self._pids = RawArray(ctypes.c_int, workers)
        self._serving = RawArray(ctypes.c_bool, workers)

    def assign(self, worker: int, pid: int) -> None:
        """Give a row to a new process. `version` stays that of the last one until this one serves."""
        self._serving[worker], self._pids[worker] = False, pid

    def row_of(self, pid: int) -> int | None:
        return next((row for row, holder in enumerate(self._pids) if holder == pid), None)

    def is_serving(self, worker: int) -> bool:
        return bool(self._serving[worker])

    def version(self, worker: int) -> str:
        return os.fsdecode(self._versions[worker].value)

    def set_versions(self, worker: int, current: str, candidate: str) -> None:
        for names, version in ((self._versions, current), (self._candidates, candidate)):
            names[worker].raw = os.fsencode(version)[: _NAME_BYTES - 1].ljust(_NAME_BYTES, b"\0")
        self._serving[worker] = True

    def collect(self) -> Iterator[Metric]:
        totals = [sum(column) for column in zip(*self.rows, strict=True)]
        for family in FAMILIES:
            yield family.collect(totals)
        current, candidates = (compress(names, self._serving) for names in (self._versions, self._candidates))
        yield _workers("aha_model_workers", "Workers that serve each bundle, or the rule.", current)
        yield _workers("aha_candidate_workers", "Workers that have each candidate loaded.", candidates)


def _workers(name: str, meaning: str, versions: Iterable[Any]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=["version"])
    for version, workers in Counter(filter(None, (shared.value for shared in versions))).items():
        family.add_metric([os.fsdecode(version)], workers)
    return family


class Metrics:
    """One worker's row."""

    def __init__(self, board: Board, worker: int) -> None:
        self.board, self._worker = board, worker
        self._row = memoryview(board.rows[worker]).cast("B").cast("d")

    def count(self, counts: Counts, *labels: str | int, by: int = 1) -> None:
        self._row[counts.at[labels]] += by

    def observe(self, durations: Durations, label: str, seconds: float) -> None:
        at = durations.at[label,]
        self._row[at] += seconds
        self._row[at + 1 + bisect_left(BOUNDS, seconds)] += 1

    def serving(self, current: str, candidate: str) -> None:
        self.board.set_versions(self._worker, current, candidate)
