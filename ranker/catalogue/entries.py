"""Changes one by one, as a store holds them, and as a table."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
import orjson

from ranker.catalogue.changes import FOREVER, VALUE, Changes, merged
from ranker.catalogue.runs import Runs
from ranker.ids import hash_name, plain_name
from ranker.schema import column_id
from ranker.values import read_value

PROPERTIES = "properties"
DELETED = b""
NEW = 0  # the version of a change that no store has taken yet


class Entry(NamedTuple):
    hotel: int  # see `hash_hotel`
    version: int
    text: bytes  # a JSON object: the PROPERTIES as an array, and then the columns; or DELETED


class TableBuilder:
    """Takes entries one at a time, so that a service can answer requests in between."""

    def __init__(self) -> None:
        self._property_places: dict[str, int] = defaultdict(count().__next__)
        self._column_places: dict[str, int] = defaultdict(count().__next__)
        self._hotels, self._versions, self._described = array("q"), array("q"), array("b")
        self._properties, self._columns = array("i"), array("i")
        self._values, self._texts = array("d"), bytearray()
        self._starts = array("q", (0, 0, 0))  # of each row's properties, values and text

    def add(self, entry: Entry) -> None:
        self._hotels.append(entry.hotel)
        self._versions.append(entry.version)
        self._described.append(entry.text != DELETED)
        row = orjson.loads(entry.text) if entry.text != DELETED else {}
        self._properties.fromlist(list(map(self._property_places.__getitem__, row.pop(PROPERTIES, ()))))
        self._columns.extend(map(self._column_places.__getitem__, row))
        self._values.extend(map(read_value, row.values()))
        self._texts += orjson.dumps(row)
        self._starts.extend((len(self._properties), len(self._values), len(self._texts)))

    def table(self) -> Changes:
        property_starts, value_starts, text_starts = np.array(self._starts, np.int64).reshape(-1, 3).T.copy()
        values = np.empty(len(self._values), VALUE)
        values["column"], values["value"] = self._columns, self._values
        unsorted = Changes(
            np.array(self._hotels, np.int64),
            np.array(self._versions, np.int64),
            np.array(self._described, np.bool_),
            Runs(property_starts, np.array(self._properties, np.int32)),
            Runs(value_starts, values),
            Runs(text_starts, np.array(self._texts, np.uint8)),
            np.array(list(map(hash_name, self._property_places)), np.int64),
            list(self._property_places),
            np.array([column_id("hotel", name) for name in self._column_places], np.int64),
            list(map(plain_name, self._column_places)),
        )
        return merged([unsorted], FOREVER)


def table_of(entries: Iterable[Entry]) -> Changes:
    builder = TableBuilder()
    for entry in entries:
        builder.add(entry)
    return builder.table()


def entries_of(changes: Changes, rows: Iterable[int]) -> Iterator[Entry]:
    """Just as `table_of` was given them."""
    return (Entry(int(changes.ids[row]), int(changes.versions[row]), _text(changes, row)) for row in rows)


def _text(changes: Changes, row: int) -> bytes:
    if not changes.described[row]:
        return DELETED
    names = [changes.property_names[place] for place in changes.properties.at(row).tolist()]
    return orjson.dumps({PROPERTIES: names, **orjson.loads(changes.texts.at(row).data)})
