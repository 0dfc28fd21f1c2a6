"""The features of a site's own columns and actions. Their rows of `out` follow those of the built-in ones."""

import math
from typing import Any

import numpy as np

from ranker.arrays import Doubles, Floats, Ints, Records, offsets, spans
from ranker.events import Action, code_of
from ranker.features import columns, geography
from ranker.features.arithmetic import fill
from ranker.features.catalogue import Feature
from ranker.features.overlay import as_shown
from ranker.features.visit import NO_HOTEL
from ranker.jit import compiled, inner
from ranker.lists import Lists
from ranker.schema import Schema
from ranker.tables import CATEGORY, HOTEL_SCOPE, Tables, find

COLUMNS, ACTIONS = "columns", "actions"  # the two groups
IN_SESSION, ON_HOTEL = range(ACTION_SLOTS := 2)
COMPARED = 10  # the latest hotels touched, and as many clicked, that a hotel is compared with
NOT_SENT = -1


def site_features(schema: Schema, first_row: int) -> list[Feature]:
    features, row = [], first_row
    for column in schema.columns:
        for slot, suffix, meaning, kind in columns.derived_from(column):
            name, label = column.label + suffix, column.label
            features.append(
                Feature(row + slot, name, meaning.format(label), COLUMNS, kind=kind, source=label)
            )
        row += columns.SLOTS
    if coordinates := schema.coordinates():
        source = schema.columns[coordinates[0]].label
        for slot, (name, meaning) in enumerate(geography.DISTANCES.items()):
            features.append(Feature(row + slot, name, meaning, COLUMNS, source=source))
        row += geography.SLOTS
    for action in schema.actions:
        name, meaning = f"action.{action.name}", f"How often the session has `{action.name}`"
        features.append(Feature(row + IN_SESSION, name, f"{meaning}.", ACTIONS, source=name))
        if action.about_hotel:
            features.append(
                Feature(row + ON_HOTEL, f"{name}:on_hotel", f"{meaning} on it.", ACTIONS, source=name)
            )
        row += ACTION_SLOTS
    return features


@inner
def row_count(tables: Tables) -> int:
    distances = geography.SLOTS if len(tables.coordinates) else 0
    return columns.SLOTS * len(tables.columns) + distances + ACTION_SLOTS * len(tables.action_codes)


@inner
def sources_of(lists: Lists, tables: Tables) -> Ints:
    """For each of the bundle's columns, its place in `lists.values` or `tables.hotel_values`, or NOT_SENT."""
    sources, of_hotels = np.empty(len(tables.columns), np.int64), 0
    for index in range(len(sources)):
        sources[index] = NOT_SENT
        if tables.columns[index]["scope"] == HOTEL_SCOPE:
            sources[index] = of_hotels
            of_hotels += 1
        for sent in range(len(lists.columns)):
            if lists.columns[sent] == tables.columns[index]["id"]:
                sources[index] = sent
    return sources


@inner
def gather(values: Doubles, column: Any, source: int, sent: Doubles, rows: Ints, tables: Tables) -> None:
    """One column's value for each of these rows of the hotel tables. Only the listed ones were `sent` any."""
    for i in range(len(rows)):
        value = math.nan
        if column["scope"] == HOTEL_SCOPE:
            value = tables.hotel_values[rows[i], source]
        elif source != NOT_SENT and i < len(sent):
            value = sent[i, source]
        values[i] = columns.plain_value(value, column["kind"])


@inner
def _compared_hotels(
    listed_rows: Ints, events: Records, clicks: Records, numbers: Ints, session: int, tables: Tables
) -> tuple[Ints, Ints, Ints]:
    """The table rows of the listed hotels and then of others, and which of those were touched, and clicked.

    `numbers` is what `number_hotels` gives for the list, the events and the user's clicks.
    """
    length = len(listed_rows)
    rows = np.empty(length + 2 * COMPARED, np.int64)
    places = np.empty(len(numbers), np.int64)  # in `rows`, by a hotel's number
    for number in range(len(numbers)):
        places[number] = number if number < length else NO_HOTEL
    for i in range(length):
        rows[i] = listed_rows[i]
    touched, clicked = np.empty(COMPARED, np.int64), np.empty(COMPARED, np.int64)
    hotels, touched_count, clicked_count = length, 0, 0
    for back in range(len(events) + len(clicks)):  # the session from its end, then the user's other sessions
        if back < len(events):
            e = len(events) - 1 - back
            hotel, number = events[e]["reference"], numbers[length + e]
            is_touch, is_click = touched_count < COMPARED, events[e]["action"] == Action.CLICKOUT.value
        else:
            c = len(clicks) - 1 - (back - len(events))
            hotel, number = clicks[c]["reference"], numbers[length + len(events) + c]
            is_touch, is_click = False, clicks[c]["session"] != session
        is_click = is_click and clicked_count < COMPARED
        if number == NO_HOTEL or not (is_touch or is_click):
            continue
        if places[number] == NO_HOTEL:
            places[number], rows[hotels] = hotels, find(tables.hotel_ids, hotel)
            hotels += 1
        if is_touch:
            touched_count = _with(touched, touched_count, places[number])
        if is_click:
            clicked_count = _with(clicked, clicked_count, places[number])
    return rows[:hotels], touched[:touched_count], clicked[:clicked_count]


@inner
def from_columns(
    out: Floats,
    context: Any,
    lists: Lists,
    sources: Ints,
    listed_rows: Ints,
    events: Records,
    clicks: Records,
    numbers: Ints,
    tables: Tables,
) -> None:
    rows, touched, clicked = _compared_hotels(
        listed_rows, events, clicks, numbers, context["session"], tables
    )
    sent, now = lists.values[context["hotels_start"] : context["hotels_stop"]], context["timestamp"]
    values = np.empty((len(sources), len(rows)))
    for index in range(len(sources)):
        column, first = tables.columns[index], index * columns.SLOTS
        gather(values[index], column, sources[index], sent, rows, tables)
        columns.derive(
            out[first : first + columns.SLOTS], column, values[index], touched, clicked, now, tables
        )
    if len(tables.coordinates):
        latitudes, longitudes = values[tables.coordinates[0]], values[tables.coordinates[1]]
        geography.distances(out[len(sources) * columns.SLOTS :], latitudes, longitudes, touched, clicked)


@inner
def _with(places: Ints, count: int, place: int) -> int:
    """Add a place to the first `count`, unless it is among them. Returns how many there are then."""
    for known in places[:count]:
        if known == place:
            return count
    places[count] = place
    return count + 1


@inner
def from_actions(out: Floats, events: Records, touched: Ints, codes: Ints) -> None:
    """Their rows are the last of `out`."""
    for index in range(len(codes)):
        first, count = len(out) - ACTION_SLOTS * (len(codes) - index), 0.0
        fill(out[first + ON_HOTEL], 0.0)
        for e in range(len(events)):
            if code_of(events[e]) == codes[index]:
                count += 1
                if 0 <= touched[e] < out.shape[1]:
                    out[first + ON_HOTEL, touched[e]] += 1
        fill(out[first + IN_SESSION], count)


def category_keys(lists: Lists, tables: Tables, index: int) -> Ints:
    """For training to count: the key of each listed hotel's value in the category column `index`."""
    if not lists.catalogue:
        return _category_keys(lists, tables, index)
    edges = offsets(lists.lengths)
    keys = np.empty(edges[-1], np.int64)
    for which, part, its_tables in as_shown(lists, tables):
        keys[spans(edges[which], edges[which + 1])] = _category_keys(part, its_tables, index)
    return keys


@compiled
def _category_keys(lists: Lists, tables: Tables, index: int) -> Ints:
    column, source = tables.columns[index], sources_of(lists, tables)[index]
    assert column["kind"] == CATEGORY
    keys, first = (
        np.empty((lists.contexts["hotels_stop"] - lists.contexts["hotels_start"]).sum(), np.int64),
        0,
    )
    for context in lists.contexts:
        start, stop = context["hotels_start"], context["hotels_stop"]
        rows, values = np.empty(stop - start, np.int64), np.empty(stop - start)
        for i in range(len(rows)):
            rows[i] = find(tables.hotel_ids, lists.impressions[start + i])
        gather(values, column, source, lists.values[start:stop], rows, tables)
        for i in range(len(rows)):
            keys[first + i] = columns.category_key(column, values[i])
        first += len(rows)
    return keys
