"""What the service does: record events, rank a list, erase a visitor."""

from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Literal, TypeVar

from pydantic import ValidationError

from app.errors import RetryLaterError, invalid
from app.journal.lines import erasure_line, event_lines, rank_line
from app.journal.writer import Journal, JournalError
from app.metrics import DEGRADED, EVENTS, NO_REFERENCE, STAGES, Metrics
from app.ranking import Scoring
from app.stores.base import (
    NeedsOperatorError,
    State,
    Store,
    StoreUnavailableError,
    UnreadableStateError,
    Write,
)
from app.writes import to_writes
from ranker.ids import hash_id
from ranker.requests.models import Json, RankRequest, parse_events, parse_rank_request
from ranker.requests.records import count_without_hotel, to_records
from ranker.timestamps import now_ms

Parsed = TypeVar("Parsed")


class Service:
    def __init__(self, store: Store, scoring: Scoring, journal: Journal | None, metrics: Metrics) -> None:
        self._store, self._scoring, self._journal, self._metrics = store, scoring, journal, metrics

    async def record(self, body: bytes, entry: Json) -> Json:
        count, without_hotel, writes, lines = self._parse(self._parse_events, body)
        if count:
            await self._write(self._store.append(writes))
        if self._journal and count:
            await _journaled(self._journal.append("event", lines, count))
        self._metrics.count(EVENTS, by=count)
        entry["events"] = count
        if without_hotel:
            self._metrics.count(NO_REFERENCE, by=without_hotel)
            entry["cause"] = (
                f"No `reference` in {without_hotel} of the events. Send the hotel's id in that field."
            )
        return {"accepted": count}

    async def erase(self, whom: Literal["session", "user"], visitor_id: str) -> None:
        hashed = hash_id(visitor_id)
        erase = self._store.erase_session if whom == "session" else self._store.erase_user
        await self._write(erase(hashed))
        if self._journal:
            await _journaled(self._journal.append("erasure", erasure_line(whom, hashed)))

    async def rank(self, body: bytes, entry: Json) -> Json:
        request: RankRequest = self._parse(parse_rank_request, body)
        session = hash_id(request.session_id)
        at = now_ms()  # before the read, so that a line with erased events is older than their erasure
        with self._scoring.place(request):
            state = await self._read(session, hash_id(request.user_id), entry)
            order = await self._scoring.order(request, session, state or State(b"", b""))
        if self._journal and order.served:
            started = perf_counter()
            try:
                await self._journal.append_rank(rank_line(at, entry["request_id"], request, state, order))
            except JournalError as error:
                entry.setdefault("cause", f"journal: {error}")
            self._metrics.observe(STAGES, "journal", perf_counter() - started)
        entry["model"], entry["hotels"] = order.model, len(order.items)
        return {
            "request_id": entry["request_id"],
            "model": order.model,
            "degraded": state is None,
            "items": order.items,
        }

    def _parse(self, parse: Callable[[bytes], Parsed], body: bytes) -> Parsed:
        started = perf_counter()
        try:
            return parse(body)
        except ValidationError as error:
            raise invalid(error, "body") from None
        finally:
            self._metrics.observe(STAGES, "parse", perf_counter() - started)

    def _parse_events(self, body: bytes) -> tuple[int, int, list[Write], bytes]:
        """Only bytes are kept while the store is awaited."""
        events = parse_events(body)
        records = to_records(events)
        lines = event_lines(events, records) if self._journal else b""
        return len(events), count_without_hotel(events), to_writes(events, records), lines

    async def _write(self, change: Awaitable[None]) -> None:
        started = perf_counter()
        try:
            await change
        except (StoreUnavailableError, UnreadableStateError) as error:
            advice = str(error) if isinstance(error, NeedsOperatorError) else "Send it again."
            raise RetryLaterError(f"The store did not confirm this. {advice}", str(error)) from None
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


async def _journaled(appending: Awaitable[None]) -> None:
    try:
        await appending
    except JournalError as error:
        detail = f"The journal could not record this: {error}. Send it again."
        raise RetryLaterError(detail, f"journal: {error}") from None
