"""Which of a session's events count, and which hotel of the list each one touched."""

import math
from typing import Any

import numpy as np

from ranker.arrays import Floats, Ints, Records
from ranker.events import IS_ON_HOTEL, MAX_CLICKS, MAX_EVENTS, SESSION_LIFETIME_MS, USER_LIFETIME_MS
from ranker.features.arithmetic import fill
from ranker.ids import NONE
from ranker.jit import inner

NO_HOTEL = -1
NEVER = -1  # the time of the last event of a session without any


@inner
def live_events(events: Records, context: Any) -> Records:
    """The events that a store would still hold: the latest ones, back to a silence that expired the rest."""
    start = len(events)
    if start:
        later = context["timestamp"] if context["timed"] else events[start - 1]["timestamp"]
        oldest = max(0, start - MAX_EVENTS)
        while start > oldest and later - events[start - 1]["timestamp"] <= SESSION_LIFETIME_MS:
            start -= 1
            later = events[start]["timestamp"]
    return events[start:]


@inner
def live_clicks(clicks: Records, context: Any, last_event: int) -> Records:
    """The same for a user's clickouts: the latest ones, as far as they have not expired."""
    # Our own clock says nothing of the age of a replayed click, so without a timestamp the events decide.
    now = context["timestamp"] if context["timed"] else last_event
    if len(clicks) and not context["timed"]:
        now = max(now, clicks[len(clicks) - 1]["timestamp"])
    start = max(0, len(clicks) - MAX_CLICKS)
    while start < len(clicks) and now - clicks[start]["timestamp"] > USER_LIFETIME_MS:
        start += 1
    return clicks[start:]


@inner
def number_hotels(impressions: Ints, events: Records, clicks: Records) -> Ints:
    """A number for the hotel of each impression, event and click, in that order, or NO_HOTEL.

    A listed hotel's number is its first position, so a number below the list's length means "listed".
    """
    hotels = np.empty(len(impressions) + len(events) + len(clicks), np.int64)
    for i in range(len(impressions)):
        hotels[i] = impressions[i]
    for i in range(len(events)):
        touches = IS_ON_HOTEL[events[i]["action"]]
        hotels[len(impressions) + i] = events[i]["reference"] if touches else NONE
    for i in range(len(clicks)):
        hotels[len(impressions) + len(events) + i] = clicks[i]["reference"]

    size = 8
    while size < 2 * len(hotels):
        size *= 2
    slots = np.empty(size, np.int64)
    for slot in range(size):
        slots[slot] = NO_HOTEL
    numbers = np.empty(len(hotels), np.int64)
    for i in range(len(hotels)):
        slot = hotels[i] & (size - 1)
        while slots[slot] != NO_HOTEL and hotels[slots[slot]] != hotels[i]:
            slot = (slot + 1) & (size - 1)
        if slots[slot] == NO_HOTEL and hotels[i] != NONE:
            slots[slot] = i
        numbers[i] = slots[slot]
    return numbers


@inner
def trace_path(path: Floats, touched: Ints, length: int) -> None:
    """Fill `path` with the positions that the visitor moved through, latest first, then with NaN."""
    fill(path, math.nan)
    found = 0
    for e in range(len(touched) - 1, -1, -1):
        if found < len(path) and 0 <= touched[e] < length and (found == 0 or touched[e] != path[found - 1]):
            path[found] = touched[e]
            found += 1
