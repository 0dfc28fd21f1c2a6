"""Work out a bundle's schema: which of a site's columns to learn from, and what kind each one is."""

from collections.abc import Iterator, Mapping

import numpy as np

from ranker.arrays import Doubles, Ints
from ranker.events import HOTEL_ACTIONS, Action
from ranker.schema import MAX_ACTIONS, Column, Kind, Schema, SchemaAction, Scope, label_of
from ranker.values import FALSE, TRUE, Form, forms_of
from training.dataset.leaks import refuse_leaks
from training.dataset.sample import Sample
from training.logs.layouts import named_by
from training.logs.log import Hotels
from training.settings import Settings

STRAY_SHARE = 0.01  # of a column's values may be of another form, such as `unknown` among numbers
FEW_VALUES = 32  # a column with no more than this may well be a category, such as 1, 2, 3 and `4+`


def infer_schema(sample: Sample, hotels: Hotels, names: Mapping[int, str], settings: Settings) -> Schema:
    """`names` has each column's label by its id, and each action's name by its code."""
    if settings.features == "paper":
        return Schema()
    columns, left_out = [], {}
    found = sorted(_columns(sample, hotels, names), key=lambda one: one[:2])
    every_name = [name for _, name, _, _ in found]
    ids = {name for entry in settings.categories for name in named_by(entry, every_name)}
    for scope, name, values, owners in found:
        kind = "category" if name in ids else _kind_of(values)
        if reason := _why_useless(values, owners, kind):
            left_out[label_of(scope, name)] = reason
        elif "columns" not in settings.without:
            columns.append(Column(scope=scope, name=name, kind=kind))
    refuse_leaks(columns, sample)
    actions = [
        SchemaAction(
            code=code,
            name=names[code] if action != Action.BOOKING else "booking",
            about_hotel=action in HOTEL_ACTIONS,
        )
        for code, action in dict(sample.actions.tolist()).items()
    ]
    actions.sort(key=lambda action: action.code)
    return Schema(columns=tuple(columns), actions=tuple(actions[: MAX_ACTIONS + 1]), left_out=left_out)


def _columns(
    sample: Sample, hotels: Hotels, names: Mapping[int, str]
) -> Iterator[tuple[Scope, str, Doubles, Ints]]:
    """Each with its values, and the session or hotel that each value describes."""
    for column_id, values in zip(sample.columns.tolist(), sample.values.T, strict=True):
        scope, _, name = names[column_id].partition(".")
        if scope == "context":
            yield "context", name, values[sample.first_rows], sample.sessions
        else:
            yield "fields", name, values, sample.hotels
    for name, values in hotels.columns.items():
        yield "hotel", name, values, hotels.ids


def _kind_of(values: Doubles) -> Kind:
    given = values[~np.isnan(values)]
    if np.isin(given, (0, 1, FALSE, TRUE)).all():
        return "boolean"
    forms = np.bincount(forms_of(given), minlength=len(Form))
    strays = STRAY_SHARE * len(given) if len(np.unique(given)) > FEW_VALUES else 0
    if len(given) - forms[Form.NUMBER] <= strays:
        return "number"
    return "date" if len(given) - forms[Form.DATE] <= strays else "category"


def _why_useless(values: Doubles, owners: Ints, kind: Kind) -> str | None:
    given = values[~np.isnan(values)]
    distinct = len(np.unique(given))
    if not distinct:
        return "it is empty"
    if distinct == 1 and len(given) == len(values):
        return "it never varies"
    if kind == "category" and distinct > FEW_VALUES:
        uses = np.unique(given.view(np.int64) ^ owners[~np.isnan(values)])  # a hotel repeats its own name
        if len(uses) < 2 * distinct:
            return "it is free text or an id, whose values are hardly shared"
    return None
