"""One worker's journal. Only threads touch the volume, so that a request can stop waiting for it."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from logging import ERROR
from pathlib import Path
from typing import Literal, NamedTuple

from app.journal.expiry import expire
from app.journal.open_file import Series
from app.journal.threads import DiskThread
from app.logs import log
from app.metrics import JOURNAL_BYTES, JOURNAL_EXPIRED, JOURNAL_FAILURES, JOURNAL_LINES, Metrics
from ranker.disk import NO_ROOM

SYNC_SECONDS = 1.0
EXPIRE_SECONDS = 600
MAX_WAITING_BYTES = 32 * 1024 * 1024

Kind = Literal["event", "rank", "erasure"]

_LATE = "The volume did not answer in time"
_FULL = "The disk that holds AHA_JOURNAL is full"


class JournalError(Exception):
    """The lines may not be in the journal. The message says why, and holds no path."""


class _Lines(NamedTuple):
    kind: Kind
    text: bytes
    number: int
    since: float
    fault: asyncio.Future[str | None]  # None once they are written


class _Queue:
    """Lines on their way to one series of files. Its thread takes all that wait at once."""

    def __init__(self, series: Series, seconds: float, metrics: Metrics) -> None:
        self._series, self._seconds, self._metrics = series, seconds, metrics
        self._loop, self._thread = asyncio.get_running_loop(), DiskThread("journal")
        self._waiting: deque[_Lines] = deque()
        self._bytes = 0
        self._writing: list[_Lines] = []

    @property
    def held_up(self) -> float:
        """For how many seconds the oldest lines have waited."""
        return time.monotonic() - self._writing[0].since if self._writing else 0.0

    async def add(self, kind: Kind, text: bytes, number: int, seconds: float) -> str | None:
        """Wait so long, and say why the lines are not written, if they are not."""
        lines = _Lines(kind, text, number, time.monotonic(), self._loop.create_future())
        self._waiting.append(lines)
        self._bytes += len(text)
        self._pass_on()
        if seconds <= 0:
            return _LATE
        timer = self._loop.call_later(seconds, _settle, lines, _LATE)
        try:
            return await lines.fault
        finally:
            timer.cancel()

    def tend(self) -> None:
        self._pass_on()
        if not self._thread.behind:
            self._thread.submit(self._series.tend)

    def close(self) -> None:
        if self._waiting:
            self._thread.submit(self._write, list(self._waiting))
        self._thread.submit(self._series.close)
        self._thread.finish(self._seconds)

    def _pass_on(self) -> None:
        too_old = time.monotonic() - self._seconds
        while self._waiting and (self._waiting[0].since < too_old or self._bytes > MAX_WAITING_BYTES):
            self._bytes -= len(self._waiting[0].text)
            self._report(self._waiting.popleft(), _LATE)
        if self._waiting and not self._writing:
            self._writing, self._bytes = list(self._waiting), 0
            self._waiting.clear()
            self._thread.submit(self._write, self._writing)

    def _write(self, batch: list[_Lines]) -> None:
        """On the thread."""
        fault = None
        try:
            self._series.append(b"".join([lines.text for lines in batch]))
        except OSError as error:
            fault = _FULL if error.errno in NO_ROOM else error.strerror or type(error).__name__
        with suppress(RuntimeError):  # the loop has closed meanwhile
            self._loop.call_soon_threadsafe(self._written, batch, fault)

    def _written(self, batch: list[_Lines], fault: str | None) -> None:
        for lines in batch:
            self._report(lines, fault)
        self._writing = []
        self._pass_on()

    def _report(self, lines: _Lines, fault: str | None) -> None:
        self._metrics.count(JOURNAL_FAILURES if fault else JOURNAL_LINES, lines.kind, by=lines.number)
        if not fault:
            self._metrics.count(JOURNAL_BYTES, by=len(lines.text))
        _settle(lines, fault)


def _settle(lines: _Lines, fault: str | None) -> None:
    if not lines.fault.done():
        lines.fault.set_result(fault)


class Journal:
    """Make it inside the event loop. Lines that have waited for `write_seconds` are dropped."""

    def __init__(
        self, folder: Path, days: int, metrics: Metrics, *, rank_seconds: float, write_seconds: float
    ) -> None:
        self._folder, self._days, self._metrics = folder, days, metrics
        self._rank_seconds, self._write_seconds = rank_seconds, write_seconds
        self._syncing, self._expiring = DiskThread("syncing"), DiskThread("expiring")
        # Erasures have files of their own, which are kept longer.
        self._traffic, self._erasures = (
            _Queue(Series(folder, erasures, self._syncing, self._fault), write_seconds, metrics)
            for erasures in (False, True)
        )
        self._upkeep = asyncio.create_task(self._keep_up())

    async def append(self, kind: Kind, lines: bytes, count: int = 1) -> None:
        """Return once the kernel has the lines, or for an erasure, once the disk has."""
        queue = self._erasures if kind == "erasure" else self._traffic
        if fault := await queue.add(kind, lines, count, self._write_seconds):
            raise JournalError(fault)

    async def append_rank(self, line: bytes) -> None:
        """Wait only briefly, and not at all behind lines that are late. The line may still be written."""
        fault = await self._traffic.add("rank", line, 1, self._rank_seconds - self._traffic.held_up)
        if fault and fault != _LATE:
            raise JournalError(fault)

    def close(self) -> None:
        self._upkeep.cancel()
        self._traffic.close()
        self._erasures.close()
        self._syncing.finish(self._write_seconds)
        self._expiring.finish(0)

    async def _keep_up(self) -> None:
        next_expiry = 0.0
        while True:
            if time.monotonic() >= next_expiry and not self._expiring.behind:
                next_expiry = time.monotonic() + EXPIRE_SECONDS
                self._expiring.submit(self._expire)
            self._traffic.tend()
            self._erasures.tend()
            if (seconds := self._traffic.held_up) > self._write_seconds:
                self._fault(f"The volume has not answered for {seconds:.0f} seconds, so lines are dropped.")
            await asyncio.sleep(SYNC_SECONDS)

    def _expire(self) -> None:
        try:
            self._metrics.count(JOURNAL_EXPIRED, by=expire(self._folder, self._days))
        except OSError as error:
            self._fault(f"Old files cannot be expired: {error.strerror}")

    def _fault(self, cause: str) -> None:
        self._metrics.count(JOURNAL_FAILURES, "upkeep")
        log(ERROR, "journal fault", cause=cause)
