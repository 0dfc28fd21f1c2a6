"""Prometheus metrics, in memory that the workers share.

Each worker adds to its own row of numbers, which needs no lock, and whichever is asked sums the rows.
A replacement takes over the dead worker's row, so counters never fall. Label values are declared here,
or else limited in number, so no caller can add series without end.
"""

import ctypes
import os
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress
from multiprocessing.sharedctypes import RawArray
from typing import Any

from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from app.families import FAMILIES, Counts, Histogram, NamedCounts, width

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
ARMS = ("current", "candidate", "rule", "given")
SECONDS = (0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5)

REQUESTS = Counts("aha_requests_total", "Requests answered.", route=ROUTES, status=STATUSES)
LATENCY = Histogram("aha_request_seconds", "From a request's headers to its answer.", SECONDS, route=ROUTES)
STAGES = Histogram(
    "aha_stage_seconds",
    "Time in each stage.",
    SECONDS,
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
LISTS = Counts("aha_lists_total", "Lists ranked.", arm=ARMS)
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

UNKNOWN_ARM = "unknown"  # of an event that does not carry a ranking's `request_id`
_ANY_ARM = (*ARMS, UNKNOWN_ARM)
CLICKOUTS = Counts("aha_clickouts_total", "Clickouts acknowledged.", arm=_ANY_ARM)
BOOKINGS = Counts("aha_bookings_total", "Bookings acknowledged.", arm=_ANY_ARM)
VALUE = Counts("aha_booking_value_total", "What those bookings are worth.", arm=_ANY_ARM)
CLICKED_RANK = Histogram(
    "aha_clicked_rank", "A clickout's place in its `impressions`.", (1, 2, 3, 5, 10, 25, 50), arm=_ANY_ARM
)
_EVENT_FIELDS = (
    *("session_id", "user_id", "timestamp", "platform", "city", "device", "current_filters", "action_type"),
    *("reference", "event_id", "step", "impressions", "prices", "request_id", "value"),
)
REFUSED_EVENTS = Counts(
    "aha_refused_events_total",
    "Bodies of events that were refused, by the field at fault or what failed.",
    cause=(*_EVENT_FIELDS, "body", "store", "journal"),
)
UNUSED_FIELDS = NamedCounts("aha_unused_fields_total", "Sampled requests with an unused field.", "field", 64)
_MOST_INPUTS = 400  # more than a bundle can have
INPUT_VALUES = NamedCounts("aha_input_values_total", "Values sampled.", "input", _MOST_INPUTS)
UNKNOWN_INPUTS = NamedCounts("aha_input_unknown_total", "Those missing or unseen.", "input", _MOST_INPUTS)
INPUT_PERCENTILES = NamedCounts(
    "aha_input_percentiles_total", "The others' percentiles in training, summed.", "input", _MOST_INPUTS
)

_NAMED = [family for family in FAMILIES if isinstance(family, NamedCounts)]
_LABEL_BYTES = 96
_NAME_BYTES = 256  # a version is a folder's name


class Board:
    """Every worker's row, and the versions that it serves. Made once, and handed to each worker."""

    def __init__(self, workers: int) -> None:
        self.rows = [RawArray(ctypes.c_double, width()) for _ in range(workers)]
        self._versions: list[Any] = [RawArray(ctypes.c_char, _NAME_BYTES) for _ in range(workers)]
        self._candidates: list[Any] = [RawArray(ctypes.c_char, _NAME_BYTES) for _ in range(workers)]
        self._labels: list[dict[str, Any]] = [
            {
                family.name: RawArray(ctypes.c_char, (_LABEL_BYTES + 1) * (family.most + 1))
                for family in _NAMED
            }
            for _ in range(workers)
        ]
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

    def places(self, worker: int, family: NamedCounts) -> dict[str, int]:
        """Where each of a worker's labels is counted in its row."""
        count = int(self.rows[worker][family.start])
        labels = self._labels[worker][family.name].raw.split(b"\0", count)[:count]
        return {label.decode(): at for at, label in enumerate(labels, family.start + 1)}

    def add_label(self, worker: int, family: NamedCounts, label: str) -> None:
        labels = (*self.places(worker, family), label)
        self._labels[worker][family.name].value = "\0".join(labels).encode()
        self.rows[worker][family.start] += 1  # last, so that no reader sees half a label

    def _totals(self, family: NamedCounts) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for worker, row in enumerate(self.rows):
            for label, at in self.places(worker, family).items():
                totals[label] += row[at]
        return totals

    def collect(self) -> Iterator[Metric]:
        totals = [sum(column) for column in zip(*(row[:] for row in self.rows), strict=True)]
        for family in FAMILIES:
            yield (
                family.collect(self._totals(family))
                if isinstance(family, NamedCounts)
                else family.collect(totals)
            )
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
        self._places = {family: board.places(worker, family) for family in _NAMED}

    def count(self, counts: Counts, *labels: str | int, by: float = 1) -> None:
        self._row[counts.at[labels]] += by

    def count_named(self, family: NamedCounts, label: str, by: float = 1) -> None:
        places = self._places[family]
        if label not in places:
            label = label.replace("\0", "").encode()[:_LABEL_BYTES].decode(errors="ignore")
            if label not in places and len(places) >= family.most:
                label = "other"
            if label not in places:
                self.board.add_label(self._worker, family, label)
                places[label] = family.start + 1 + len(places)
        self._row[places[label]] += by

    def observe(self, histogram: Histogram, label: str, value: float) -> None:
        at = histogram.at[label,]
        self._row[at] += value
        self._row[at + 1 + bisect_left(histogram.bounds, value)] += 1

    def serving(self, current: str, candidate: str) -> None:
        self.board.set_versions(self._worker, current, candidate)
