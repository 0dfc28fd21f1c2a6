"""Join each booking to the click that led to it."""

import numpy as np

from ranker.arrays import Ints, Records
from ranker.events import Action

WINDOW_MS = 30 * 24 * 3_600_000  # the longest from a click to its booking

# What came of one click.
BOOKED = np.dtype(
    [
        ("count", "<i4"),  # of the bookings credited to it
        ("value", "<f4"),  # their sum: 0 without a booking, and NaN if none has a value
        ("clicked_at", "<i8"),  # Unix milliseconds
        ("booked_at", "<i8"),  # of the latest booking, or else `clicked_at`
    ]
)


def join_bookings(events: Records, sessions: Ints, owners: Ints, clicks: Ints) -> Records:
    """A BOOKED for each of `clicks`, which index `events`. `sessions` and `owners` are per event.

    A booking is credited once: to its visitor's latest click on that hotel. A visitor's sessions are all in
    one partition, so a log may be partitioned first.
    """
    booked = np.zeros(len(clicks), BOOKED)
    booked["clicked_at"] = booked["booked_at"] = events["timestamp"][clicks]
    if not len(bookings := np.flatnonzero(events["action"] == Action.BOOKING)):
        return booked
    credited, bookings = _latest_clicks(events, sessions, owners, clicks, bookings)
    made, size = events[bookings], len(booked)
    booked["count"] = np.bincount(credited, minlength=size)
    np.maximum.at(booked["booked_at"], credited, made["timestamp"])
    valued = ~np.isnan(made["price"])
    sums = np.bincount(credited[valued], made["price"][valued], size)
    with np.errstate(invalid="ignore"):  # 0/0: no value is known
        means = sums / np.bincount(credited[valued], minlength=size)
    booked["value"] = np.where(booked["count"], means * booked["count"], 0)
    return booked


def _latest_clicks(
    events: Records, sessions: Ints, owners: Ints, clicks: Ints, bookings: Ints
) -> tuple[Ints, Ints]:
    """For the bookings that follow a click: its index in `clicks`, and the booking's in `events`."""
    both = np.r_[clicks, bookings]  # a tie in time leaves the click first
    times, hotels = events["timestamp"][both], events["reference"][both]
    # Without timestamps, nothing says which of a user's sessions came first.
    visitors = np.where(times > 0, owners[both], sessions[both])
    order = np.lexsort((times, hotels, visitors))
    is_click = order < len(clicks)
    latest = np.maximum.accumulate(np.where(is_click, np.arange(len(order)), 0))
    click, booking = order[latest[~is_click]], order[~is_click]
    follows = (
        (click < len(clicks)) & (visitors[click] == visitors[booking]) & (hotels[click] == hotels[booking])
    )
    follows &= times[booking] - times[click] <= WINDOW_MS
    return click[follows], both[booking[follows]]


def count_bookings(events: Records) -> int:
    return int(np.count_nonzero(events["action"] == Action.BOOKING))


def known_before(booked: Records, timestamp: int) -> Records:
    """Without the bookings that were made from then on."""
    known, is_later = booked.copy(), booked["booked_at"] >= timestamp
    known["count"][is_later] = known["value"][is_later] = 0
    known["booked_at"][is_later] = known["clicked_at"][is_later]
    return known
