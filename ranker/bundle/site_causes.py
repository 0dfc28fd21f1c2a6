"""The causes that a site's own columns and actions give: one for each, but one for both coordinates."""

from functools import partial

import numpy as np

from ranker.bundle.causes import Cause, Hotel, search
from ranker.schema import Column, Schema


def site_causes(schema: Schema) -> dict[str, Cause]:
    """By `Feature.source`."""
    causes = {
        column.label: search if column.scope == "context" else Cause(column.label, partial(_column, column))
        for column in schema.columns
    }
    for place in schema.coordinates():
        causes[schema.columns[place].label] = Cause("location", _location)
    for action in schema.actions:
        label = f"action.{action.name}"
        causes[label] = Cause(label, partial(_action, label, action.name)) if action.about_hotel else search
    return causes


def _column(column: Column, hotel: Hotel, helps: bool) -> str | None:
    """Nothing says whether more of a column is better, so its value is told whichever way it pushes."""
    feature = column.label + (":days_ahead" if column.kind == "date" else "")
    its, value = f"Its “{column.name}”", hotel[feature]
    if hotel.lacks(feature):
        return f"{its} is not known"
    if column.kind == "category":
        return _category(column, hotel, helps)
    if column.kind == "boolean" and value in (0, 1):
        return f"{its} is {'true' if value else 'false'}"
    less, more = hotel.beside_others(feature)
    others = hotel.among_others(max(less, more))
    if column.kind == "date":
        return f"{its} is {'later' if less > more else 'earlier'} than for {others}" if less or more else None
    fact = f"{its} is {np.format_float_positional(np.float32(value), trim='-')}"
    return f"{fact}, {'higher' if less > more else 'lower'} than for {others}" if less != more else fact


def _category(column: Column, hotel: Hotel, helps: bool) -> str:
    """A bundle keeps no category's name, only its record."""
    name, in_touched = f"“{column.name}”", hotel[f"{column.label}:in_touched"]
    if hotel.lacks("events_since_touch") and (in_touched > 0.5 if helps else in_touched == 0):
        return f"Its {name} is {'like' if helps else 'unlike'} that of what you looked at"
    if hotel.compared(f"{column.label}:lift", helps, "{}", "{}"):
        return f"Hotels with its {name} are clicked {'more' if helps else 'less'} readily"
    return f"Its {name} counts {'for' if helps else 'against'} it in this search"


def _location(hotel: Hotel, helps: bool) -> str | None:
    if hotel.lacks("km_to_middle"):
        return None if helps else "Its location is not known"
    for feature, place in (
        ("km_to_touched", "a hotel you looked at"),
        ("km_to_middle", "the middle of these hotels"),
    ):
        distance = f"{hotel[feature]:,.1f} km from {place}"
        if fact := hotel.compared(feature, helps, f"Only {distance}", distance, less_is_better=True):
            return fact
    return None


def _action(label: str, name: str, hotel: Hotel, helps: bool) -> str | None:
    if hotel[f"{label}:on_hotel"]:
        return f"You chose “{name}” on it"
    passed_over = hotel[label] and not hotel.listed_before and not helps
    return f"You chose “{name}” on other hotels, but not on this one" if passed_over else None
