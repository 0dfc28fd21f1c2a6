"""Puts a machine's copy of the catalogue back into a store that has lost it."""

import time
from collections.abc import Sequence
from logging import ERROR, INFO

from app.catalogue.pacing import paced
from app.logs import log
from app.metrics import CATALOGUE_FAULTS, Metrics
from app.stores.hotels import HotelStore, LostHotelsError, Page
from ranker.catalogue.entries import entries_of
from ranker.catalogue.files import Part
from ranker.errors import AhaError

BATCH = 1_000  # changes
FIRST_REST, LONGEST_REST = 1.0, 60.0  # seconds


class Restorer:
    def __init__(self, store: HotelStore, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._rest, self._rested_at = FIRST_REST, 0.0
        self.is_unfinished = False

    def is_resting(self) -> bool:
        """In a Redis that is too small for the catalogue, each attempt evicts sessions."""
        return time.monotonic() < self._rested_at

    async def restore(self, parts: Sequence[Part]) -> Page | None:
        """Returns the store's first change, from which it is to be followed anew."""
        self.is_unfinished = True
        self._metrics.count(CATALOGUE_FAULTS, "lost")
        log(ERROR, "catalogue lost", cause="The store has lost hotels. They are put back from this machine.")
        try:
            first = await self._put_back(parts)
        except LostHotelsError:
            self._rested_at = time.monotonic() + self._rest
            self._rest = min(2 * self._rest, LONGEST_REST)
            raise AhaError(
                "The store lost hotels again while they were put back. Give Redis more memory, or set its "
                "maxmemory-policy to noeviction."
            ) from None
        self._rest, self.is_unfinished = FIRST_REST, False
        log(INFO, "catalogue restored")
        return first._replace(more=True) if first else None

    async def _put_back(self, parts: Sequence[Part]) -> Page | None:
        """A store that is emptied midway takes the rest all the same. Only a cursor from before can tell."""
        first = None
        for _, changes, _ in parts:
            for start in range(0, len(changes), BATCH):
                rows = range(len(changes))[start : start + BATCH]
                entries = await paced(entries_of(changes, rows))
                if first is None:  # one alone, since a store may take the others in several steps
                    await self._store.write(entries[:1])
                    if (first := await self._store.read(None, 1)) is None:
                        raise LostHotelsError
                await self._store.write(entries)
                await self._store.read(first.cursor, 1)
        return first
