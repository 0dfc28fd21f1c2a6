"""A ranked list, and the reasons for its order."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from aha.display import Displayed, Table


class Ranked(NamedTuple):
    item_id: str
    score: float


class Reason(NamedTuple):
    """A cause that sets a hotel apart from the rest of its list."""

    cause: str
    text: str
    effect: float  # in log-odds, against the mean of the other hotels; it helps if it is positive


class Contribution(NamedTuple):
    """A feature that moved a hotel. Contributions are the forests' exact TreeSHAP values, in log-odds."""

    name: str
    meaning: str
    value: float | None
    contribution: float  # the mean of the next two, weighted as in the blend
    lightgbm: float
    xgboost: float


class Explained(NamedTuple):
    """`base`, the contributions and `others` add up to the forests' weighted margin."""

    item_id: str
    score: float
    reasons: list[Reason]  # largest first
    scores: dict[str, float]  # each model's
    base: float
    features: list[Contribution]  # those that moved it most, largest first
    others: float
    payoff: dict[str, Any] | None = None  # for a goal beyond clicks: `per_click`, `typical` and `factors`


Item = TypeVar("Item", Ranked, Explained)


class Ranking(Displayed, list[Item]):
    """A list like any other, which shows as a table."""

    def _parts(self) -> Iterator[str | Table]:
        header = ["place", "item_id", "score"]
        rows = [row for place, item in enumerate(self, 1) for row in _rows(place, item)]
        if any(len(row) > len(header) for row in rows):
            header += ["effect", "reason"]
        yield Table(header, rows)

    def __repr__(self) -> str:
        return list.__repr__(self)


def _rows(place: int, item: Ranked | Explained) -> list[tuple[str, ...]]:
    hotel = str(place), item.item_id, f"{item.score:.4f}"
    if isinstance(item, Ranked) or not item.reasons:
        return [hotel]
    first, *others = ((f"{reason.effect:+.2f}", reason.text) for reason in item.reasons)
    return [hotel + first, *(("", "", "", *cells) for cells in others)]
