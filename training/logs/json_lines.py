"""JSON Lines, whose values have types. They become the text that a CSV file would hold."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
import orjson
import pyarrow as pa

from ranker.arrays import Ints, offsets
from training.logs.layouts import MEASURES, NUMBERS, TRUTHS, is_learnt, require_within_limits
from training.logs.rows import Arrow, Fault, Rows, Source
from training.logs.streams import read_lines

BLOCK_ROWS = 50_000
BLOCK_CHARACTERS = 8 << 20
NOT_JSON = Fault("not a JSON object", "Write one JSON object on each line.")

_DECODER, _ENCODER = json.JSONDecoder(), json.JSONEncoder(ensure_ascii=False)


def read_json(source: Source, file: TextIO) -> Iterator[Rows]:
    wanted = source.layout
    for block in _blocks(source, file):
        lines, rows = np.array([line for line, _ in block]), [row for _, row in block]
        keys = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
        source.header[:] = dict.fromkeys([*source.header, *source.with_partitions(keys)])
        source.layout = wanted.shape_of(source.header)
        found = source.layout.recognise(source.header)
        source.layout.require({*source.layout.sparse, *found.values()}, keys, source.where(lines[0]))
        require_within_limits(set(found.values()), source.where(lines[0]))
        columns: dict[str, list[Any]] = {}
        for i, name in found.items():  # rows may spell a key differently
            if (key := source.header[i]) in keys or key not in source.partitions:
                others = columns.get(name) or [None] * len(rows)
                columns[name] = [row.get(key, other) for row, other in zip(rows, others, strict=True)]
        yield Rows(source, {name: _json_text(source, name, v, lines) for name, v in columns.items()}, lines)
    source.layout.refuse_near_misses(source.header, str(source.path))  # only now is a key known to be absent


def _blocks(source: Source, file: TextIO) -> Iterator[list[tuple[int, dict[str, Any]]]]:
    """The objects, each with its line."""
    block, size, checked = [], 0, 0
    for line, text in read_lines(source, file):
        if text.isspace():
            continue
        try:
            values = [orjson.loads(text)]
        except orjson.JSONDecodeError:
            values = _loads_leniently(text.strip())
        checked, size = checked + len(values), size + len(text)
        for value in values:
            if isinstance(value, dict):
                block.append((line, value))
            else:
                source.note(NOT_JSON, line, text[:80].strip())
        if block and (len(block) >= BLOCK_ROWS or size >= BLOCK_CHARACTERS):
            yield block
            block, size = [], 0
    source.tally.checked[NOT_JSON] = checked
    if block:
        yield block


def _loads_leniently(text: str) -> list[Any]:
    """A line's values, with None for a rest that is no JSON.

    Python writes an unknown price as NaN, and Kinesis Firehose puts nothing between its objects.
    """
    values, at = list[Any](), 0
    while at < len(text):
        try:
            value, at = _DECODER.raw_decode(text, at)
            _ENCODER.encode(value).encode()  # half of a surrogate pair is no text
        except (ValueError, RecursionError):
            return [*values, None]
        if not isinstance(value, dict):
            return [*values, None]
        values.append(value)
        while text[at : at + 1] in (" ", ","):
            at += 1
    return values


def _json_text(source: Source, name: str, values: list[Any], lines: Ints) -> Arrow:
    separator = source.layout.separator(name)
    if not separator or not any(type(value) is list for value in values):
        return _scalar_text(source, name, values, lines)
    source.separators.proven.add(name)
    lists = list(values)
    for i, value in enumerate(values):
        if value is None:
            lists[i] = []
        elif type(value) is not list:
            text = _scalar_text(source, name, [value], lines[i : i + 1])[0].as_py()
            lists[i] = text.split() if separator == " " else source.split(lines[i], name, text)
    lengths = np.array(list(map(len, lists)))
    items = _scalar_text(source, name, list(itertools.chain.from_iterable(lists)), lines.repeat(lengths))
    return pa.LargeListArray.from_arrays(offsets(lengths), items)


def _scalar_text(source: Source, name: str, values: list[Any], lines: Ints) -> Arrow:
    kinds = set(map(type, values))
    if is_learnt(name) or name in TRUTHS:
        nested = (i for i, value in enumerate(values) if isinstance(value, list | dict))
        for i in itertools.islice(nested, bool(kinds & {list, dict})):
            cause = f"{source.name_of(name)} holds {str(values[i])[:80]}. Write one value there."
            source.unreadable(lines[i], name, cause)
        return pa.array([None if value is None else _as_text(value) for value in values], pa.string())
    if kinds & {list, dict, bool, float} and name != "value":  # which may be anything, but on a booking
        for line, value in zip(lines, values, strict=True):
            if isinstance(value, list | dict | bool):
                source.fail(line, f"{name} holds {str(value)[:80]}. Write a string or a number there.")
            if type(value) is float and abs(value) >= 2**53 and name not in MEASURES:
                source.fail(line, f"{name} has lost digits as the float {value}. Write it as a string.")
            if type(value) is float and value % 1 > 0 and name not in NUMBERS:
                source.fail(line, f"{name} holds the fraction {value}. Write a string or a whole number.")
    if kinds - {str, type(None)}:
        values = [None if value is None else _as_text(value) for value in values]
    return pa.array(values, pa.string())


def _as_text(value: str | float) -> str:
    """A data frame writes 7 as 7.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
