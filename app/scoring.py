"""From a request and its session to an order: who scores it, and on which thread."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import perf_counter
from typing import NamedTuple, TypeVar

import numpy as np

from app.errors import OverloadedError
from app.exploring import explored_order
from app.health.sampling import sampling
from app.health.unused import count_unlearnt_columns
from app.limits import MAX_EXPLANATIONS, MAX_LONG_LISTS
from app.live import LiveBundles, Loaded
from app.metrics import HOTELS, LISTS, NO_CANDIDATE, STAGES, UNKNOWN_HOTELS, Metrics
from app.stores.base import State
from ranker.bundle.blend import Scores
from ranker.bundle.bundle import Bundle
from ranker.bundle.explain import explain_rule
from ranker.bundle.registry import GIVEN, RULE
from ranker.catalogue.changes import Changes
from ranker.exploration import Draw, is_explored
from ranker.lists import Lists, Sent, one_list
from ranker.requests.models import Arm, Json, RankRequest
from ranker.requests.ordering import columns_sent, list_of, served_order
from ranker.rules import last_touched

# Up to here, scoring holds up the loop for about a millisecond, and a thread would only add to it.
SHORT_LIST = 100

Result = TypeVar("Result")

_NO_QUEUE = nullcontext()


class Plan(NamedTuple):
    """Made once, so that a promotion cannot come between a request's check, its scores and their name."""

    arm: Arm  # what was asked for, but "current" for a candidate that is not there
    loaded: Loaded | None
    sent: Sent


class Order(NamedTuple):
    arm: Arm
    model: str  # a version, RULE or GIVEN
    timestamp: int  # the one that scoring used
    served: list[int]  # indices into the impressions, as they are returned
    items: list[Json]
    draw: Draw | None = None  # if it was explored
    catalogue: int | None = None  # its version, if there is one


class _Lane:
    """A thread for slow work, with a bounded queue."""

    def __init__(self, name: str, places: int) -> None:
        self._thread, self._places = ThreadPoolExecutor(1, name), places

    @contextmanager
    def place(self) -> Iterator[None]:
        if not self._places:
            raise OverloadedError
        self._places -= 1
        try:
            yield
        finally:
            self._places += 1

    async def run(self, work: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))


class Scoring:
    def __init__(
        self,
        live: LiveBundles,
        metrics: Metrics,
        explore: float = 0,
        catalogue: Callable[[], tuple[Changes, ...]] = tuple,
    ) -> None:
        self._catalogue = catalogue
        self._live, self._metrics, self._explore = live, metrics, explore
        self._long_lists = _Lane("scoring", MAX_LONG_LISTS)
        self._second_core = ThreadPoolExecutor(1, "network")
        self._explanations = _Lane("explaining", MAX_EXPLANATIONS)
        self._sampled = sampling()
        last_touched(one_list([], []))  # compiles, which the first list must not wait for

    def place(self, request: RankRequest) -> AbstractContextManager[None]:
        """Hold it from before the store is read, so that a request which is shed has cost nothing."""
        if request.explain:
            return self._explanations.place()
        return self._long_lists.place() if len(request.impressions) > SHORT_LIST else _NO_QUEUE

    def plan(self, request: RankRequest) -> Plan:
        """Raises InvalidRequestError for a column that is not of the kind that its bundle learnt."""
        arm, loaded = self._choose(request.model or "current")
        return Plan(arm, loaded, columns_sent(request, loaded.bundle if loaded else None))

    async def order(self, request: RankRequest, plan: Plan, state: State) -> Order:
        started = perf_counter()
        arm, loaded, sent = plan
        model = loaded.bundle.version if loaded else GIVEN if arm == GIVEN else RULE
        lists, hotels = list_of(request, sent, state.events, state.clicks), request.impressions
        catalogue = self._catalogue()
        if loaded:
            lists = lists.seeing(catalogue) if catalogue else lists
            scores = await self._score_by(loaded.bundle, lists)
            self._count_hotels(scores)
            if arm == "current" and next(self._sampled):
                loaded.drift.count(await self._score(loaded.drift.read, lists), self._metrics)
                count_unlearnt_columns(request, loaded.bundle.schema, self._metrics)
            blend = scores.blend
        else:
            blend = await self._score(last_touched, lists) if model == RULE else np.zeros(len(hotels))
        if self._explore and loaded and is_explored(request.session_id, self._explore):
            served, draw = explored_order(request, blend, lists, loaded.bundle.tables, self._explore)
        else:
            served, draw = served_order(request, blend), None
        values = blend.tolist()
        items = [{"item_id": hotels[i], "score": values[i]} for i in served]
        self._metrics.observe(STAGES, "score", perf_counter() - started)
        if request.explain:
            reasons = (
                await self._explain(loaded, lists, scores, served) if loaded else explain_rule(blend, served)
            )
            items = [item | reason for item, reason in zip(items, reasons, strict=True)]
        self._metrics.count(LISTS, arm)
        version = max(changes.version for changes in catalogue) if catalogue else None
        return Order(arm, model, lists.contexts["timestamp"].item(), served, items, draw, version)

    def _choose(self, arm: Arm) -> tuple[Arm, Loaded | None]:
        if arm == "candidate":
            if candidate := self._live.candidate:
                return arm, candidate
            self._metrics.count(NO_CANDIDATE)
            arm = "current"
        return arm, self._live.current if arm == "current" else None

    async def _score(self, scorer: Callable[[Lists], Result], lists: Lists) -> Result:
        if len(lists.impressions) <= SHORT_LIST:
            return scorer(lists)
        return await self._long_lists.run(scorer, lists)

    async def _score_by(self, bundle: Bundle, lists: Lists) -> Scores:
        if len(lists.impressions) <= SHORT_LIST:
            return bundle.score(lists)
        return await self._long_lists.run(bundle.score, lists, self._second_core)

    async def _explain(self, loaded: Loaded, lists: Lists, scores: Scores, rows: list[int]) -> list[Json]:
        started = perf_counter()
        reasons = await self._explanations.run(loaded.explainer.explain, lists, scores, rows)
        self._metrics.observe(STAGES, "explain", perf_counter() - started)
        return reasons

    def _count_hotels(self, scores: Scores) -> None:
        self._metrics.count(HOTELS, by=len(scores.known))
        self._metrics.count(UNKNOWN_HOTELS, by=len(scores.known) - int(np.count_nonzero(scores.known)))
