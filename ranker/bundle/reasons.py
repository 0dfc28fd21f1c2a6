"""A few plain reasons for each hotel's score: its contributions by cause, beside the other hotels'."""

from typing import Any

import numpy as np

from ranker.arrays import Doubles, Floats, Ints
from ranker.bundle import causes
from ranker.bundle.causes import CAUSES, Cause, Hotel
from ranker.bundle.payoff import Goal
from ranker.bundle.site_causes import site_causes
from ranker.features import Feature, features_of
from ranker.schema import Schema

MOST = 3  # reasons for a hotel, and as many against it
SLIGHT = 0.1  # in log-odds: a smaller effect is not worth telling

Reason = dict[str, Any]

_PAYOFFS = {
    "bookings": (
        "A click on it leads to a booking more often than the average here",
        "A click on it leads to a booking less often than the average here",
    ),
    "value": (
        "A click on it is worth more than the average here",
        "A click on it is worth less than the average here",
    ),
}


def reason(cause: str, text: str, effect: float) -> Reason:
    return {"cause": cause, "text": text, "effect": effect}


class Reasoner:
    def __init__(self, names: list[str], columns: list[int], schema: Schema, goal: Goal) -> None:
        """`names` are all of the schema's features, and `columns` says which of them the forests read."""
        self._names, self._learnt = names, columns
        features, of_site = features_of(schema), site_causes(schema)
        learnt = [features[names[column]] for column in columns]
        of_feature = [
            of_site[feature.source] if feature.source else CAUSES[feature.name] for feature in learnt
        ]
        payoff = Cause("payoff", lambda _hotel, helps: _PAYOFFS[goal][not helps])
        self._causes = list(dict.fromkeys([causes.attention, causes.position, *of_feature, payoff]))
        self._cause_of = np.array([self._causes.index(cause) for cause in of_feature])
        self._of_neighbours = np.array(
            [
                cause is causes.price and feature.ordered
                for feature, cause in zip(learnt, of_feature, strict=True)
            ]
        )
        self._of_touched = np.array(list(map(_compares_with_touched, learnt, of_feature)))

    def reasons(
        self,
        ids: Ints,
        values: Floats,
        contributions: Doubles,
        log_payoffs: Doubles,
        scores: Doubles,
        rows: list[int],
    ) -> list[list[Reason]]:
        """For these rows of one whole list. `values` has all of the schema's features, learnt or not."""
        if len(values) == 1:
            return [[] for _ in rows]
        by_name = dict(zip(self._names, values.T, strict=True))
        parts = self._by_cause(by_name, values[:, self._learnt], contributions)
        parts[:, -1] = log_payoffs
        effects = parts - (parts.sum(axis=0) - parts) / (len(parts) - 1)
        log_scores = np.log(scores.clip(np.finfo(float).tiny))
        leads = log_scores - np.median(log_scores)
        return [
            self._tell(Hotel(by_name, ids, row), effects[row].tolist(), float(leads[row])) for row in rows
        ]

    def _by_cause(self, by_name: dict[str, Floats], learnt: Floats, contributions: Doubles) -> Doubles:
        """A row for each hotel and a column for each cause."""
        missing = np.isnan(learnt)
        # A feature that is alike for all, or missing for all, only lends weight to others. It is no cause.
        contributions = contributions * ~((learnt == learnt[0]).all(axis=0) | missing.all(axis=0))

        # Some values only betray another cause. A price has no neighbour to be set against because the hotel
        # is first or last, and a hotel is just like the one that was looked at because it is that one.
        credited = np.tile(self._cause_of, (len(learnt), 1))
        priced, touched = (~np.isnan(by_name[name])[:, None] for name in ("price", "events_since_touch"))
        credited[priced & missing & self._of_neighbours] = self._causes.index(causes.position)
        credited[touched & self._of_touched] = self._causes.index(causes.attention)

        stays = credited == self._cause_of
        usual = (contributions * stays).sum(axis=0) / stays.sum(axis=0).clip(1)
        parts = np.zeros((len(learnt), len(self._causes)))
        np.add.at(parts, (np.arange(len(learnt))[:, None], credited), contributions - usual)
        return parts

    def _tell(self, hotel: Hotel, effects: list[float], lead: float) -> list[Reason]:
        """`lead` is its log score above the list's median."""
        # Attention is told however slight it is, since it is what moves a list from one call to the next.
        notable = [
            (cause, effect)
            for cause, effect in zip(self._causes, effects, strict=True)
            if abs(effect) >= SLIGHT or (effect and cause is causes.attention)
        ]
        told: dict[bool, list[Reason]] = {True: [], False: []}
        for cause, effect in sorted(
            notable, key=lambda pair: (pair[0] is not causes.attention, -abs(pair[1]))
        ):
            helps = effect > 0
            if len(told[helps]) < MOST and (text := cause.wording(hotel, helps)):
                told[helps].append(reason(cause.name, text, effect))
        if lead and not told[lead > 0]:
            text = f"The models rate it {'above' if lead > 0 else 'below'} most, for no single cause"
            told[lead > 0].append(reason("other", text, lead))
        return sorted(told[True] + told[False], key=lambda one: -abs(one["effect"]))


def _compares_with_touched(feature: Feature, cause: Cause) -> bool:
    if feature.source:
        return feature.name != feature.source and feature.name.endswith(("_touched", "_clicked"))
    return cause in (causes.browsing, causes.budget, causes.likeness) and feature.name != "price_to_user"
