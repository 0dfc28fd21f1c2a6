"""Ranking a list: read its session, score it, and journal what was served."""

from time import perf_counter
from typing import NamedTuple

from app.health.outcomes import marked
from app.health.sampling import sampling
from app.health.unused import count_unknown_list_fields
from app.journal.lines import rank_line
from app.journal.writer import Journal, JournalError
from app.metrics import DEGRADED, STAGES, Metrics
from app.scoring import Order, Scoring
from app.stores.base import State, Store, StoreUnavailableError, UnreadableStateError
from ranker.ids import hash_id
from ranker.requests.models import RankRequest, parse_rank_request
from ranker.timestamps import now_ms

_NO_STATE = State(b"", b"")


class Ranked(NamedTuple):
    order: Order
    degraded: bool  # the session could not be read
    fault: str | None  # of the store or the journal, neither of which a ranking needs
    request_id: str  # the request's, with the mark of its arm


class Ranker:
    def __init__(self, store: Store, scoring: Scoring, journal: Journal | None, metrics: Metrics) -> None:
        self._store, self._scoring, self._journal, self._metrics = store, scoring, journal, metrics
        self._sampled = sampling()

    async def rank(self, body: bytes, request_id: str) -> Ranked:
        """Raises InvalidRequestError or OverloadedError."""
        request = self._parse(body)
        at = now_ms()  # before the read, so that a line with erased events is older than their erasure
        with self._scoring.place(request):
            plan = self._scoring.plan(request)  # it may refuse, and a read links the session to its user
            state, fault = await self._read(request)
            order = await self._scoring.order(request, plan, state or _NO_STATE)
        request_id = marked(request_id, order.arm)
        if self._journal and order.served:
            started = perf_counter()
            try:
                await self._journal.append_rank(rank_line(at, request_id, request, state, order))
            except JournalError as error:
                fault = fault or f"journal: {error}"
            self._metrics.observe(STAGES, "journal", perf_counter() - started)
        return Ranked(order, state is None, fault, request_id)

    def _parse(self, body: bytes) -> RankRequest:
        started = perf_counter()
        try:
            request = parse_rank_request(body)
            if next(self._sampled):
                count_unknown_list_fields(body, self._metrics)
            return request
        finally:
            self._metrics.observe(STAGES, "parse", perf_counter() - started)

    async def _read(self, request: RankRequest) -> tuple[State | None, str | None]:
        """The state, or else why there is none."""
        started = perf_counter()
        try:
            return await self._store.read(hash_id(request.session_id), hash_id(request.user_id)), None
        except (StoreUnavailableError, UnreadableStateError) as error:
            unreadable = isinstance(error, UnreadableStateError)
            self._metrics.count(DEGRADED, "unreadable" if unreadable else "unavailable")
            return None, str(error)
        finally:
            self._metrics.observe(STAGES, "read", perf_counter() - started)
