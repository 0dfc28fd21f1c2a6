"""One worker's journal. The event loop appends, and a thread does whatever waits for the disk."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from logging import ERROR
from pathlib import Path
from typing import Literal

from app.journal.files import OpenFile, expire
from app.logs import log
from app.metrics import JOURNAL_BYTES, JOURNAL_EXPIRED, JOURNAL_FAILURES, JOURNAL_LINES, Metrics

SYNC_SECONDS = 1.0
EXPIRE_SECONDS = 600

Kind = Literal["event", "rank", "erasure"]


class JournalError(Exception):
    """The lines are not in the journal."""


class Journal:
    """Make it inside the event loop."""

    def __init__(self, folder: Path, days: int, metrics: Metrics) -> None:
        self._folder, self._days, self._metrics = folder, days, metrics
        # By whether they hold erasures, which are kept longer. A file is begun by its first line.
        self._files: dict[bool, OpenFile] = {}
        self._thread = ThreadPoolExecutor(1, "journal")  # one, so that no file is synced after its closing
        self._upkeep = asyncio.create_task(self._keep_up())

    def append(self, kind: Kind, lines: bytes, count: int = 1) -> None:
        """Every call tries the disk anew, so there is nothing to reset once it has room again."""
        erasures = kind == "erasure"
        try:
            if erasures in self._files and self._files[erasures].due:
                self._rotate(erasures)
            if erasures not in self._files:
                self._files[erasures] = OpenFile(self._folder, erasures)
            self._files[erasures].append(lines)
        except OSError as error:
            raise self._failure(kind, error, count) from None
        self._metrics.count(JOURNAL_LINES, kind, by=count)
        self._metrics.count(JOURNAL_BYTES, by=len(lines))

    async def append_erasure(self, line: bytes) -> None:
        """Wait for the disk too: not even a power cut may undo an erasure that was answered."""
        self.append("erasure", line)
        try:
            await self._sync(True)
        except OSError as error:
            raise self._failure("erasure", error) from None

    def close(self) -> None:
        self._upkeep.cancel()
        for erasures in list(self._files):
            self._rotate(erasures)
        self._thread.shutdown()

    def _failure(self, kind: str, error: OSError, count: int = 1) -> JournalError:
        self._metrics.count(JOURNAL_FAILURES, kind, by=count)
        return JournalError(f"journal: {error.strerror}")

    def _rotate(self, erasures: bool) -> None:
        self._thread.submit(_close, self._files.pop(erasures))

    async def _sync(self, erasures: bool) -> None:
        file = self._files[erasures]
        try:
            await asyncio.wrap_future(self._thread.submit(file.sync))
        except OSError:
            if self._files.get(erasures) is file:  # it may have lost its end, so it gets no more lines
                self._rotate(erasures)
            raise

    async def _keep_up(self) -> None:
        next_expiry = 0.0
        while True:
            try:
                if time.monotonic() >= next_expiry:
                    next_expiry = time.monotonic() + EXPIRE_SECONDS
                    expiring = self._thread.submit(expire, self._folder, self._days)
                    self._metrics.count(JOURNAL_EXPIRED, by=await asyncio.wrap_future(expiring))
                for erasures in [erasures for erasures, file in self._files.items() if file.due]:
                    self._rotate(erasures)
                if False in self._files:
                    await self._sync(False)
            except OSError as error:
                log(ERROR, "journal fault", cause=str(self._failure("upkeep", error)))
            await asyncio.sleep(SYNC_SECONDS)


def _close(file: OpenFile) -> None:
    try:
        file.close()
    except OSError as error:
        log(ERROR, "journal fault", file=file.path.name, cause=f"It cannot be closed: {error.strerror}")
