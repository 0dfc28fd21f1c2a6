"""What a visitor did, as the fixed-size records that the stores keep and the features read."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Bools, Records
from ranker.ids import NONE, hash_hotel, hash_name, position_of
from ranker.jit import compiled, inner

MAX_EVENTS = 500  # the latest events of a session
MAX_CLICKS = 50  # the latest clickouts of a user
MAX_PRICE = 10**12  # leaves room for sums and squares in float32
MAX_HOTELS = 1_000  # in one list
SESSION_LIFETIME_MS = 24 * 3_600_000  # after its last event
USER_LIFETIME_MS = 30 * 24 * 3_600_000

NO_STEP = -1
UNLISTED = -1


class Action(IntEnum):
    """The numbers are stored, so they never change."""

    CLICKOUT = 1
    IMAGE = 2
    INFO = 3
    RATING = 4
    DEALS = 5
    ITEM_SEARCH = 6
    SORT = 7
    FILTER = 8
    DESTINATION = 9
    POI = 10
    BOOKING = 11
    SITE_HOTEL = 12  # one of a site's own that is about a hotel; its record tells which
    SITE_OTHER = 13  # any other of a site's own


TRIVAGO_ACTIONS = int(Action.POI)  # how many; every bundle knows these
LOOKS = (Action.IMAGE, Action.INFO, Action.RATING, Action.DEALS, Action.SITE_HOTEL)
HOTEL_ACTIONS = (Action.CLICKOUT, *LOOKS, Action.ITEM_SEARCH, Action.BOOKING)  # their reference is a hotel
LIST_CHANGES = (Action.SORT, Action.FILTER, Action.DESTINATION, Action.POI)

# The same for arrays and compiled code, which index them by the action.
IS_LOOK, IS_ON_HOTEL, IS_LIST_CHANGE = (
    np.isin(range(256), some) for some in (LOOKS, HOTEL_ACTIONS, LIST_CHANGES)
)


ACTIONS = {
    "clickout item": Action.CLICKOUT,
    "interaction item image": Action.IMAGE,
    "interaction item info": Action.INFO,
    "interaction item rating": Action.RATING,
    "interaction item deals": Action.DEALS,
    "search for item": Action.ITEM_SEARCH,
    "change of sort order": Action.SORT,
    "filter selection": Action.FILTER,
    "search for destination": Action.DESTINATION,
    "search for poi": Action.POI,
    "booking": Action.BOOKING,
}
FIRST_SITE_CODE = 256


class Deed(NamedTuple):
    """What an `action_type` means. A site file may add names to those in ACTIONS."""

    action: Action
    name: str  # ours, unless the action is a site's own


# Events are ordered by (timestamp, step, arrival). Arrival is a record's place among its ties.
EVENT = np.dtype(
    [
        ("timestamp", "<i8"),  # Unix milliseconds
        ("step", "<i4"),  # or NO_STEP
        ("identity", "<i8"),  # within a session, equal identities are one event
        ("reference", "<i8"),  # see hash_reference
        ("price", "<f4"),  # of a clickout's hotel, or a booking's value, or NaN
        ("position", "<i2"),  # of a clickout's hotel in its list, from 0; a `site_code`; or UNLISTED
        ("action", "u1"),
    ]
)

# A clickout in a user's history: the same bytes, then the session that it belongs to.
CLICK = np.dtype([*EVENT.descr, ("session", "<i8")])


def hash_reference(action: Action, text: str | None) -> int:
    """A reference is a hotel id for the actions that touch a hotel, and a name for the others."""
    return hash_hotel(text) if action in HOTEL_ACTIONS else hash_name(text)


def site_code(name: str) -> int:
    """Stands for one of a site's own actions. It follows from the name, so the site file may change."""
    return FIRST_SITE_CODE + hash_name(name) % (2**15 - FIRST_SITE_CODE)


@inner
def code_of(event: Any) -> int:
    """An EVENT's action, or the `site_code` of a site's own."""
    return int(event["position"]) if event["action"] >= Action.SITE_HOTEL.value else int(event["action"])


def event_fields(
    action: Action,
    reference: str | None,
    timestamp: int,
    step: int | None,
    identity: int,
    impressions: Sequence[str],
    prices: Sequence[float | None],
    *,
    name: str = "",
    value: float | None = None,
) -> tuple[int, int, int, int, float, int, int]:
    """One EVENT record. A clickout keeps its hotel's place and price, and nothing else of the list.

    A booking keeps its `value`, and a site's own action the code of its `name`.
    """
    price, position = None, UNLISTED
    if action is Action.CLICKOUT and (found := position_of(reference, impressions)) is not None:
        price, position = prices[found] if prices else None, found
    elif action is Action.BOOKING:
        price = value
    elif action >= Action.SITE_HOTEL:
        position = site_code(name)
    head = timestamp, NO_STEP if step is None else step, identity, hash_reference(action, reference)
    return *head, math.nan if price is None else price, position, action


@compiled
def identify(events: Records, timed: Bools) -> None:
    """Give an identity to each event that has no `event_id` but whose sender gave its timestamp and step.

    `identity` comes in as the hash of the `event_id`, or NONE. An event left with NONE is separate
    from every other.
    """
    for i in range(len(events)):
        event = events[i]
        if event["identity"] == NONE and timed[i] and event["step"] != NO_STEP:
            mixed = np.uint64(event["reference"])
            for part in (np.int64(event["timestamp"]), np.int64(event["step"]), np.int64(event["action"])):
                mixed = (mixed ^ np.uint64(part)) * np.uint64(0xBF58476D1CE4E5B9)
                mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
                mixed ^= mixed >> np.uint64(29)
            event["identity"] = np.int64(mixed | np.uint64(1))
