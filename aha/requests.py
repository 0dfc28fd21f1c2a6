"""A model's arguments as the JSON that the service would be sent, so that the same code reads both."""

import json
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
from pydantic import ValidationError

from aha.ranking import Contribution, Explained, Ranked, Ranking, Reason
from ranker.bundle.bundle import Bundle
from ranker.bundle.explain import Explainer
from ranker.catalogue.entries import table_of
from ranker.errors import AhaError
from ranker.features.overlay import with_changes
from ranker.ids import plain_id
from ranker.requests.errors import InvalidRequestError
from ranker.requests.hotels import HotelReader
from ranker.requests.models import Event, Json, RankRequest, parse_rank_request
from ranker.requests.ordering import columns_sent, list_of, served_order
from ranker.requests.records import history_of
from ranker.site import Site
from ranker.tables import Tables

UNNAMED_SESSION = "this session"

_PLAIN = str | int | None


def rank(bundle: Bundle, explainer: Explainer, site: Site, arguments: Json) -> Ranking[Any]:
    given = {name: value for name, value in arguments.items() if value is not None}
    sent, given["context"] = _rows(given.pop("events", ())), _as_dict(given.get("context"))
    body = {name: _as_json(value, name) for name, value in given.items()}
    if body.get("session_id") is None:
        body["session_id"] = _only_session(sent)
    request = parse_rank_request(json.dumps(body).encode())
    events = [_event(event, number, request, site) for number, event in enumerate(sent)]
    lists = list_of(request, columns_sent(request, bundle), *history_of(request, events))
    scores = bundle.score(lists)
    served, blend = served_order(request, scores.blend), scores.blend.tolist()
    items = [Ranked(request.impressions[i], blend[i]) for i in served]
    if not request.explain:
        return Ranking(items)
    return Ranking(map(_explained, items, explainer.explain(lists, scores, served)))


def with_rows(bundle: Bundle, site: Site, rows: list[Json]) -> Tables:
    """The bundle's tables, as the service has them once these were posted to /hotels."""
    try:
        body = json.dumps(_as_json(rows, "items")).encode()
        changes = table_of(HotelReader(site, bundle.schema).several(body))
    except InvalidRequestError as error:
        raise _within(error, "items") from None
    return with_changes(bundle.tables, changes)


def _explained(item: Ranked, account: Json) -> Explained:
    reasons = [Reason(**reason) for reason in account["reasons"]]
    features = [Contribution(**feature) for feature in account["features"]]
    return Explained(*item, **account)._replace(reasons=reasons, features=features)


def _rows(events: Any) -> list[Json]:
    if _is_frame(events):
        columns = _as_json(events, "events")
        rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    else:
        rows = _as_json(map(_as_dict, events), "events") if isinstance(events, Iterable) else [events]
    if not all(isinstance(row, dict) for row in rows):
        raise AhaError("events: give a list of dicts, or a DataFrame, with the fields of /events.")
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def _only_session(events: list[Json]) -> Any:
    """The session to rank for, where the caller names none."""
    sessions = {str(event.get("session_id")): event.get("session_id", UNNAMED_SESSION) for event in events}
    if len(sessions) > 1 and UNNAMED_SESSION not in sessions.values():
        raise AhaError("events: they are of several sessions. Give the `session_id` of the one to rank for.")
    return next(iter(sessions.values())) if len(sessions) == 1 else UNNAMED_SESSION


def _event(sent: Json, number: int, request: RankRequest, site: Site) -> Event:
    text = json.dumps({"session_id": request.session_id, "user_id": request.user_id} | sent)
    try:
        event = Event.model_validate_json(text, context=site)
    except ValidationError as error:
        raise _within(InvalidRequestError.of(error), "events", number) from None
    if request.user_id is None and plain_id(event.session_id) != plain_id(request.session_id):
        raise AhaError(f"events.{number}: another session counts only as the same user's. Give a `user_id`.")
    return event


def _as_dict(row: Any) -> Any:
    """A DataFrame's row would otherwise be taken for a list of its values."""
    return dict(row) if hasattr(row, "keys") else row


def _within(error: InvalidRequestError, *place: str | int) -> InvalidRequestError:
    return InvalidRequestError(*(fault._replace(loc=(*place, *fault.loc)) for fault in error.faults))


def _is_frame(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def _as_json(value: Any, place: str) -> Any:
    """Arrays become lists, frames dicts of them, dates text, and whatever stands for missing None."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, float):
        return float(value) if value == value else None
    if isinstance(value, list):  # the commonest cases come first
        return [_as_json(part, place) for part in value]
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{type(value).__name__}[us]")  # as a finer one would become a number
    if isinstance(value, np.generic):
        return _as_json(value.item(), place)
    if isinstance(value, Decimal | date) and value != value:
        return None
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, date | UUID):
        return str(value)
    if _is_frame(value):
        value = (
            value.to_pydict()
            if hasattr(value, "to_pydict")
            else {name: value[name] for name in value.columns}
        )
    if isinstance(value, Mapping):
        return {str(name): _as_json(part, f"{place}.{name}") for name, part in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [_as_json(part, place) for part in value]
    if type(value).__name__ == "NAType":  # of pandas, which ranking does not import
        return None
    raise AhaError(f"{place}: {type(value).__name__} is no type that /rank takes. Give text or a number.")
