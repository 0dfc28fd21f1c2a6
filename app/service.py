"""What the service does: record events, rank a list, erase a visitor."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import TypeVar

import numpy as np
from pydantic import ValidationError

from app.errors import OverloadedError, RetryLaterError, invalid
from app.limits import MAX_LONG_LISTS
from app.live import LiveBundle
from app.metrics import DEGRADED, EVENTS, HOTELS, STAGES, UNKNOWN_HOTELS, Metrics
from app.records import to_writes
from app.schemas import Json, RankRequest, parse_events, parse_rank_request
from app.stores.base import State, Store, StoreUnavailableError, UnreadableStateError, Write
from ranker.blend import best_first
from ranker.bundle import Bundle
from ranker.ids import hash_id
from ranker.lists import one_list

# Up to here, scoring holds up the loop for about a millisecond, and a thread would only add to it.
SHORT_LIST = 100

Parsed = TypeVar("Parsed")


class Service:
    def __init__(self, store: Store, live: LiveBundle, metrics: Metrics) -> None:
        self._store, self._live, self._metrics = store, live, metrics
        self._scoring_thread = ThreadPoolExecutor(1, "scoring")
        self._long_lists = 0

    async def record(self, body: bytes, entry: Json) -> Json:
        count, writes = self._parse(_parse_writes, body)
        if writes:
            await self._write(self._store.append(writes))
        self._metrics.count(EVENTS, by=count)
        entry["events"] = count
        return {"accepted": count}

    async def erase_session(self, session_id: str) -> None:
        await self._write(self._store.erase_session(hash_id(session_id)))

    async def erase_user(self, user_id: str) -> None:
        await self._write(self._store.erase_user(hash_id(user_id)))

    async def rank(self, body: bytes, entry: Json) -> Json:
        request: RankRequest = self._parse(parse_rank_request, body)
        if len(request.impressions) <= SHORT_LIST:
            return await self._rank(request, entry)
        if self._long_lists >= MAX_LONG_LISTS:
            raise OverloadedError
        self._long_lists += 1
        try:
            return await self._rank(request, entry)
        finally:
            self._long_lists -= 1

    async def _rank(self, request: RankRequest, entry: Json) -> Json:
        session = hash_id(request.session_id)
        state = await self._read(session, hash_id(request.user_id), entry)
        bundle = self._live.bundle  # once, so that a promotion cannot come between the scores and their name
        items = await self._order(bundle, request, session, state or State(b"", b""))
        entry["model"], entry["hotels"] = bundle.version, len(items)
        return {
            "request_id": entry["request_id"],
            "model": bundle.version,
            "degraded": state is None,
            "items": items,
        }

    def _parse(self, parse: Callable[[bytes], Parsed], body: bytes) -> Parsed:
        started = perf_counter()
        try:
            return parse(body)
        except ValidationError as error:
            raise invalid(error, "body") from None
        finally:
            self._metrics.observe(STAGES, "parse", perf_counter() - started)

    async def _write(self, change: Awaitable[None]) -> None:
        started = perf_counter()
        try:
            await change
        except (StoreUnavailableError, UnreadableStateError) as error:
            raise RetryLaterError("The store did not confirm this. Send it again.", str(error)) from None
        finally:
            self._metrics.observe(STAGES, "write", perf_counter() - started)

    async def _read(self, session: int, user: int, entry: Json) -> State | None:
        started = perf_counter()
        try:
            return await self._store.read(session, user)
        except (StoreUnavailableError, UnreadableStateError) as error:
            unreadable = isinstance(error, UnreadableStateError)
            self._metrics.count(DEGRADED, "unreadable" if unreadable else "unavailable")
            entry["degraded"], entry["cause"] = True, str(error)
            return None
        finally:
            self._metrics.observe(STAGES, "read", perf_counter() - started)

    async def _order(self, bundle: Bundle, request: RankRequest, session: int, state: State) -> list[Json]:
        hotels = request.impressions
        if not hotels:
            return []
        started = perf_counter()
        lists = one_list(
            hotels,
            request.prices,
            session=session,
            events=state.events,
            clicks=state.clicks,
            timestamp=request.timestamp,
            platform=request.platform,
            city=request.city,
            device=request.device,
            filters=[name for name in request.current_filters if name],
        )
        if len(hotels) <= SHORT_LIST:
            scores = bundle.score(lists)
        else:
            scores = await asyncio.wrap_future(self._scoring_thread.submit(bundle.score, lists))
        self._metrics.observe(STAGES, "score", perf_counter() - started)
        self._metrics.count(HOTELS, by=len(hotels))
        self._metrics.count(UNKNOWN_HOTELS, by=len(hotels) - int(np.count_nonzero(scores.known)))
        blend = scores.blend.tolist()
        return [{"item_id": hotels[i], "score": blend[i]} for i in best_first(scores.blend).tolist()]


def _parse_writes(body: bytes) -> tuple[int, list[Write]]:
    """Only the compact records are kept while the store is awaited."""
    events = parse_events(body)
    return len(events), to_writes(events)
