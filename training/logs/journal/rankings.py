"""A session's rankings in the order in which they were made, which replicas' clocks alone cannot tell."""

from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from ranker.arrays import Records
from ranker.events import LOOKS, Action

# A ranking that saw nothing of its session's events either came before them, on a clock that is ahead, or
# after the store lost them. Beyond this, the second is likelier.
MOST_SKEW_MS = 10 * 60_000


class Arrival(NamedTuple):
    """When a line's request arrived, by the clock of the worker that wrote it."""

    at: int
    file: int

    def may_precede(self, other: "Arrival") -> bool:
        return self.at <= other.at + (0 if self.file == other.file else MOST_SKEW_MS)


class Sight(NamedTuple):
    """How much of its session a ranking saw. It keeps growing once the store drops old events."""

    latest: int  # timestamp
    events: int
    earliest: int


BLIND = Sight(-1, 0, -1)


def sight_of(events: Records) -> Sight:
    times = events["timestamp"]
    return Sight(int(times[-1]), len(times), int(times[0])) if len(times) else BLIND


@dataclass(slots=True, eq=False)
class Ranking:
    """What joining needs of a ranking's line."""

    request_id: str
    arrival: Arrival
    timestamp: int  # by the caller's clock, as far as that is known
    timed: bool
    degraded: bool
    sight: Sight
    turn: int = 0  # its place among its session's rankings


def number_turns(rankings: list[Ranking], first_event: Arrival) -> None:
    """By what they saw, and then by the clock. One that could not see its session has only the clock."""
    by_clock = sorted(rankings, key=attrgetter("arrival.at"))
    turns = [
        turn
        for turn, ranking in enumerate(by_clock)
        if ranking.sight.events or (not ranking.degraded and ranking.arrival.may_precede(first_event))
    ]
    by_sight = sorted((by_clock[turn] for turn in turns), key=attrgetter("sight"))
    for turn, ranking in (*enumerate(by_clock), *zip(turns, by_sight, strict=True)):
        ranking.turn = turn


def being_looked_at(events: Records) -> set[int]:
    """The hotels that were looked at since their last clickout."""
    hotels = set()
    for action, hotel in zip(events["action"].tolist(), events["reference"].tolist(), strict=True):
        if action in LOOKS:
            hotels.add(hotel)
        elif action == Action.CLICKOUT:
            hotels.discard(hotel)
    return hotels
