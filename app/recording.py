"""Changes to what is known of visitors: recording their events and erasing them, whoever asks."""

from collections.abc import Awaitable
from time import perf_counter
from typing import Literal, NamedTuple

from app.errors import UnconfirmedError
from app.health.outcomes import Outcome, count_outcomes, outcomes_of
from app.health.refusals import cause_of
from app.health.sampling import sampling
from app.health.unused import count_unknown_event_fields
from app.journal.lines import erasure_line, event_lines
from app.journal.writer import Journal, JournalError, Kind
from app.metrics import EVENTS, NO_REFERENCE, REFUSED_EVENTS, STAGES, Metrics
from app.stores.base import NeedsOperatorError, Store, StoreUnavailableError, UnreadableStateError, Write
from app.writes import to_writes
from ranker.ids import hash_id
from ranker.requests.errors import InvalidRequestError
from ranker.requests.models import parse_events
from ranker.requests.records import Origin, count_without_hotel, to_records
from ranker.site import Site


class CheckedEvents(NamedTuple):
    """The events of one body. They are bytes by now, which take little memory while the store is awaited."""

    number: int
    without_hotel: int
    writes: list[Write]
    lines: bytes
    outcomes: list[Outcome]


class Recorder:
    def __init__(self, store: Store, journal: Journal | None, site: Site, metrics: Metrics) -> None:
        self._store, self._journal, self._site, self._metrics = store, journal, site, metrics
        self._sampled = sampling()
        to_writes([])  # compiles, which the first event must not wait for

    def check(self, body: bytes, origin: Origin | None = None) -> CheckedEvents:
        """Raises InvalidRequestError if any of the body's events is at fault. It changes nothing."""
        started = perf_counter()
        try:
            events = parse_events(body, self._site)
            records = to_records(events, origin)
            lines = event_lines(events, records) if self._journal else b""
            if next(self._sampled):
                count_unknown_event_fields(body, self._metrics)
            writes = to_writes(events, records)
            return CheckedEvents(len(events), count_without_hotel(events), writes, lines, outcomes_of(events))
        except InvalidRequestError as error:
            self._metrics.count(REFUSED_EVENTS, cause_of(error))
            raise
        finally:
            self._metrics.observe(STAGES, "parse", perf_counter() - started)

    async def record(self, *bodies: CheckedEvents) -> None:
        """Return once the store and the journal have every event, or raise UnconfirmedError."""
        if not (number := sum(events.number for events in bodies)):
            return
        awaited = "store"
        try:
            await self._stored(self._store.append([write for events in bodies for write in events.writes]))
            awaited = "journal"
            await self._journaled("event", b"".join([events.lines for events in bodies]), number)
        except UnconfirmedError:
            self._metrics.count(REFUSED_EVENTS, awaited, by=len(bodies))
            raise
        count_outcomes((outcome for events in bodies for outcome in events.outcomes), self._metrics)
        self._metrics.count(EVENTS, by=number)
        self._metrics.count(NO_REFERENCE, by=sum(events.without_hotel for events in bodies))

    async def erase(self, whom: Literal["session", "user"], visitor_id: str) -> None:
        """Return once the store and the journal have done it, or raise UnconfirmedError."""
        hashed = hash_id(visitor_id)
        erase = self._store.erase_session if whom == "session" else self._store.erase_user
        try:
            await self._stored(erase(hashed))
        finally:  # the journal need not keep a visitor for as long as the store is in trouble
            await self._journaled("erasure", erasure_line(whom, hashed), 1)

    async def _stored(self, change: Awaitable[None]) -> None:
        started = perf_counter()
        try:
            await change
        except (StoreUnavailableError, UnreadableStateError) as error:
            advice = str(error) if isinstance(error, NeedsOperatorError) else "Send it again."
            raise UnconfirmedError(f"The store did not confirm this. {advice}", str(error)) from None
        finally:
            self._metrics.observe(STAGES, "write", perf_counter() - started)

    async def _journaled(self, kind: Kind, lines: bytes, number: int) -> None:
        try:
            if self._journal:
                await self._journal.append(kind, lines, number)
        except JournalError as error:
            message = f"The journal could not record this: {error}. Send it again."
            raise UnconfirmedError(message, f"journal: {error}") from None
