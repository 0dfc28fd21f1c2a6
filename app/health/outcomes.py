"""Clickouts, bookings and their value by arm, and the rank that was clicked.

A click seldom reaches the worker that ranked its list, and a ranking must not wait to store anything. So a
ranking's `request_id` ends in a mark of its arm, and the event that carries the id brings the arm back.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from app.metrics import BOOKINGS, CLICKED_RANK, CLICKOUTS, UNKNOWN_ARM, VALUE, Metrics
from ranker.events import Action
from ranker.requests.models import Event

# Callers keep ids across upgrades, so these never change. They are long enough for no other id to end in one.
_MARKS = {"current": "a4a00001", "candidate": "a4a00002", "rule": "a4a00003", "given": "a4a00004"}
_ARMS = {mark: arm for arm, mark in _MARKS.items()}
_MARK_LENGTH = 8
_COUNTED = frozenset({Action.CLICKOUT, Action.BOOKING})


class Outcome(NamedTuple):
    arm: str
    booked: bool
    value: float
    rank: int | None  # from 1, of a clickout that came with the list on screen


def marked(request_id: str, arm: str) -> str:
    return request_id[:-_MARK_LENGTH] + _MARKS[arm]


def outcomes_of(events: Sequence[Event]) -> list[Outcome]:
    return [_outcome(event) for event in events if event.action_type.action in _COUNTED]


def _outcome(event: Event) -> Outcome:
    arm = _ARMS.get((event.request_id or "")[-_MARK_LENGTH:], UNKNOWN_ARM)
    if event.action_type.action is Action.BOOKING:
        return Outcome(arm, True, event.value or 0, None)
    shown, hotel = event.impressions, event.reference
    return Outcome(arm, False, 0, shown.index(hotel) + 1 if hotel and hotel in shown else None)


def count_outcomes(outcomes: Iterable[Outcome], metrics: Metrics) -> None:
    for arm, booked, value, rank in outcomes:
        metrics.count(BOOKINGS if booked else CLICKOUTS, arm)
        metrics.count(VALUE, arm, by=value)
        if rank:
            metrics.observe(CLICKED_RANK, arm, rank)
