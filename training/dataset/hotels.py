"""Hotels from elsewhere than a hotel file: a bundle's tables, and the catalogue that a journal keeps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ranker.arrays import Array, Ints, offsets
from ranker.catalogue.changes import FOREVER, NO_ROW, ORIGINAL, VALUE, Changes, merged
from ranker.catalogue.files import FOLDER, parts_in
from ranker.catalogue.packing import packed, unpacked
from ranker.catalogue.runs import Runs
from ranker.features.overlay import RATINGS, STARS, with_changes
from ranker.ids import hash_name, plain_name
from ranker.schema import MAX_COLUMNS, NO_SCHEMA, Schema, column_id
from ranker.tables import Tables
from training.logs.log import Hotels, Log


def hotels_of(tables: Tables, schema: Schema = NO_SCHEMA) -> Hotels:
    """Properties come back as hashes, but for stars and ratings, which may be too rare to have a bit."""
    rows = np.flatnonzero(~np.isnan(tables.hotels["rating"][:-1]))  # those that the hotel file had
    names = sorted([*STARS, *RATINGS])
    named = list(map(hash_name, names))
    unnamed = [hashed for hashed in tables.property_ids.tolist() if hashed not in named]
    columns = [(named + unnamed).index(hashed) for hashed in tables.property_ids.tolist()]

    flags = np.zeros((len(rows), len(named) + len(unnamed)), np.bool_)
    bits = tables.properties[rows].view(np.uint8)
    flags[:, columns] = np.unpackbits(bits, axis=1, count=len(columns), bitorder="little")
    for field, levels in (("stars", STARS), ("rating", RATINGS)):
        for name, level in levels.items():
            flags[:, names.index(name)] |= tables.hotels[field][rows] == level
    starts = np.r_[0, flags.sum(axis=1).cumsum()]
    properties = np.broadcast_to(np.arange(flags.shape[1], dtype=np.int32), flags.shape)[flags]
    values = {
        column.name: tables.hotel_values[rows, place] for place, column in enumerate(schema.of("hotel"))
    }
    return Hotels(tables.hotel_ids[rows], starts, properties, names, tuple(unnamed), values, tables.originals)


def with_hotels(tables: Tables, hotels: Hotels) -> Tables:
    """As the service has them once it was sent these hotels. Those that they leave out stay as they are."""
    return with_changes(tables, changes_of(hotels))


def with_journals_catalogue(log: Log, hotels: Hotels, paths: Sequence[Path]) -> tuple[Log, Hotels]:
    """Call it once the log is read from `paths`, so that their journals have whatever its lists saw."""
    parts = [part for path in paths for part in parts_in(path / FOLDER, mapped=False)]
    return with_catalogue(log, hotels, merged([part.changes for part in parts])) if parts else (log, hotels)


def with_catalogue(log: Log, hotels: Hotels, history: Changes) -> tuple[Log, Hotels]:
    """A journal's lists, each with the hotels as it saw them, and the hotels as they are now."""
    before = changes_of(hotels)
    known = [before]
    if len(hotels.originals):  # `hotels` are a bundle's, and hold changes already
        known.append(unpacked(hotels.originals)[0])
    originals = _as_in(merged(known), np.unique(history.ids))
    now = _hotels_in(merged([before, history], FOREVER))
    if log.served:
        lists = log.served.lists._replace(catalogue=(originals, history))
        log = replace(log, served=log.served._replace(lists=lists))
    return log, replace(now, originals=np.concatenate(list(packed(originals))))


def changes_of(hotels: Hotels) -> Changes:
    count = len(hotels.ids)
    table = np.array(list(hotels.columns.values()), np.float64).reshape(len(hotels.columns), count).T
    given = ~np.isnan(table)
    values = np.empty(given.sum(), VALUE)
    values["column"], values["value"] = given.nonzero()[1], table[given]
    return Changes(
        hotels.ids,
        np.full(count, ORIGINAL),
        np.ones(count, np.bool_),
        Runs(hotels.starts.astype(np.int64), hotels.properties.astype(np.int32, copy=False)),
        Runs(offsets(given.sum(axis=1)), values),
        _no_runs(count, np.uint8),
        hotels.hashes,
        hotels.names + [""] * len(hotels.unnamed),
        np.array([column_id("hotel", name) for name in hotels.columns], np.int64),
        list(hotels.columns),
    )


def _no_runs(count: int, dtype: type | np.dtype[np.void]) -> Runs:
    return Runs(np.zeros(count + 1, np.int64), np.zeros(0, dtype))


def _as_in(changes: Changes, ids: Ints) -> Changes:
    """A row for each of these hotels, which says so if `changes` does not describe it."""
    rows, count = changes.rows_at(ids, np.full(len(ids), FOREVER)), len(ids)
    undescribed = replace(
        changes,
        ids=ids,
        versions=np.full(count, ORIGINAL),
        described=np.zeros(count, np.bool_),
        properties=_no_runs(count, np.int32),
        values=_no_runs(count, VALUE),
        texts=_no_runs(count, np.uint8),
    )
    return merged([undescribed, changes.take(rows[rows != NO_ROW])])


def _hotels_in(latest: Changes) -> Hotels:
    """As a hotel file with these rows would be read."""
    latest = latest.take(np.flatnonzero(latest.described))
    names = sorted({plain_name(name) for name in latest.property_names if name})
    places = {hash_name(name): place for place, name in enumerate(names)}
    renumbered = np.array([places.setdefault(one, len(places)) for one in latest.property_ids.tolist()], int)
    pairs = np.sort(_owners(latest.properties) << 32 | renumbered[latest.properties.items])
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    starts = pairs.searchsorted(np.arange(len(latest) + 1) << 32)

    owners, values = _owners(latest.values), latest.values.items
    counts = np.bincount(values["column"], minlength=len(latest.column_names))
    columns = {}
    for place in np.sort(np.argsort(-counts, kind="stable")[:MAX_COLUMNS]):
        given = values["column"] == place
        columns[latest.column_names[place]] = column = np.full(len(latest), np.nan)
        column[owners[given]] = values["value"][given]
    return Hotels(latest.ids, starts, pairs.astype(np.int32), names, tuple(places)[len(names) :], columns)


def _owners(runs: Runs) -> Array:
    return np.arange(len(runs.starts) - 1).repeat(np.diff(runs.starts))
