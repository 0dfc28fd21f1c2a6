"""What is derived from each of a site's own columns, by its scope and its kind.

Every column has SLOTS rows of `out`, whether or not its kind fills them all.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Doubles, Floats, Ints
from ranker.features.arithmetic import mean, rank, subtract
from ranker.features.catalogue import Kind
from ranker.features.reputation import lift
from ranker.jit import inner
from ranker.schema import Column
from ranker.tables import CATEGORY, CONTEXT_SCOPE, DATE, NUMBER, Tables, find
from ranker.values import EPOCH, FALSE, FIRST_DATE, FIRST_TEXT

VALUE, IN_LIST, STANDING, TO_TOUCHED, TO_CLICKED, WEEKDAY = range(SLOTS := 6)
DAY = 86_400


class Derived(NamedTuple):
    slot: int
    suffix: str
    meaning: str  # `{}` is the column's label
    kind: Kind = "number"


_VALUE = Derived(VALUE, "", "The value of `{}`.")
_LEAD_TIME = Derived(VALUE, ":days_ahead", "Days from the start of today, in UTC, until `{}`.")
_WEEKDAY = Derived(WEEKDAY, ":weekday", "The weekday of `{}`, from Monday as 0.", "category")
_CODE = Derived(VALUE, "", "`{}`, as a code that rises with its frequency; 0 if rare.", "category")
_RANK = Derived(IN_LIST, ":rank", "The share of listed hotels with a lower `{}`.")
_COMPARED = (
    Derived(STANDING, ":to_list", "Its `{}` minus the list's mean, in the list's standard deviations."),
    Derived(TO_TOUCHED, ":to_touched", "Its `{}` minus the mean of the hotels touched."),
    Derived(TO_CLICKED, ":to_clicked", "Its `{}` minus the mean of the hotels clicked."),
)
_MATCHED = (
    Derived(STANDING, ":lift", "The clicks on hotels with its `{}`, over those expected, smoothed."),
    Derived(IN_LIST, ":in_list", "The share of listed hotels with its `{}`."),
    Derived(TO_TOUCHED, ":in_touched", "The share of the hotels touched that have its `{}`."),
    Derived(TO_CLICKED, ":in_clicked", "The share of the hotels clicked that have its `{}`."),
)
OF_SEARCH = {"number": (_VALUE,), "boolean": (_VALUE,), "date": (_LEAD_TIME, _WEEKDAY), "category": (_CODE,)}
OF_HOTEL = {
    "number": (_VALUE, _RANK, *_COMPARED),
    "boolean": (_VALUE, *_COMPARED),
    "date": (_LEAD_TIME, _WEEKDAY, _RANK, *_COMPARED),
    "category": (_CODE, *_MATCHED),
}


def derived_from(column: Column) -> tuple[Derived, ...]:
    return (OF_SEARCH if column.scope == "context" else OF_HOTEL)[column.kind]


@inner
def plain_value(value: float, kind: int) -> float:
    """Truth values as 0 and 1, and dates as Unix days. One of another kind than its column's is missing."""
    if FALSE <= value < FIRST_DATE:
        value -= FALSE
    if kind == DATE:
        return (value - EPOCH) / DAY if FIRST_DATE <= value < FIRST_TEXT else math.nan
    return value if kind == CATEGORY or value < FALSE else math.nan


@inner
def category_key(column: Any, value: float) -> int:
    """Evenly spread, as `find` needs. To be missing is a category too."""
    bits = np.float64(math.inf if math.isnan(value) else value + 0.0).view(np.uint64)
    mixed = (bits ^ (bits >> np.uint64(31)) ^ np.uint64(column["id"])) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(mixed ^ (mixed >> np.uint64(32))))


@inner
def derive(
    out: Floats,
    column: Any,
    values: Doubles,
    touched: Ints,
    clicked: Ints,
    now: int,
    tables: Tables,
) -> None:
    """`out` holds this column's rows. `touched` and `clicked` index `values`, which has the list first."""
    of_search = column["scope"] == CONTEXT_SCOPE
    if column["kind"] == CATEGORY:
        _look_up(out, column, values, tables, of_search)
        if not of_search:
            _match(out, values, touched, clicked)
        return
    # From midnight, so that a call which is repeated a moment later gets the same answer.
    origin = float(now // (1000 * DAY)) if column["kind"] == DATE else 0.0
    for i in range(out.shape[1]):
        out[VALUE, i] = values[i] - origin
        if column["kind"] == DATE:
            out[WEEKDAY, i] = (np.floor(values[i]) + 3) % 7  # 1970 began on a Thursday
    if not of_search:
        _standardise(out[STANDING], out[VALUE])
        subtract(out[TO_TOUCHED], out[VALUE], _mean_of(values, touched) - origin)
        subtract(out[TO_CLICKED], out[VALUE], _mean_of(values, clicked) - origin)
        if column["kind"] in (NUMBER, DATE):
            known = rank(out[IN_LIST], out[VALUE])
            for i in range(out.shape[1]):
                out[IN_LIST, i] /= known


@inner
def _standardise(standings: Floats, values: Floats) -> None:
    middle, squares, known = mean(values), 0.0, 0.0
    for value in values:
        if not math.isnan(value):
            squares += (value - middle) ** 2
            known += 1
    spread = math.sqrt(squares / known) if squares else 1.0
    for i in range(len(values)):
        standings[i] = (values[i] - middle) / spread


@inner
def _mean_of(values: Doubles, which: Ints) -> float:
    total, known = 0.0, 0.0
    for index in which:
        if not math.isnan(values[index]):
            total += values[index]
            known += 1
    return total / known


@inner
def _look_up(out: Floats, column: Any, values: Doubles, tables: Tables, all_alike: bool) -> None:
    row = -1
    for i in range(out.shape[1]):
        if not (i and all_alike):
            row = find(tables.category_ids, category_key(column, values[i]))
        out[VALUE, i] = math.nan if math.isnan(values[i]) else tables.category_codes[row]
        out[STANDING, i] = lift(tables.category_tallies[row])


@inner
def _match(out: Floats, values: Doubles, touched: Ints, clicked: Ints) -> None:
    length = out.shape[1]
    for i in range(length):
        if math.isnan(values[i]) or not math.isnan(out[IN_LIST, i]):  # no category, or one already counted
            continue
        alike = 0
        for other in values[i:length]:
            alike += other == values[i]
        in_touched, in_clicked = _share(values, touched, values[i]), _share(values, clicked, values[i])
        for j in range(i, length):
            if values[j] == values[i]:
                out[IN_LIST, j] = alike / length
                out[TO_TOUCHED, j], out[TO_CLICKED, j] = in_touched, in_clicked


@inner
def _share(values: Doubles, which: Ints, wanted: float) -> float:
    alike, known = 0.0, 0.0
    for index in which:
        alike += values[index] == wanted
        known += not math.isnan(values[index])
    return alike / known
