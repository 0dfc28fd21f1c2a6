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
    packed = (to_records(events) if records is None else records).tobytes()
    runs: list[tuple[str | None, str | None, list[bytes]]] = []
    latest: dict[str | None, int] = {}
    for i, event in enumerate(events):
        session, user = plain_id(event.session_id), plain_id(event.user_id)
        run = latest.get(session)
        if run is None or runs[run][1] != user:
            run = latest[session] = len(runs)
            runs.append((session, user, []))
        runs[run][2].append(packed[i * EVENT.itemsize : (i + 1) * EVENT.itemsize])
    return [Write(hash_id(session), hash_id(user), b"".join(parts)) for session, user, parts in runs]


def to_records(events: Sequence[Event]) -> Records:
    """An EVENT record for each, with a timestamp and an identity even where the sender gave none."""
    now = now_ms()
    records = np.array([_fields(event, now) for event in events], EVENT)
    identify(records, np.array([event.timestamp is not None for event in events], np.bool_))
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
