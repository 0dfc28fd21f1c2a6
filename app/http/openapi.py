"""The OpenAPI description, with what the gateway does ahead of FastAPI: refusals and the two hot routes."""

from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Body, FastAPI
from fastapi.openapi.utils import get_openapi

from app.http.schemas import Accepted, Invalid, Problem, Ranking
from ranker.requests.models import Batch, Event, Json, RankRequest
from ranker.site import Site

_REFUSALS = {
    401: "The service has keys, and the request has none of them.",
    403: "The service has no keys, and the request may be a foreign web page's.",
    404: "The id is empty.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    422: "A field is at fault. Nothing was changed.",
    500: "A fault in the service.",
    503: "The worker is full, or the store or journal did not take a change. Retry after `Retry-After`.",
}

_PHOTO = {"session_id": "s1", "action_type": "interaction item image", "reference": "103", "event_id": "e1"}
_LIST: Json = {
    "session_id": "s1",
    "user_id": "u1",
    "impressions": ["101", "102", "103"],
    "prices": [120, 85.5, None],
}
_CLICKOUT = {**_LIST, "action_type": "clickout item", "reference": "102", "event_id": "e2"}
_BOOKING = {"session_id": "s1", "action_type": "booking", "reference": "102", "value": 38.4, "event_id": "e3"}
_COLUMNS = {
    "context": {"nights": 2, "check_in": "2027-03-01", "member": True},
    "fields": {"km": [1.2, 0.4, None], "board": ["bb", "none", "bb"]},
}
_PLACE = {"platform": "DE", "city": "Lisbon, Portugal", "device": "mobile", "current_filters": ["Free WiFi"]}


def guarded(*statuses: int) -> Json:
    """The arguments that describe a route which takes a key, and which may refuse in these ways too."""
    responses: dict[int, Json] = {
        status: {"description": _REFUSALS[status], "model": Invalid if status == 422 else Problem}
        for status in sorted({401, 403, 500, 503, *statuses})
    }
    responses[503]["headers"] = {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}
    return {"responses": responses, "openapi_extra": {"security": [{"key": []}, {}]}}


def _examples(**bodies: object) -> object:
    return Body(openapi_examples={name: {"value": body} for name, body in bodies.items()})


_EVENTS = _examples(one=_PHOTO, several=[_PHOTO, _CLICKOUT], booking=_BOOKING)
_LISTS = _examples(least=_LIST, with_place=_LIST | _PLACE, with_your_columns=_LIST | _COLUMNS)

_hot = APIRouter()  # described, never served


@_hot.post("/events", response_model=Accepted, **guarded(408, 413, 422))
def events(body: Annotated[Event | Batch, _EVENTS]) -> None:
    """Record one event or an array of them. The answer comes only once the store has them all."""


@_hot.post("/rank", response_model=Ranking, **guarded(408, 413, 422))
def rank(body: Annotated[RankRequest, _LISTS]) -> None:
    """Put hotels in the order this visitor is likeliest to click. It changes no session."""


def describe(app: FastAPI, site: Site) -> Json:
    description = get_openapi(
        title=app.title,
        version=version("aha-ranker"),
        summary="Ranks hotels in the order a visitor is likeliest to click, from what they just did.",
        routes=[*_hot.routes, *app.routes],
    )
    description["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    description["components"]["schemas"]["Event"]["properties"]["action_type"]["enum"] = list(site.deeds)
    return description
