"""A request's events as writes to a store."""

from collections.abc import Sequence

from app.stores.base import Write
from ranker.arrays import Records
from ranker.events import EVENT
from ranker.ids import hash_id, plain_id
from ranker.requests.models import Event
from ranker.requests.records import arrival_order, to_records


def to_writes(events: Sequence[Event], records: Records | None = None) -> list[Write]:
    """One write for each session, and another wherever its user changes, so that arrival order is kept."""
    records = to_records(events) if records is None else records
    packed = records.tobytes()
    runs: list[tuple[str | None, str | None, list[bytes]]] = []
    latest: dict[str | None, int] = {}
    for i in arrival_order(events, records):
        session, user = plain_id(events[i].session_id), events[i].user_id
        run = latest.get(session)
        if run is None or runs[run][1] != user:
            run = latest[session] = len(runs)
            runs.append((session, user, []))
        runs[run][2].append(packed[i * EVENT.itemsize : (i + 1) * EVENT.itemsize])
    return [Write(hash_id(session), hash_id(user), b"".join(parts)) for session, user, parts in runs]
