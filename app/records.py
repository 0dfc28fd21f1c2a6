"""A request's events as the records that the stores keep."""

import random
from collections.abc import Sequence

import numpy as np

from app.schemas import Event
from app.stores.base import Write
from ranker.arrays import Records
from ranker.events import EVENT, Action, event_fields, identify
from ranker.ids import NONE, hash_id, plain_id
from ranker.timestamps import now_ms


def to_writes(events: Sequence[Event], records: Records | None = None) -> list[Write]:
    """One write for each session, and another wherever its user changes, so that arrival order is kept."""
    records = to_records(events) if records is None else records
    packed = records.tobytes()
    runs: list[tuple[str | None, str | None, list[bytes]]] = []
    latest: dict[str | None, int] = {}
    for i in _arrival_order(events, records):
        session, user = plain_id(events[i].session_id), plain_id(events[i].user_id)
        run = latest.get(session)
        if run is None or runs[run][1] != user:
            run = latest[session] = len(runs)
            runs.append((session, user, []))
        runs[run][2].append(packed[i * EVENT.itemsize : (i + 1) * EVENT.itemsize])
    return [Write(hash_id(session), hash_id(user), b"".join(parts)) for session, user, parts in runs]


def _arrival_order(events: Sequence[Event], records: Records) -> list[int]:
    """Events that were stamped ahead now share one timestamp, so their order must say which came first."""
    order, stamps = list(range(len(events))), [event.timestamp or 0 for event in events]
    ahead = [i for i, stored in enumerate(records["timestamp"].tolist()) if stamps[i] > stored]
    for place, i in zip(ahead, sorted(ahead, key=stamps.__getitem__), strict=True):
        order[place] = i
    return order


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
    return sum(event.action_type <= Action.ITEM_SEARCH and not plain_id(event.reference) for event in events)


def _fields(event: Event, now: int) -> tuple[float, ...]:
    timestamp, identity = now if event.timestamp is None else event.timestamp, hash_id(event.event_id)
    return event_fields(
        event.action_type, event.reference, timestamp, event.step, identity, event.impressions, event.prices
    )
