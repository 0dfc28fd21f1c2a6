"""From a checked request to the order of its answer, in the same steps for the service and for Python."""

from ranker.arrays import Doubles
from ranker.bundle.blend import best_first
from ranker.bundle.bundle import Bundle
from ranker.ids import hash_id
from ranker.lists import NOTHING_SENT, ColumnError, Lists, Sent, one_list, read_sent
from ranker.pages import arrange
from ranker.requests.errors import Fault, InvalidRequestError
from ranker.requests.models import RankRequest
from ranker.schema import column_id


def columns_sent(request: RankRequest, bundle: Bundle | None) -> Sent:
    """The request's `context` and `fields`, which must be of the kinds that the bundle learnt."""
    if not (request.context or request.fields):
        return NOTHING_SENT
    try:
        sent = read_sent(request.context or {}, request.fields or {}, len(request.impressions))
        if bundle:
            bundle.check(sent)
    except ColumnError as error:
        place = error.scope, _as_sent(error, request)
        raise InvalidRequestError(Fault(place, f"Value error, {error.advice}", "value_error")) from None
    return sent


def _as_sent(error: ColumnError, request: RankRequest) -> str:
    """A bundle has its own spelling of a column's name."""
    names: dict[int, str] = {column_id(error.scope, name): name for name in getattr(request, error.scope)}
    return names.get(column_id(error.scope, error.name), error.name)


def list_of(request: RankRequest, sent: Sent, events: bytes, clicks: bytes) -> Lists:
    """`events` and `clicks` are the session's EVENT records and the user's CLICK records."""
    return one_list(
        request.impressions,
        request.prices,
        session=hash_id(request.session_id),
        events=events,
        clicks=clicks,
        timestamp=request.timestamp,
        platform=request.platform,
        city=request.city,
        device=request.device,
        filters=[name for name in request.current_filters if name],
        sent=sent,
    )


def served_order(request: RankRequest, scores: Doubles) -> list[int]:
    """Indices into `impressions`: best first, and then with `seen`, `pinned` and `limit` applied."""
    served: list[int] = best_first(scores).tolist()
    if request.seen or request.pinned:
        served = arrange(request.impressions, served, request.seen or (), request.pinned or {})
    return served[: request.limit]
