"""The order for a session that is explored."""

from ranker.arrays import Doubles
from ranker.exploration import Draw, explore
from ranker.ids import plain_id
from ranker.lists import Lists
from ranker.requests.models import RankRequest
from ranker.requests.ordering import served_order
from ranker.tables import Tables


def explored_order(
    request: RankRequest, scores: Doubles, lists: Lists, tables: Tables, share: float
) -> tuple[list[int], Draw | None]:
    """`limit` cuts afterwards, since the hotels beyond it are the ones that need a chance most."""
    order = served_order(request.model_copy(update={"limit": None}), scores)
    claimed = set(map(plain_id, [*(request.seen or ()), *(request.pinned or ())]))
    fixed = {index for index, hotel in enumerate(request.impressions) if plain_id(hotel) in claimed}
    order, draw = explore(order, fixed, lists, tables, share, paged=bool(request.seen))
    return order[: request.limit], draw
