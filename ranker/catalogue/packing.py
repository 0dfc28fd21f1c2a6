"""A table of changes as bytes that can be used where they lie: in a mapped file, or in a bundle's array.

First comes a header in JSON with the format, the names and the arrays' lengths, and then each array.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from ranker.arrays import Array
from ranker.catalogue.changes import VALUE, Changes
from ranker.catalogue.runs import Runs
from ranker.errors import AhaError

FORMAT = 1
ALIGNMENT = 8
SIZE_BYTES = 8  # of the header's length, which stands before it
DTYPES: tuple[Any, ...] = ("<i8", "<i8", "?", "<i8", "<i4", "<i8", VALUE, "<i8", "u1", "<i8", "<i8")


class NewerFormatError(AhaError):
    def __init__(self) -> None:
        super().__init__("The catalogue was written by a newer version of aha. Upgrade aha.")


def packed(changes: Changes, note: Any = None) -> Iterator[Array]:
    """Pieces to lay end to end. `note` is any JSON that is to be kept with them."""
    arrays = [
        *(changes.ids, changes.versions, changes.described),
        *(*changes.properties, *changes.values, *changes.texts),
        *(changes.property_ids, changes.column_ids),
    ]
    header = orjson.dumps(
        {
            "format": FORMAT,
            "lengths": list(map(len, arrays)),
            "properties": changes.property_names,
            "columns": changes.column_names,
            "note": note,
        }
    )
    typed = (np.ascontiguousarray(array, dtype) for array, dtype in zip(arrays, DTYPES, strict=True))
    for piece in (np.frombuffer(len(header).to_bytes(SIZE_BYTES, "little") + header, np.uint8), *typed):
        yield piece.view(np.uint8)
        yield np.zeros(-piece.nbytes % ALIGNMENT, np.uint8)


def unpacked(buffer: Array) -> tuple[Changes, Any]:
    """With its note. Nothing is copied. Raises ValueError if the bytes are cut short."""
    at = SIZE_BYTES + int.from_bytes(buffer[:SIZE_BYTES].tobytes(), "little")
    header = orjson.loads(buffer[SIZE_BYTES:at].tobytes())
    if header["format"] > FORMAT:
        raise NewerFormatError
    arrays = []
    for length, dtype in zip(header["lengths"], DTYPES, strict=True):
        at += -at % ALIGNMENT
        arrays.append(np.frombuffer(buffer.data, dtype, length, at))
        at += arrays[-1].nbytes
    ids, versions, described, *runs, property_ids, column_ids = arrays
    properties, values, texts = map(Runs, runs[::2], runs[1::2])
    names = property_ids, header["properties"], column_ids, header["columns"]
    return Changes(ids, versions, described, properties, values, texts, *names), header["note"]
