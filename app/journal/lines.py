"""What the journal's lines hold. docs/journal.md describes them, and training reads them."""

from binascii import b2a_base64
from collections.abc import Sequence
from typing import Literal

import orjson

from app.scoring import Order
from app.stores.base import State
from ranker.arrays import Records
from ranker.events import Action
from ranker.journal.format import to_hex
from ranker.requests.models import Event, Json, RankRequest, Visit
from ranker.timestamps import now_ms

_ABOUT_HOTEL = {Action.SITE_HOTEL: True, Action.SITE_OTHER: False}  # so that a reader needs no site file


def event_lines(events: Sequence[Event], records: Records) -> bytes:
    """`records` are the events as the store will have them, with a timestamp and an identity each."""
    at, lines = now_ms(), []
    stored = zip(events, records["timestamp"].tolist(), records["identity"].tolist(), strict=True)
    for event, timestamp, identity in stored:
        fields = {
            **_visit("event", at, event, timestamp),
            "event_id": event.event_id,
            "step": event.step,
            "action_type": event.action_type.name,
            "about_hotel": _ABOUT_HOTEL.get(event.action_type.action),
            "reference": event.reference,
            "value": event.value,
            "impressions": event.impressions,
            "prices": event.prices,
            "request_id": event.request_id,
            "identity": to_hex(identity),
        }
        lines.append(_line({name: value for name, value in fields.items() if value not in (None, "", [])}))
    return b"".join(lines)


def rank_line(at: int, request_id: str, request: RankRequest, state: State | None, order: Order) -> bytes:
    """Enough to rebuild the features exactly. `state` is None if the store could not be read."""
    events, clicks = state or (b"", b"")
    line = {
        **_visit("rank", at, request, order.timestamp),
        "timed": request.timestamp is not None,
        "request_id": request_id,
        "model": order.model,
        "arm": order.arm,
        "impressions": request.impressions,
        "prices": request.prices,
        "served": order.served,
        "degraded": state is None,
        "events": b2a_base64(events, newline=False).decode(),
        "clicks": b2a_base64(clicks, newline=False).decode(),
    }
    if request.context:
        line["context"] = request.context
    if request.fields:
        line["fields"] = request.fields
    if order.catalogue:
        line["catalogue"] = order.catalogue
    if order.draw:
        line["explored"] = order.draw._asdict()
    return _line(line)


def erasure_line(whom: Literal["session", "user"], hashed: int) -> bytes:
    return _line({"kind": "erasure", "at": now_ms(), whom: to_hex(hashed)})


def _visit(kind: str, at: int, visit: Visit, timestamp: int) -> Json:
    return {
        "kind": kind,
        "at": at,
        "session_id": visit.session_id,
        "user_id": visit.user_id,
        "timestamp": timestamp,
        "platform": visit.platform,
        "city": visit.city,
        "device": visit.device,
        "current_filters": list(filter(None, visit.current_filters)),
    }


def _line(fields: Json) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
