"""CSV with commas, semicolons, tabs or bars. Arrow parses regular blocks, and the `csv` module the others."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ranker.arrays import Ints
from training.logs.layouts import is_unnamed
from training.logs.rows import Arrow, Fault, Rows, Source
from training.logs.streams import MAX_LINE, read_lines, refuse_line

BLOCK_CHARACTERS = 16 << 20
BLOCK_LINES = 250_000
MAX_COLUMNS = 10_000
MAX_TITLE_LINES = 50
MAX_CELL_LINES = 2_000  # Snowflake gives each value of an array its own line
DELIMITERS = ",;\t|"

LOST_QUOTES = (
    'A value that holds the separator needs quotes around it, as in "Sydney, Australia", '
    "and a list needs | between its values."
)
TOO_FEW_FIELDS = Fault(
    "too few fields", "Give each row every field of the header, with quotes only around single values."
)


def read_delimited(source: Source, file: TextIO) -> Iterator[Rows]:
    line, header, padded, ahead = _find_header(source, file)
    if not header:
        if source.layout.strict:
            source.fail(1, "the file is empty. Write it again.")
        return
    places = source.locate(header, source.where(line))
    first = next((places[name] for name in source.layout.required if name in places), 0)
    while block := _read_block(source, file, line + 1, ahead):
        count, ahead = block.count("\n"), ""
        if '"[\\"' in block:  # Spark escapes quotes with a backslash, and an array of names has them
            block = re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), block)
        regular = not padded and count * len(header) <= len(block)  # Arrow would widen every empty line
        table = _parse_regular(block, source.delimiter, len(header)) if regular else None
        if table is not None and len(table) == count:
            lines = np.arange(count) + line + 1
        else:
            table, lines = _parse_irregular(source, block, len(header), line + 1)
        source.tally.checked[TOO_FEW_FIELDS] += count
        line += count
        _check_unnamed(source, header, table, lines)
        # Files that were joined end to end repeat their header.
        data = pc.not_equal(pc.utf8_trim(table[first], "\ufeff "), header[first].strip())
        if not pc.all(data, min_count=0).as_py():
            table, lines = table.filter(data), lines[np.asarray(data)]
        yield Rows(source, {name: table[i].combine_chunks() for name, i in places.items()}, lines)


def _find_header(source: Source, file: TextIO) -> tuple[int, list[str], bool, str]:
    """Pass any title. Give the header's line and names, and whether spaces follow the delimiters.

    With them comes the text that was read beyond it, in search of a better one.
    """
    best: tuple[int, list[str], bool] = 0, [], False
    most, filled, ahead = (False, -1), 0, io.StringIO()
    for line, text in read_lines(source, file):
        ahead.write(text if filled else "")
        if text.strip():
            filled += 1
            for delimiter in DELIMITERS:
                header = _unwrap(next(_records([text], delimiter)), delimiter)
                if len(header) > MAX_COLUMNS:
                    source.fail(
                        line, f"there are over {MAX_COLUMNS:,} columns. Export those that are needed."
                    )
                names = source.with_partitions(header)
                if (fit := source.layout.shape_of(names).fit(names)) > most:
                    best, most, ahead = (line, header, f"{delimiter} " in text), fit, io.StringIO()
                    source.delimiter = delimiter
        if most[0] or filled > MAX_TITLE_LINES or ahead.tell() > MAX_LINE:
            break
    return *best, ahead.getvalue()


def _read_block(source: Source, file: TextIO, first_line: int, ahead: str) -> str:
    """Whole lines, ending outside quotes. It begins with those that were read `ahead`."""
    parts, size, lines, quotes = [ahead], len(ahead), ahead.count("\n"), ahead.count('"')

    def extend(characters: int) -> bool:
        nonlocal size, lines, quotes
        part = file.read(characters) + file.readline(MAX_LINE + 1)
        # Only the last line can be too long, as the others fit in `characters`.
        if len(part) - part.rfind("\n", 0, -1) - 1 > MAX_LINE:
            refuse_line(source, first_line + lines + part.count("\n", 0, -1))
        parts.append(part)
        size, lines, quotes = size + len(part), lines + part.count("\n"), quotes + part.count('"')
        return bool(part)

    while size < BLOCK_CHARACTERS and lines < BLOCK_LINES and extend(min(BLOCK_CHARACTERS, BLOCK_LINES)):
        pass
    most_lines, most_size = lines + MAX_CELL_LINES, size + MAX_LINE
    while quotes % 2 and lines < most_lines and size < most_size and extend(0):
        pass
    block = "".join(parts)
    return block + "\n" if block and not block.endswith("\n") else block


def _parse_regular(block: str, delimiter: str, width: int) -> Arrow:
    """None unless every row has the header's width."""
    names, data = list(map(str, range(width))), block.encode()
    with contextlib.suppress(pa.ArrowInvalid):
        return pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    return None


def _parse_irregular(source: Source, block: str, width: int, first_line: int) -> tuple[Arrow, Ints]:
    delimiter, rows, lines = source.delimiter, [], []
    line = first_line
    for record in _records(io.StringIO(block), delimiter):
        fields = _unwrap(record, delimiter) if len(record) < width else record
        breaks = "".join(record).count("\n")
        if breaks and any(_runs_on(cell, delimiter, width) for cell in fields):
            source.fail(line, "a quote opens here and runs on through other rows. Close it or remove it.")
        if len(fields) == width:
            rows.append(fields)
            lines.append(line)
        elif not "".join(fields).strip():
            pass
        elif len(fields) > width:
            source.fail(line, f"{len(fields)} fields, but the header has {width}. {LOST_QUOTES}")
        else:
            source.note(TOO_FEW_FIELDS, line, delimiter.join(fields))
        line += 1 + breaks
    columns = {str(i): pa.array([row[i] for row in rows], pa.string()) for i in range(width)}
    return pa.table(columns), np.array(lines, np.int64)


def _runs_on(cell: str, delimiter: str, width: int) -> bool:
    """Whether a cell holds other rows. An array that has a line for each value does not."""
    is_array = cell.startswith("[\n") and cell.endswith("\n]")
    return "\n" in cell and cell.count(delimiter) >= width - 1 and not is_array


def _records(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _unwrap(record: list[str], delimiter: str) -> list[str]:
    """A spreadsheet that took a whole row for one cell saves it in one pair of quotes."""
    if len(record) == 1 and delimiter in record[0] and "\n" not in record[0]:
        return next(_records(record, delimiter))
    return record


def _check_unnamed(source: Source, header: list[str], table: Arrow, lines: Ints) -> None:
    """A spreadsheet pads the header to the widest row, which would hide that columns have shifted."""
    last_first = reversed(range(len(header)))
    for i in itertools.takewhile(lambda i: is_unnamed(header[i]), last_first):
        filled = np.flatnonzero(pc.not_equal(pc.utf8_trim_whitespace(table[i]), ""))
        if len(filled):
            source.fail(lines[filled[0]], f"a value lies beyond the header's last name. {LOST_QUOTES}")
