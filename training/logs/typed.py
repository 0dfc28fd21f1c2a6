"""Parquet and JSON, whose values have types. They become the text that a CSV file would hold."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ranker.arrays import Ints, offsets
from ranker.errors import AhaError
from training.logs.layouts import SEPARATORS
from training.logs.rows import Arrow, Fault, Rows, Source

BLOCK_ROWS = 50_000
NOT_JSON = Fault("not a JSON object", "Write one JSON object on each line.")


def read_parquet(source: Source) -> Iterator[Rows]:
    source.unit = "row"
    with pa.parquet.ParquetFile(source.path) as file:
        header = file.schema_arrow.names
        places = source.layout.locate(header, str(source.path))
        source.header += header
        done = 0
        for batch in file.iter_batches(BLOCK_ROWS, columns=[header[i] for i in places.values()]):
            columns = {name: _column_text(source, name, batch[header[i]]) for name, i in places.items()}
            yield Rows(source, columns, np.arange(len(batch)) + done + 1)
            done += len(batch)


def read_json(source: Source, file: TextIO) -> Iterator[Rows]:
    layout, objects = source.layout, _objects(source, file)
    found = set(layout.sparse)
    while block := list(itertools.islice(objects, BLOCK_ROWS)):
        lines, rows = np.array([line for line, _ in block]), [row for _, row in block]
        keys = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
        columns: dict[str, list[Any]] = {}
        for i, name in layout.recognise(keys).items():  # rows may spell a key differently
            key, others = keys[i], columns.get(name) or [None] * len(rows)
            columns[name] = [row.get(key, other) for row, other in zip(rows, others, strict=True)]
        found |= columns.keys()
        source.header[:] = dict.fromkeys([*source.header, *keys])
        layout.require(found, keys, source.where(lines[0]))
        yield Rows(source, {name: _json_text(source, name, v, lines) for name, v in columns.items()}, lines)
    layout.refuse_near_misses(source.header, str(source.path))  # only now is a key known to be absent


def _objects(source: Source, file: TextIO) -> Iterator[tuple[int, dict[str, Any]]]:
    checked = 0
    for line, text in enumerate(file, 1):
        if text.isspace():
            continue
        if not checked and text.lstrip().startswith("["):
            source.fail(line, "this is a JSON array. Write one object on each line, as `jq -c '.[]'` does.")
        checked += 1
        try:
            value = orjson.loads(text)
        except orjson.JSONDecodeError:
            value = _loads_leniently(text)
        if isinstance(value, dict):
            yield line, value
        else:
            source.note(NOT_JSON, line, text.strip())
    source.checked[NOT_JSON] = checked


def _loads_leniently(text: str) -> Any:
    """Python writes an unknown price as NaN, which only its own parser reads."""
    try:
        return json.loads(text) if "NaN" in text or "Infinity" in text else None
    except (ValueError, RecursionError):
        return None


def _json_text(source: Source, name: str, values: list[Any], lines: Ints) -> Arrow:
    if name not in SEPARATORS or not any(type(value) is list for value in values):
        return _scalar_text(source, name, values, lines)
    lists = [
        v if type(v) is list else [] if v in (None, "") else str(v).split(SEPARATORS[name]) for v in values
    ]
    lengths = np.array(list(map(len, lists)))
    items = _scalar_text(source, name, list(itertools.chain.from_iterable(lists)), lines.repeat(lengths))
    return pa.LargeListArray.from_arrays(offsets(lengths), items)


def _scalar_text(source: Source, name: str, values: list[Any], lines: Ints) -> Arrow:
    kinds = set(map(type, values))
    if kinds & {list, dict, bool, float}:
        for line, value in zip(lines, values, strict=True):
            if isinstance(value, list | dict | bool):
                source.fail(line, f"{name} holds {str(value)[:80]}. Write a string or a number there.")
            if type(value) is float and abs(value) >= 2**53 and name != "prices":
                source.fail(line, f"{name} has lost digits as the float {value}. Write it as a string.")
    if kinds - {str, type(None)}:
        values = [None if value is None else str(value) for value in values]
    return pa.array(values, pa.string())


def _column_text(source: Source, name: str, array: Arrow) -> Arrow:
    if name in SEPARATORS and hasattr(array, "value_lengths"):
        lengths = array.value_lengths().fill_null(0).to_numpy()
        return pa.LargeListArray.from_arrays(offsets(lengths), _array_text(source, name, array.flatten()))
    return _array_text(source, name, array)


def _array_text(source: Source, name: str, array: Arrow) -> Arrow:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_decimal(array.type):  # as warehouses export numbers: 7.000000000
        return pc.replace_substring_regex(array.cast(pa.string()), r"\.0+$", "")
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp(array.type.unit))  # UTC, whatever zone it is shown in
    if pa.types.is_floating(array.type) and name != "prices":
        exact = 2.0 ** (np.finfo(array.type.to_pandas_dtype()).nmant + 1)
        if pc.any(pc.greater_equal(pc.abs(array), exact)).as_py():
            raise AhaError(
                f"{source.path}: {name} has lost digits as {array.type}. Export it as text or int64."
            )
        whole = pc.equal(pc.floor(array), array)
        return pc.if_else(
            whole, array.cast(pa.int64(), safe=False).cast(pa.string()), array.cast(pa.string())
        )
    try:
        return array.cast(pa.string())
    except pa.ArrowException:
        raise AhaError(f"{source.path}: {name} holds {array.type}. Export it as text or numbers.") from None
