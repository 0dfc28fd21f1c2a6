"""Visitors as a table that can be summed and resampled, in which none has more than a bounded weight."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ranker.arrays import Records
from training.dataset.attention import Weighting, count_places
from training.dataset.visitors import MOST_CLICKS
from training.evaluation.comparison.traffic import Encounter, Group, Visitor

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
        ("weight", "f8"),  # of the sums below; under 1 for a visitor with more than MOST_CLICKS
        ("lists", "i8"),
        ("clicked_lists", "i8"),
        ("clicks", "i8"),
        ("reciprocals", "f8"),  # of the places clicked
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
    slices, table["slice"] = _slices([(owner.arrival or owner.encounters[0]).slice for owner in owners])
    _add_clicks(table, encounters, _allowed(weighting, visitors))
    _, index = np.unique(table["visitor"], return_inverse=True)
    clicks = np.maximum(np.bincount(index, table["clicks"]), np.bincount(index, table["clickouts"]))
    table["weight"] = MOST_CLICKS / np.maximum(clicks, MOST_CLICKS)[index]
    return Table(groups, slices, table)


def _slices(values: Sequence[str]) -> tuple[list[str], list[int]]:
    counts = Counter(values)
    numbers = {value: number for number, (value, _) in enumerate(counts.most_common(MOST_SLICES))}
    names = [value or NOT_GIVEN for value in numbers] + [OTHERS] * (len(counts) > MOST_SLICES)
    return names, [numbers.get(value, MOST_SLICES) for value in values]


def _allowed(weighting: Weighting, visitors: Mapping[int, Visitor]) -> Weighting:
    """No more than MOST_CLICKS of a visitor have a say in how fast attention falls off."""
    by_visitor = (
        [click for one in visitor.encounters for click in one.clicks] for visitor in visitors.values()
    )
    clicks = [click for all_of_one in by_visitor for click in all_of_one[:MOST_CLICKS]]
    places, lengths = np.array(clicks, np.int64).reshape(-1, 2).T
    return weighting.within(count_places(places, lengths))


def _add_clicks(table: Records, encounters: Sequence[Encounter], weighting: Weighting) -> None:
    table["clicks"] = [len(encounter.clicks) for encounter in encounters]
    rows = np.repeat(np.arange(len(table)), table["clicks"])
    places = np.array([click.place for encounter in encounters for click in encounter.clicks], np.int64)
    weights = weighting.inverse_propensities(places)
    table["reciprocals"] = np.bincount(rows, 1 / places, len(table))
    table["inverse_propensities"] = np.bincount(rows, weights, len(table))
    table["weighted_reciprocals"] = np.bincount(rows, weights / places, len(table))
