"""Fields that callers send and that nothing reads. Most are misspelt, or wait for a training."""

from pydantic_core import from_json

from app.metrics import UNUSED_FIELDS, Metrics
from ranker.requests.models import Event, RankRequest, lines_as_array
from ranker.schema import Schema, label_of

_OF_EVENTS, _OF_LISTS = frozenset(Event.model_fields), frozenset(RankRequest.model_fields)


def count_unknown_event_fields(body: bytes, metrics: Metrics) -> None:
    """Of a body that was accepted. Validation drops such fields unseen, so it is parsed again."""
    parsed = from_json(lines_as_array(body))
    sent = {name for event in (parsed if isinstance(parsed, list) else [parsed]) for name in event}
    _count({f"events.{name}" for name in sent - _OF_EVENTS}, metrics)


def count_unknown_list_fields(body: bytes, metrics: Metrics) -> None:
    _count({f"rank.{name}" for name in from_json(body).keys() - _OF_LISTS}, metrics)


def count_unlearnt_columns(request: RankRequest, schema: Schema, metrics: Metrics) -> None:
    sent = {label_of("context", name) for name in request.context or ()}
    sent |= {label_of("fields", name) for name in request.fields or ()}
    if sent:
        _count(sent - {column.label for column in schema.columns}, metrics)


def _count(labels: set[str], metrics: Metrics) -> None:
    for label in labels:
        metrics.count_named(UNUSED_FIELDS, label)
