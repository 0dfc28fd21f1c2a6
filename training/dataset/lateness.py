"""How late bookings come, and so how much of what a click will bring can be in the log already."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from ranker.arrays import Array, Doubles, Ints, Records
from training.dataset.bookings import WINDOW_MS
from training.dataset.counts import total

# Delays are counted in bins that end here, in milliseconds. The first has those that took no time at all.
EDGES = np.r_[0, np.geomspace(1_000, WINDOW_MS, 128).round()]
WITNESSES = 3  # the log lasts until so many visitors say so, since one of them may have a wrong clock
FIRST_BOOKINGS = 20  # it is no chance if the first booking takes longer to come than so many after it
LEAST_SHARE = 0.05  # a delay that fewer of the clicks are old enough for is too thinly seen to scale up fully


class Joined(Protocol):
    """Clicks with their bookings, such as `Examples`."""

    @property
    def booked(self) -> Records: ...

    @property
    def owners(self) -> Ints: ...


# Runs a step on each partition's clicks, under a title.
Partitions = Callable[[str, Callable[[int, Joined], Any]], Iterable[Any]]


class Lateness(NamedTuple):
    # The time in which the log recorded bookings, in Unix milliseconds.
    start: int
    end: int
    arrived: Doubles  # the share of a click's bookings that has come by each of EDGES

    def maturity(self, booked: Records) -> Doubles:
        """For each click, the share of its bookings that fall into that time."""
        youngest, oldest = _ages(booked, self.start, self.end)
        missed = np.where(youngest > 0, np.interp(youngest, EDGES, self.arrived), 0)
        return np.asarray(np.interp(oldest, EDGES, self.arrived) - missed)

    @property
    def median_ms(self) -> int:
        return int(EDGES[self.arrived.searchsorted(0.5)])


AT_ONCE = Lateness(0, 0, np.ones(len(EDGES)))


def estimate_lateness(partitions: Partitions) -> Lateness:
    """The rate of bookings at each delay is counted among the clicks that are old enough to have had it.

    Counted among all, the log's end would cut off the long delays, and bookings would seem to come early.
    """
    surveys = partitions("Finding the log's ends", lambda _, clicks: _ends(clicks))
    first_click, first_booked, last_seen = (
        np.sort(np.concatenate(one)) for one in zip(*surveys, strict=True)
    )
    start, end = _start(first_click[0], first_booked[:FIRST_BOOKINGS]), int(last_seen[-WITNESSES:][0])
    counts = partitions("Timing bookings", lambda _, clicks: _delays(clicks.booked, start, end))
    bookings, exposed = total(counts)
    arrived = np.cumsum(bookings / np.maximum(exposed, LEAST_SHARE * exposed.max()))
    return Lateness(start, end, arrived / arrived[-1]) if arrived[-1] else AT_ONCE


def lateness_of(examples: Joined) -> Lateness:
    """Of a log that is in one piece."""
    return estimate_lateness(lambda _, step: [step(0, examples)])


def _ends(clicks: Joined) -> tuple[Ints, Ints, Ints]:
    """The times of the first click, the first few bookings, and the latest few visitors' last of either."""
    booked = clicks.booked
    first_booked = np.sort(booked["booked_at"][booked["count"] > 0])[:FIRST_BOOKINGS]
    latest_first = np.argsort(-booked["booked_at"])
    lasts = np.sort(np.unique(clicks.owners[latest_first], return_index=True)[1])[:WITNESSES]
    return np.sort(booked["clicked_at"])[:1], first_booked, booked["booked_at"][latest_first[lasts]]


def _start(first_click: int, first_booked: Ints) -> int:
    """A site may have sent clicks for weeks before it sent bookings, and those clicks did not all fail."""
    if len(first_booked) < FIRST_BOOKINGS:
        return 0
    silence, span = first_booked[0] - first_click, first_booked[-1] - first_booked[0]
    return int(first_booked[0]) if silence > span else 0


def _ages(booked: Records, start: int, end: int) -> tuple[Array, Array]:
    """How old each click was when bookings began to be recorded, and when that ended."""
    oldest = np.maximum(end, booked["booked_at"]) - booked["clicked_at"]
    return (start - booked["clicked_at"]).clip(0, oldest), oldest


def _delays(booked: Records, start: int, end: int) -> Doubles:
    """Two rows, by bin: the bookings, and the clicks that were watched through it, some only in part."""
    bins = EDGES.searchsorted(booked["booked_at"] - booked["clicked_at"])
    youngest, oldest = _ages(booked, start, end)
    watched = np.array([(np.minimum(oldest, edge) - np.minimum(youngest, edge)).sum() for edge in EDGES])
    exposed = np.r_[np.count_nonzero(youngest == 0), np.diff(watched) / np.diff(EDGES)]
    return np.array([np.bincount(bins, booked["count"], len(EDGES)), exposed])
