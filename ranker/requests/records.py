"""A request's events as the records that the stores keep."""

import random
from collections.abc import Sequence

import numpy as np

from ranker.arrays import Records
from ranker.events import EVENT, HOTEL_ACTIONS, event_fields, identify
from ranker.ids import NONE, hash_id, plain_id
from ranker.requests.models import Event
from ranker.timestamps import now_ms


def to_records(events: Sequence[Event]) -> Records:
    """An EVENT record for each, with a timestamp and an identity even where the sender gave none.

    One that is stamped ahead happened now, or it would stay its session's latest, whatever came after.
    """
    now = now_ms()
    records = np.array([_fields(event, now) for event in events], EVENT)
    identify(records, np.array([event.timestamp is not None for event in events], np.bool_))
    # Only after the identities, which must be the same when the event is sent again.
    records["timestamp"] = np.minimum(records["timestamp"], now)
    identities = records["identity"]
    for i, identity in enumerate(identities.tolist()):
        if identity == NONE:  # separate from every other event, yet the same one when the store retries
            identities[i] = random.getrandbits(63) | 1
    return records


def count_without_hotel(events: Sequence[Event]) -> int:
    """The actions on a hotel that name none, and so tell a ranking next to nothing."""
    return sum(event.action_type in HOTEL_ACTIONS and not plain_id(event.reference) for event in events)


def _fields(event: Event, now: int) -> tuple[float, ...]:
    timestamp, identity = now if event.timestamp is None else event.timestamp, hash_id(event.event_id)
    return event_fields(
        event.action_type, event.reference, timestamp, event.step, identity, event.impressions, event.prices
    )
