"""A request's events as the records that the stores keep."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ranker.arrays import Records
from ranker.events import CLICK, EVENT, HOTEL_ACTIONS, Action, event_fields, identify
from ranker.ids import NONE, hash_id, plain_id
from ranker.requests.models import Event, Visit
from ranker.timestamps import now_ms


class Origin(NamedTuple):
    """A message in a queue. Each time that it is delivered, it gives its events the same defaults."""

    name: str  # no other message has it
    timestamp: int


def to_records(events: Sequence[Event], origin: Origin | None = None) -> Records:
    """An EVENT record for each, with a timestamp and an identity even where the sender gave none.

    One that is stamped ahead happened now, or it would stay its session's latest, whatever came after.
    """
    now = now_ms()
    records = np.array([_fields(event, origin.timestamp if origin else now) for event in events], EVENT)
    identify(records, np.array([event.timestamp is not None for event in events], np.bool_))
    # Only after the identities, which must be the same when the event is sent again.
    records["timestamp"] = np.minimum(records["timestamp"], now)
    identities = records["identity"]
    for i, identity in enumerate(identities.tolist()):
        if identity == NONE:  # separate from every other event, yet the same one when the store retries
            identities[i] = hash_id(f"{origin.name}/{i}") if origin else random.getrandbits(63) | 1
    return records


def arrival_order(events: Sequence[Event], records: Records) -> list[int]:
    """Events that were stamped ahead now share one timestamp, so their order must say which came first."""
    order, stamps = list(range(len(events))), [event.timestamp or 0 for event in events]
    ahead = [i for i, stored in enumerate(records["timestamp"].tolist()) if stamps[i] > stored]
    for place, i in zip(ahead, sorted(ahead, key=stamps.__getitem__), strict=True):
        order[place] = i
    return order


def history_of(visit: Visit, events: Sequence[Event]) -> tuple[bytes, bytes]:
    """The session's EVENT records and the user's CLICK records, as a store given `events` returns them."""
    records, user = to_records(events), hash_id(visit.user_id)
    sessions = np.array([hash_id(event.session_id) for event in events], np.int64)
    first_copies: dict[tuple[int, int], int] = {}
    for i in arrival_order(events, records):
        first_copies.setdefault((sessions[i], records["identity"][i]), i)
    kept = sorted(first_copies.values(), key=lambda i: (records["timestamp"][i], records["step"][i]))
    in_session = [i for i in kept if sessions[i] == hash_id(visit.session_id)]
    clicks = [
        (*records[i].item(), sessions[i])
        for i in kept
        if records["action"][i] == Action.CLICKOUT and user != NONE and hash_id(events[i].user_id) == user
    ]
    return records[in_session].tobytes(), np.array(clicks, CLICK).tobytes()


def count_without_hotel(events: Sequence[Event]) -> int:
    """The actions on a hotel that name none, and so tell a ranking next to nothing."""
    return sum(
        event.action_type.action in HOTEL_ACTIONS and not plain_id(event.reference) for event in events
    )


def _fields(event: Event, default_timestamp: int) -> tuple[float, ...]:
    return event_fields(
        event.action_type.action,
        event.reference,
        default_timestamp if event.timestamp is None else event.timestamp,
        event.step,
        hash_id(event.event_id),
        event.impressions,
        event.prices,
        name=event.action_type.name,
        value=event.value,
    )
