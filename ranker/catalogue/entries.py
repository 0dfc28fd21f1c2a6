"""Changes one by one, as a store holds them, and as a table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import orjson

from ranker.arrays import offsets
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


def table_of(entries: Sequence[Entry]) -> Changes:
    property_places: dict[str, int] = defaultdict(count().__next__)
    column_places: dict[str, int] = defaultdict(count().__next__)
    properties: list[int] = []
    values: list[tuple[int, float]] = []
    texts, edges = [], [(0, 0)]
    for entry in entries:
        row = orjson.loads(entry.text) if entry.text else {}
        properties += map(property_places.__getitem__, row.pop(PROPERTIES, ()))
        values += [(column_places[name], read_value(value)) for name, value in row.items()]
        texts.append(orjson.dumps(row))
        edges.append((len(properties), len(values)))
    property_starts, value_starts = np.array(edges, np.int64).T.copy()
    unsorted = Changes(
        np.array([entry.hotel for entry in entries], np.int64),
        np.array([entry.version for entry in entries], np.int64),
        np.array([entry.text != DELETED for entry in entries], np.bool_),
        Runs(property_starts, np.array(properties, np.int32)),
        Runs(value_starts, np.array(values, VALUE)),
        Runs(offsets(np.array(list(map(len, texts)))), np.frombuffer(bytearray().join(texts), np.uint8)),
        np.array(list(map(hash_name, property_places)), np.int64),
        list(property_places),
        np.array([column_id("hotel", name) for name in column_places], np.int64),
        list(map(plain_name, column_places)),
    )
    return merged([unsorted], FOREVER)


def entries_of(changes: Changes, rows: Iterable[int]) -> list[Entry]:
    """Just as `table_of` was given them."""
    return [Entry(int(changes.ids[row]), int(changes.versions[row]), _text(changes, row)) for row in rows]


def _text(changes: Changes, row: int) -> bytes:
    if not changes.described[row]:
        return DELETED
    names = [changes.property_names[place] for place in changes.properties.at(row).tolist()]
    return orjson.dumps({PROPERTIES: names, **orjson.loads(changes.texts.at(row).data)})
