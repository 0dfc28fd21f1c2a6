"""A table of changes to hotels. Like stored events it knows nothing of any model, so it outlives bundles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ranker.arrays import Bools, Ints
from ranker.catalogue.runs import Runs
from ranker.jit import compiled, inner

# A change's version is the Unix microsecond at which the store took it. These two come before any such.
BY_TIMESTAMP = 0  # of a list for which nobody recorded a version
ORIGINAL = 1  # of details that did not come through the catalogue, and of a list that saw no change
FOREVER = 2**63 - 1

VALUE = np.dtype([("column", "<i4"), ("value", "<f8")])
NO_ROW = -1


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """A row says all there is to say of one hotel, from its version on. Rows are sorted by (id, version)."""

    ids: Ints
    versions: Ints
    described: Bools  # false if the hotel was deleted
    properties: Runs  # int32: places in `property_ids`
    values: Runs  # VALUE: a place in `column_ids`, and what `read_value` gave
    texts: Runs  # uint8: the row as it was sent, in JSON, but for its properties
    property_ids: Ints
    property_names: list[str]  # as they were sent; empty where only the hash is known
    column_ids: Ints
    column_names: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<{len(self)} changes up to version {self.version}>"

    @cached_property
    def version(self) -> int:
        return int(self.versions.max(initial=ORIGINAL))

    @cached_property
    def distinct_versions(self) -> Ints:
        return np.unique(self.versions)

    def rows_at(self, ids: Ints, versions: Ints) -> Ints:
        """The row that holds for each hotel at its version, or NO_ROW."""
        rows = np.empty(len(ids), np.int64)
        _rows_at(rows, self.ids, self.versions, ids, versions)
        return rows

    def take(self, rows: Ints) -> "Changes":
        """Names that none of these rows uses are left behind."""
        properties, values = self.properties.take(rows), self.values.take(rows)
        used_properties = _renumber(properties.items, len(self.property_ids))
        used_columns = _renumber(values.items["column"], len(self.column_ids))
        return Changes(
            self.ids[rows],
            self.versions[rows],
            self.described[rows],
            properties,
            values,
            self.texts.take(rows),
            self.property_ids[used_properties],
            [self.property_names[place] for place in used_properties],
            self.column_ids[used_columns],
            [self.column_names[place] for place in used_columns],
        )


def merged(tables: Sequence[Changes], since: int = 0) -> Changes:
    """Each row once, without those that a later one had replaced by the version `since`."""
    joined = _joined(tables)
    order = np.lexsort((joined.versions, joined.ids))
    ids, versions = joined.ids[order], joined.versions[order]
    replaced = np.zeros(len(order), np.bool_)
    replaced[:-1] = (ids[1:] == ids[:-1]) & ((versions[1:] == versions[:-1]) | (versions[1:] <= since))
    return joined.take(order[~replaced])


def _joined(tables: Sequence[Changes]) -> Changes:
    """One after the other, so not yet sorted."""
    if len(tables) == 1:
        return tables[0]
    properties = Runs.joined([table.properties for table in tables])
    values = Runs.joined([table.values for table in tables])
    property_places: dict[tuple[int, str], int] = {}
    column_places: dict[tuple[int, str], int] = {}
    edges = np.cumsum([0, *map(len, tables)])
    for table, first, stop in zip(tables, edges, edges[1:], strict=False):
        listed = properties.items[properties.starts[first] : properties.starts[stop]]
        listed[:] = _places(property_places, table.property_ids, table.property_names)[listed]
        columns = values.items["column"][values.starts[first] : values.starts[stop]]
        columns[:] = _places(column_places, table.column_ids, table.column_names)[columns]
    return Changes(
        np.concatenate([table.ids for table in tables]),
        np.concatenate([table.versions for table in tables]),
        np.concatenate([table.described for table in tables]),
        properties,
        values,
        Runs.joined([table.texts for table in tables]),
        np.array([hashed for hashed, _ in property_places], np.int64),
        [name for _, name in property_places],
        np.array([hashed for hashed, _ in column_places], np.int64),
        [name for _, name in column_places],
    )


def _places(places: dict[tuple[int, str], int], ids: Ints, names: list[str]) -> Ints:
    """Add these to `places`, and tell where they are."""
    keys = zip(ids.tolist(), names, strict=True)
    return np.array([places.setdefault(key, len(places)) for key in keys], np.int32)


def _renumber(places: Ints, count: int) -> Ints:
    """Close the gaps among the numbers below `count`, in place. Returns the old number of each new one."""
    used = np.zeros(count, np.bool_)
    used[places] = True
    if not used.all():
        places[:] = (used.cumsum(dtype=np.int32) - 1)[places]
    return np.flatnonzero(used)


@inner
def row_at(ids: Ints, versions: Ints, hotel: int, version: int) -> int:
    low, high = 0, len(ids)
    while low < high:
        middle = (low + high) // 2
        if ids[middle] < hotel or (ids[middle] == hotel and versions[middle] <= version):
            low = middle + 1
        else:
            high = middle
    return low - 1 if low and ids[low - 1] == hotel else NO_ROW


@compiled
def _rows_at(rows: Ints, ids: Ints, versions: Ints, hotels: Ints, wanted: Ints) -> None:
    for i in range(len(rows)):
        rows[i] = row_at(ids, versions, hotels[i], wanted[i])
