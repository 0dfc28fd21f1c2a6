"""Visitors as a table that can be summed and resampled, in which none has more than a bounded weight."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ranker.arrays import Records
from training.dataset.attention import Weighting
from training.dataset.visitors import MOST_CLICKS
from training.evaluation.comparison.traffic import Encounter, Group, Visitor
from training.evaluation.earnings import earnings
from training.evaluation.ndcg import against_ideal, ideal_order

MOST_SLICES = 60  # the rarer values share one more
NOT_GIVEN, OTHERS = "(not given)", "(all others)"

ENCOUNTER = np.dtype(
    [
        ("visitor", "i8"),
        ("group", "i8"),  # an index into `Table.groups`
        ("slice", "i8"),  # and into `Table.slices`
        ("first", "i8"),  # when its first and last lists were served
        ("last", "i8"),
        ("arrival", "?"),  # it is the one by which its visitor counts
        ("clickouts", "i8"),  # all of the visitor's, if it is
        ("bookings", "i8"),  # likewise
        ("value", "f8"),  # of those bookings, or NaN if no visitor's has one
        ("weight", "f8"),  # of the sums below; under 1 for a visitor with more than MOST_CLICKS
        ("lists", "i8"),
        ("clicked_lists", "i8"),
        ("clicks", "i8"),
        ("reciprocals", "f8"),  # of the places clicked
        ("ndcgs", "f8"),  # of the lists clicked
        ("inverse_propensities", "f8"),
        ("weighted_reciprocals", "f8"),
    ]
)


class Table(NamedTuple):
    groups: list[Group]
    slices: list[str]  # the commonest first
    encounters: Records  # ENCOUNTER, by `first`


def tabulate(visitors: Mapping[int, Visitor], weighting: Weighting) -> Table:
    # Visitors' hashes break ties in time, so that those fall at random.
    owned = sorted(
        ((key, encounter) for key, visitor in visitors.items() for encounter in visitor.encounters),
        key=lambda pair: (pair[1].first, pair[0]),
    )
    encounters, owners = [encounter for _, encounter in owned], [visitors[key] for key, _ in owned]
    groups = sorted({encounter.group for encounter in encounters})
    numbers = {group: number for number, group in enumerate(groups)}

    table = np.zeros(len(owned), ENCOUNTER)
    table["visitor"] = [key for key, _ in owned]
    table["group"] = [numbers[encounter.group] for encounter in encounters]
    for name in ("first", "last", "lists", "clicked_lists"):
        table[name] = [getattr(encounter, name) for encounter in encounters]
    table["arrival"] = [owner.arrival is one for owner, one in zip(owners, encounters, strict=True)]
    table["clickouts"] = table["arrival"] * [owner.clickouts for owner in owners]
    table["bookings"] = table["arrival"] * [len(owner.bookings) for owner in owners]
    values = _values(visitors)
    table["value"] = np.where(table["arrival"], [values[key] for key, _ in owned], 0)
    slices, table["slice"] = _slices([(owner.arrival or owner.encounters[0]).slice for owner in owners])
    _add_clicks(table, encounters, weighting)
    _, index = np.unique(table["visitor"], return_inverse=True)
    clicks = np.maximum(np.bincount(index, table["clicks"]), np.bincount(index, table["clickouts"]))
    table["weight"] = MOST_CLICKS / np.maximum(clicks, MOST_CLICKS)[index]
    return Table(groups, slices, table)


def _values(visitors: Mapping[int, Visitor]) -> dict[int, float]:
    """Of each one's bookings together, or NaN if no booking at all came with a value."""
    values = np.array([value for visitor in visitors.values() for value in visitor.bookings])
    if not np.isnan(values).all():
        values = earnings(np.ones(len(values)), values, "value")
    bookers = [number for number, visitor in enumerate(visitors.values()) for _ in visitor.bookings]
    return dict(
        zip(visitors, np.bincount(np.array(bookers, np.int64), values, len(visitors)).tolist(), strict=True)
    )


def _slices(values: Sequence[str]) -> tuple[list[str], list[int]]:
    counts = Counter(values)
    numbers = {value: number for number, (value, _) in enumerate(counts.most_common(MOST_SLICES))}
    names = [value or NOT_GIVEN for value in numbers] + [OTHERS] * (len(counts) > MOST_SLICES)
    return names, [numbers.get(value, MOST_SLICES) for value in values]


def _add_clicks(table: Records, encounters: Sequence[Encounter], weighting: Weighting) -> None:
    table["clicks"] = [len(encounter.clicks) for encounter in encounters]
    rows = np.repeat(np.arange(len(table)), table["clicks"])
    clicks = [
        (click.place, click.length, click.ranking, click.booked)
        for encounter in encounters
        for click in encounter.clicks
    ]
    places, lengths, lists, booked = np.array(clicks, np.int64).reshape(-1, 4).T
    ideal, shares = ideal_order(lists, places, booked > 0)
    table["ndcgs"] = np.bincount(rows, shares * against_ideal(places, ideal), len(table))
    weights = weighting.allowed_by(table["visitor"][rows], places, lengths).inverse_propensities(places)
    table["reciprocals"] = np.bincount(rows, 1 / places, len(table))
    table["inverse_propensities"] = np.bincount(rows, weights, len(table))
    table["weighted_reciprocals"] = np.bincount(rows, weights / places, len(table))
