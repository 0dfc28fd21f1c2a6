"""What the service does with hotels: describe them, forget one, and tell what it has."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import numpy as np
import orjson

from app.catalogue.copy import Copy
from app.catalogue.follower import Follower
from app.catalogue.history import History
from app.catalogue.pacing import paced
from app.errors import UnconfirmedError
from app.live import LiveBundles
from app.metrics import Metrics
from app.settings import Settings
from app.stores.base import NeedsOperatorError, StoreUnavailableError, UnreadableStateError
from app.stores.hotels import HotelStore
from ranker.catalogue.changes import FOREVER, NO_ROW, Changes
from ranker.catalogue.entries import DELETED, NEW, Entry, entries_of
from ranker.errors import AhaError
from ranker.ids import hash_hotel
from ranker.requests.hotels import ITEM_ID, HotelReader
from ranker.requests.models import Json
from ranker.schema import NO_SCHEMA
from ranker.site import Site


class Catalogue:
    """Its methods raise InvalidRequestError or UnconfirmedError. Ids are as `HOTEL_ID` gives them."""

    def __init__(
        self, store: HotelStore, copy: Copy, follower: Follower, live: LiveBundles, site: Site
    ) -> None:
        self._store, self._copy, self._follower, self._live, self._site = store, copy, follower, live, site

    def tables(self) -> tuple[Changes, ...]:
        return self._copy.tables

    async def put(self, item_id: str, body: bytes, *, dry_run: bool = False) -> None:
        await self._write([self._reader().one(item_id, body)], dry_run)

    async def post(self, body: bytes, *, dry_run: bool = False) -> int:
        """Returns the number of hotels."""
        latest = {entry.hotel: entry for entry in await paced(self._reader().several(body))}
        await self._write(list(latest.values()), dry_run)
        return len(latest)

    async def delete(self, item_id: str, *, dry_run: bool = False) -> None:
        await self._write([Entry(hash_hotel(item_id), NEW, DELETED)], dry_run)

    async def get(self, item_id: str) -> Json | None:
        await self._follower.catch_up()
        wanted = np.array([hash_hotel(item_id)]), np.array([FOREVER])
        found: list[Entry] = []
        for changes in self.tables():
            rows = changes.rows_at(*wanted)
            found += entries_of(changes, rows[rows != NO_ROW])
        text = max(found).text if found else DELETED
        return None if text == DELETED else {ITEM_ID: item_id, **orjson.loads(text)}

    def _reader(self) -> HotelReader:
        loaded = self._live.current
        return HotelReader(self._site, loaded.bundle.schema if loaded else NO_SCHEMA)

    async def _write(self, entries: Sequence[Entry], dry_run: bool) -> None:
        if dry_run or not entries:
            return
        await self._follower.catch_up()  # a write could hide that the store has just gone back in time
        try:
            self._copy.prepare()  # or the change would be taken, and never served
            await self._store.write(entries)
        except (AhaError, StoreUnavailableError, UnreadableStateError) as error:
            needs_operator = isinstance(error, AhaError | NeedsOperatorError | UnreadableStateError)
            advice = str(error) if needs_operator else "Send it again."
            raise UnconfirmedError(f"The store did not confirm this. {advice}", str(error)) from None
        await self._follower.catch_up()


@asynccontextmanager
async def open_catalogue(
    store: HotelStore, live: LiveBundles, site: Site, settings: Settings, metrics: Metrics
) -> AsyncIterator[Catalogue]:
    copy = Copy(settings.data_dir)
    history = History(settings.journal, settings.journal_days) if settings.journal else None
    follower = Follower(store, copy, history, metrics)
    await follower.start()
    try:
        yield Catalogue(store, copy, follower, live, site)
    finally:
        await follower.stop()
