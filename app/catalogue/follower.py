"""Keeps a machine's copy up with the store."""

import asyncio
from contextlib import suppress

from app.catalogue.copy import Copy
from app.catalogue.faults import Faults
from app.catalogue.history import History
from app.catalogue.pacing import paced
from app.catalogue.restorer import Restorer
from app.catalogue.upkeep import Upkeep
from app.metrics import Metrics
from app.stores.base import StoreUnavailableError
from app.stores.hotels import HotelStore, LostHotelsError, Page
from ranker.catalogue.entries import TableBuilder
from ranker.catalogue.files import Part, add_part, paths_in

POLL_SECONDS = 0.5
PATIENCE = 1.0  # seconds that a request, or a start, waits for a store that may be down
PAGE = 2_000  # changes


class Follower:
    def __init__(self, store: HotelStore, copy: Copy, history: History | None, metrics: Metrics) -> None:
        self._store, self._copy, self._history, self._metrics = store, copy, history, metrics
        self._faults = Faults("behind", metrics)
        self._upkeep: Upkeep | None = None  # it has threads, which a site without a catalogue is spared
        self._asked, self._next_round = asyncio.Event(), asyncio.Event()
        self._restorer, self._is_copying = Restorer(store, metrics), False

    async def start(self) -> None:
        """Return once the copy has all that the store has, or the store proves to be down."""
        try:
            await self._copy.look()
            await self._start_from_history()
        except Exception as error:  # the store has the catalogue too
            self._faults.note(error)
        self._following = asyncio.create_task(self._follow())
        await self.catch_up()
        while self._is_copying:
            await asyncio.sleep(0.05)

    async def stop(self) -> None:
        self._following.cancel()
        await asyncio.wait([self._following])
        if self._upkeep:
            self._upkeep.finish()

    async def catch_up(self) -> None:
        """Ask the store now, and wait a little for the copy to have its answer."""
        self._asked.set()
        await _wait(self._next_round, PATIENCE)

    async def _start_from_history(self) -> None:
        """A new machine then has the catalogue even if the store is down, or has lost it."""
        if self._history and not self._copy.parts and paths_in(self._history.folder):
            async with self._copy.turn():
                if not self._copy.parts and (latest := await asyncio.to_thread(self._history.latest)):
                    await asyncio.to_thread(add_part, self._copy.folder, *latest)
            await self._copy.look()

    async def _follow(self) -> None:
        while True:
            await _wait(self._asked, POLL_SECONDS)
            this_round, self._next_round = self._next_round, asyncio.Event()
            self._asked.clear()
            try:
                await self._copy.look()
                self._tend()
                while await self._copy_a_page():
                    pass
                self._faults.end()
            except Exception as error:  # whatever it was, the last known catalogue goes on serving
                if self._copy.tables or self._is_copying or not isinstance(error, StoreUnavailableError):
                    self._faults.note(error)
            self._is_copying = False
            this_round.set()

    async def _copy_a_page(self) -> bool:
        """Says whether there are more."""
        if self._restorer.is_resting():
            return False
        with suppress(LostHotelsError):
            if not self._restorer.is_unfinished and not await self._store.read(self._copy.cursor, 1):
                return False
        self._is_copying, added = True, None
        async with self._copy.turn():
            if page := await self._next_page():
                added = await self._add(page)
        await self._copy.look()
        self._tend(added)
        return bool(page and page.more)

    async def _next_page(self) -> Page | None:
        if not self._restorer.is_unfinished:  # a store that has some back may no longer notice its loss
            with suppress(LostHotelsError):
                return await self._store.read(self._copy.cursor, PAGE)
        return await self._restorer.restore(self._copy.parts)

    async def _add(self, page: Page) -> Part:
        builder = TableBuilder()
        await paced(map(builder.add, page.entries))
        return await asyncio.to_thread(add_part, self._copy.folder, builder.table(), page.cursor)

    def _tend(self, added: Part | None = None) -> None:
        if self._copy.parts:
            self._upkeep = self._upkeep or Upkeep(self._copy, self._history, self._metrics)
            self._upkeep.tend(added)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
