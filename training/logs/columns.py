"""A site's own columns, as `ranker.values` reads them."""

import contextlib
import functools
import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranker.arrays import Bools, Doubles
from ranker.requests.limits import MAX_TEXT_LENGTH
from ranker.values import FALSE, MAX_NUMBER, read_value, read_written
from training.logs.cells import Cells, plain_numbers, read_text
from training.logs.rows import Rows


def read_column(rows: Rows, column: str, among: Bools | bool = True) -> Doubles:
    """A value for each row. Only those `among` need be readable."""
    if pa.types.is_string(rows[column].type):
        return read_cells(read_text(rows, column), among)
    numbers: Doubles = rows[column].to_numpy(zero_copy_only=False).astype(np.float64)  # as Parquet has them
    if not (np.abs(numbers) > MAX_NUMBER).any():
        return numbers
    encoded = rows[column].dictionary_encode(null_encoding="encode")
    return read_cells(Cells(rows, column, encoded.dictionary, encoded.indices.to_numpy()), among)


def is_positive(values: Doubles) -> Bools:
    """Which values say yes: true, a count above zero, or the time at which something happened."""
    return np.greater(values, 0) & np.not_equal(values, FALSE)


def _read_text(text: str, *, any_length: bool, points_group: bool) -> float:
    if len(text) > MAX_TEXT_LENGTH and not any_length:
        raise ValueError(f"a request could not send it, as it has over {MAX_TEXT_LENGTH} characters")
    return read_written(text, points_group)


def _settle_marks(cells: Cells) -> Cells:
    """`38,712` alone is ambiguous, but not beside `59,9`, which shows this column's decimal mark."""

    def doubtful(marks: str) -> str:
        return rf"^(-?[1-9]\d{{0,2}})[{marks}](\d{{3}})$"

    def surely_decimal(mark: str) -> str:
        return rf"^-?(0[{mark}]\d+|\d+[{mark}](\d{{1,2}}|\d{{4,}}))$"

    def occurs(pattern: str) -> bool:
        return bool(pc.match_substring_regex(cells.values, pattern).true_count)

    if not occurs(doubtful(".," if cells.points_group else ",")):
        return cells
    proven = [mark for mark in ".," if occurs(surely_decimal(mark))]
    if len(proven) != 1:
        return cells
    decimal, thousands = (".", ",") if proven == ["."] else (",", ".")
    whole = pc.replace_substring_regex(cells.values, doubtful(thousands), r"\1\2")
    # A fourth decimal, a zero, ends the doubt.
    return replace(cells, values=pc.replace_substring_regex(whole, doubtful(decimal), r"\1.\2" + "0"))


def read_cells(cells: Cells, among: Bools | bool = True) -> Doubles:
    """A value for each cell. The distinct ones are read once, and plain numbers by Arrow."""
    if pa.types.is_string(cells.values.type):
        read = functools.partial(
            _read_text, any_length=cells.rows.source.layout.lenient, points_group=cells.points_group
        )
        cells = _settle_marks(cells) if cells.rows.source.delimiter else cells
        values = plain_numbers(cells)
    else:
        read, values = functools.partial(read_value), np.full(len(cells.values), math.nan)
    others = np.flatnonzero(np.isnan(values) & np.asarray(cells.values.is_valid()))
    written = dict(zip(others.tolist(), cells.values.take(others).to_pylist(), strict=True))
    values[others] = math.inf
    for code, value in written.items():
        with contextlib.suppress(ValueError):
            values[code] = read(value)
    per_cell = cells.spread(values)
    for cell in np.flatnonzero(np.isinf(per_cell) & among)[:1]:
        try:
            read(value := written[cells.codes[cell]])
        except ValueError as error:
            source, line = cells.rows.source, int(cells.rows.lines[cells.row_of(cell)])
            name = source.name_of(cells.column)
            source.unreadable(line, cells.column, f"{str(value)[:80]!r} in {name} is unreadable: {error}.")
    return np.where(np.isinf(per_cell), math.nan, per_cell)
