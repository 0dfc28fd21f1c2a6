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
    end: int  # of the log, in Unix milliseconds
    arrived: Doubles  # the share of a click's bookings that has come by each of EDGES

    def maturity(self, booked: Records) -> Doubles:
        """For each click, the share of its bookings that had time to come before the log's end."""
        return np.asarray(np.interp(_ages(booked, self.end), EDGES, self.arrived))

    @property
    def median_ms(self) -> int:
        return int(EDGES[self.arrived.searchsorted(0.5)])


AT_ONCE = Lateness(0, np.ones(len(EDGES)))


def estimate_lateness(partitions: Partitions) -> Lateness:
    """The rate of bookings at each delay is counted among the clicks that are old enough to have had it.

    Counted among all, the log's end would cut off the long delays, and bookings would seem to come early.
    """
    last_seen = np.concatenate(
        list(partitions("Finding the log's end", lambda _, clicks: _last_seen(clicks)))
    )
    end = int(np.sort(last_seen)[-WITNESSES:][0])
    bookings, exposed = total(partitions("Timing bookings", lambda _, clicks: _delays(clicks.booked, end)))
    arrived = np.cumsum(bookings / np.maximum(exposed, LEAST_SHARE * exposed[0]))
    return Lateness(end, arrived / arrived[-1]) if arrived[-1] else AT_ONCE


def lateness_of(examples: Joined) -> Lateness:
    """Of a log that is in one piece."""
    return estimate_lateness(lambda _, step: [step(0, examples)])


def _last_seen(examples: Joined) -> Ints:
    """When each of the latest few visitors last clicked or booked."""
    latest_first = np.argsort(-examples.booked["booked_at"])
    firsts = np.unique(examples.owners[latest_first], return_index=True)[1]
    return np.asarray(examples.booked["booked_at"][latest_first[np.sort(firsts)[:WITNESSES]]])


def _ages(booked: Records, end: int) -> Array:
    return np.asarray(np.maximum(end, booked["booked_at"]) - booked["clicked_at"])


def _delays(booked: Records, end: int) -> Doubles:
    """Two rows, by bin: the bookings, and the clicks that lived through it, some only in part."""
    bins = EDGES.searchsorted(booked["booked_at"] - booked["clicked_at"])
    ages = _ages(booked, end)
    lived = np.array([np.minimum(ages, edge).sum() for edge in EDGES])
    exposed = np.r_[len(booked), np.diff(lived) / np.diff(EDGES)]
    return np.array([np.bincount(bins, booked["count"], len(EDGES)), exposed])
