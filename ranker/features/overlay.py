"""Lay changes over a bundle's hotels. Serving, training and `--items` all describe a hotel through this.

The result is `Tables` again, for just the hotels that are needed, so the features know nothing of changes.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np

from ranker.arrays import Array, Bools, Doubles, Ints, Records
from ranker.catalogue.changes import BY_TIMESTAMP, FOREVER, NO_ROW, Changes, row_at
from ranker.catalogue.entries import DELETED, Entry, table_of
from ranker.ids import hash_name
from ranker.jit import compiled, inner
from ranker.lists import Lists, one_list
from ranker.tables import HOTEL_SCOPE, PER_HOTEL, PROPERTY_WORDS, Tables, empty_tables, find

STARS = {f"{stars} star": stars for stars in range(1, 6)}
RATINGS = {"satisfactory rating": 1, "good rating": 2, "very good rating": 3, "excellent rating": 4}

_STAR_IDS, _RATING_IDS = (np.array(list(map(hash_name, names)), np.int64) for names in (STARS, RATINGS))
_IS_READ, _BIT, _STARS, _RATING = range(_MEANINGS := 4)


def with_changes(tables: Tables, changes: Changes) -> Tables:
    """Every hotel of either, as it is after the changes."""
    return overlaid(tables, np.union1d(tables.hotel_ids, changes.ids), [changes], FOREVER)


def as_shown(lists: Lists, tables: Tables) -> Iterator[tuple[Ints, Lists, Tables]]:
    """The lists that saw the same catalogue: their indices, themselves, and tables with their hotels."""
    catalogue, contexts = lists.catalogue, lists.contexts
    for which, version in _by_version(contexts, catalogue):
        part = lists._replace(contexts=contexts.take(which), catalogue=())
        ids = _hotels_in(part.contexts, part.impressions, part.events, part.clicks)
        yield which, part, overlaid(tables, np.unique(ids), catalogue, version)


def _by_version(contexts: Records, catalogue: Collection[Changes]) -> list[tuple[Ints, int]]:
    recorded = contexts["catalogue"]
    if len(contexts) == 1 and recorded[0] != BY_TIMESTAMP:
        return [(np.zeros(1, np.int64), int(recorded[0]))]
    versions = np.where(recorded == BY_TIMESTAMP, np.maximum(1000 * contexts["timestamp"], 1), recorded)
    steps = sum(changes.distinct_versions.searchsorted(versions, "right") for changes in catalogue)
    order = np.argsort(steps, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(np.take(steps, order))) + 1)
    return [(which, int(versions[which].max(initial=0))) for which in groups]


def overlaid(tables: Tables, ids: Ints, catalogue: Collection[Changes], version: int) -> Tables:
    """Tables for the hotels `ids`, which are sorted. Of a hotel's changes up to `version`, the last holds."""
    rows = np.empty(len(ids) + 1, np.int64)
    _find_all(rows, tables.hotel_ids, ids)
    tables = tables._replace(
        hotel_ids=ids, **{name: getattr(tables, name).take(rows, 0) for name in PER_HOTEL}
    )
    applied = np.zeros(len(ids), np.int64)
    for changes in catalogue:
        _choose(rows, applied, ids, changes.ids, changes.versions, version)
        _set_properties(
            tables.hotels,
            tables.properties,
            tables.property_ids,
            rows,
            changes.described,
            *changes.properties,
            changes.property_ids,
        )
        if tables.hotel_values.shape[1]:
            _set_values(tables.hotel_values, tables.columns, rows, *changes.values, changes.column_ids)
    return tables


def warm_overlay() -> None:
    """Compile or load what a list with a catalogue needs, so that the first such list does not wait."""
    changes = table_of([Entry(1, 1, DELETED)])
    changes.rows_at(changes.ids, changes.versions)
    list(
        as_shown(one_list([], []).seeing((changes,)), empty_tables()._replace(hotel_values=np.zeros((1, 1))))
    )


@compiled
def _hotels_in(contexts: Records, impressions: Ints, events: Records, clicks: Records) -> Ints:
    """Those listed, touched and clicked. Events' other references come along, and do no harm."""
    count = 0
    for context in contexts:
        count += context["hotels_stop"] - context["hotels_start"]
        count += context["events_stop"] - context["events_start"]
        count += context["clicks_stop"] - context["clicks_start"]
    ids, count = np.empty(count, np.int64), 0
    for context in contexts:
        for i in range(context["hotels_start"], context["hotels_stop"]):
            ids[count], count = impressions[i], count + 1
        for i in range(context["events_start"], context["events_stop"]):
            ids[count], count = events[i]["reference"], count + 1
        for i in range(context["clicks_start"], context["clicks_stop"]):
            ids[count], count = clicks[i]["reference"], count + 1
    return ids


@compiled
def _find_all(rows: Ints, known: Ints, ids: Ints) -> None:
    for i in range(len(ids)):
        rows[i] = find(known, ids[i])
    rows[-1] = -1  # the row for unknown ids stays last


@compiled
def _choose(rows: Ints, applied: Ints, hotels: Ints, ids: Ints, versions: Ints, version: int) -> None:
    """Each hotel's row in a table of changes, unless a later change has been `applied` from another."""
    for i in range(len(hotels)):
        rows[i] = row_at(ids, versions, hotels[i], version)
        if rows[i] != NO_ROW and versions[rows[i]] >= applied[i]:
            applied[i] = versions[rows[i]]
        else:
            rows[i] = NO_ROW


@inner
def _level(ids: Ints, wanted: int) -> int:
    for i in range(len(ids)):
        if ids[i] == wanted:
            return i + 1
    return 0


@compiled
def _set_properties(
    hotels: Records,
    bits: Array,
    bit_ids: Ints,
    rows: Ints,
    described: Bools,
    starts: Ints,
    listed: Array,
    property_ids: Ints,
) -> None:
    meanings = np.zeros((len(property_ids), _MEANINGS), np.int16)  # each is worked out when it is first met
    for i in range(len(rows) - 1):
        if rows[i] == NO_ROW:
            continue
        for word in range(PROPERTY_WORDS):
            bits[i, word] = 0
        stars, rating = 0, 0
        for place in listed[starts[rows[i]] : starts[rows[i] + 1]]:
            if not meanings[place, _IS_READ]:
                meanings[place, _IS_READ] = 1
                meanings[place, _BIT] = find(bit_ids, property_ids[place])
                meanings[place, _STARS] = _level(_STAR_IDS, property_ids[place])
                meanings[place, _RATING] = _level(_RATING_IDS, property_ids[place])
            bit = meanings[place, _BIT]
            if bit >= 0:
                bits[i, bit // 64] |= 1 << (bit % 64)
            stars = max(stars, meanings[place, _STARS])
            rating = max(rating, meanings[place, _RATING])  # ratings are cumulative
        hotels[i]["stars"] = stars if stars else math.nan
        hotels[i]["rating"] = rating if described[rows[i]] else math.nan


@compiled
def _set_values(
    values: Doubles, columns: Records, rows: Ints, starts: Ints, given: Records, column_ids: Ints
) -> None:
    place = 0
    for column in columns:
        if column["scope"] != HOTEL_SCOPE:
            continue
        for i in range(len(values) - 1):
            if rows[i] != NO_ROW:
                values[i, place] = math.nan
                for one in given[starts[rows[i]] : starts[rows[i] + 1]]:
                    if column_ids[one["column"]] == column["id"]:
                        values[i, place] = one["value"]
        place += 1
