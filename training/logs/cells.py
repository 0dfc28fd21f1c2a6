"""Text as ids, names, lists and numbers. Each distinct value of a block is read once."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from ranker.arrays import Array, Bools, Floats, Ints, offsets
from ranker.events import NO_STEP
from ranker.ids import ABSENT, WHOLE_FLOAT
from ranker.timestamps import to_milliseconds
from training.logs.layouts import SEPARATORS
from training.logs.rows import Arrow, Fault, Rows

NO_TIMESTAMP = -1
UNREADABLE = -2

# Numbers that are not Unix time: one that a spreadsheet rounded, its count of days, and 20181101013740.
NOT_UNIX_TIME = r"^(\d([.,]\d{1,5})?[eE]\+\d+|4\d{4}\.\d{4,}|20\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?)$"

BAD_TIMESTAMP = Fault(
    "unreadable timestamp", "Write Unix seconds or milliseconds with all their digits, or ISO 8601."
)
BAD_STEP = Fault("unreadable step", "Write a whole number, from 0 up.")


@dataclass(frozen=True)
class Cells:
    """Cell i of a column holds `values[codes[i]]`, which is null where absent."""

    rows: Rows
    column: str
    values: Arrow
    codes: Array
    starts: Ints | None = None  # in a column of lists, row r has the cells from starts[r] to starts[r + 1]

    @property
    def given(self) -> Bools:
        return self.spread(self.values.is_valid())

    @property
    def lengths(self) -> Ints:
        return np.ones(len(self.codes), np.int64) if self.starts is None else np.diff(self.starts)

    def spread(self, per_value: Any) -> Array:
        return np.asarray(per_value).take(self.codes)

    def map(self, function: Callable[[Any], Any], dtype: DTypeLike = np.int64) -> Array:
        values = self.values.to_numpy(zero_copy_only=False)
        return self.spread(np.fromiter(map(function, values), dtype, len(values)))

    def take(self, which: Bools) -> "Cells":
        """Some of the cells, without the values that only the others hold."""
        codes = pa.array(self.codes[which]).dictionary_encode()
        return Cells(self.rows, self.column, self.values.take(codes.dictionary), codes.indices.to_numpy())

    def text(self) -> Arrow:
        return self.by_row(self.values.take(self.codes))

    def by_row(self, per_cell: Arrow) -> Arrow:
        return per_cell if self.starts is None else pa.ListArray.from_arrays(self.starts, per_cell)

    def row_of(self, cells: Ints) -> Ints:
        return cells if self.starts is None else np.searchsorted(self.starts, cells, "right") - 1

    def count(self, per_cell: Bools) -> Ints:
        """How many cells of each row's list are true."""
        return np.diff(np.flatnonzero(per_cell).searchsorted(offsets(self.lengths)))

    def match(self, pattern: str) -> Bools:
        return self.spread(pc.match_substring_regex(self.values, pattern).fill_null(False))

    def forbid(self, faulty: Bools, cause: str) -> None:
        """Stop at a value that cannot be read without guessing."""
        if len(cells := np.flatnonzero(faulty)):
            line, value = self.rows.lines[self.row_of(cells)[0]], self.values[self.codes[cells[0]]].as_py()
            self.rows.source.fail(line, f"{value[:80]!r} in {self.column} {cause}")


def read_text(rows: Rows, column: str) -> Cells:
    """A column's cells, or those of its lists, without the spaces around them."""
    array, starts = rows[column], None
    if column in SEPARATORS:
        if pa.types.is_string(array.type):
            array = _split(rows, column)
        array, starts = array.flatten(), offsets(array.value_lengths().fill_null(0).to_numpy())
    encoded = array.dictionary_encode(null_encoding="encode")
    return Cells(rows, column, _trim(encoded.dictionary, column), encoded.indices.to_numpy(), starts)


def _trim(text: Arrow, column: str) -> Arrow:
    text = pc.utf8_trim_whitespace(text)
    absent = [word for word in ABSENT if (column, word) != ("platform", "NA")]  # Namibia
    return pc.if_else(pc.is_in(text, pa.array(absent)), None, text)


def _split(rows: Rows, column: str) -> Arrow:
    text = _trim(rows[column], column)
    if SEPARATORS[column] == " ":
        return pc.utf8_split_whitespace(text)
    whole = Cells(rows, column, text, np.arange(len(rows)))
    bracketed = whole.match(r"""^\[(["'\d\s][^|]*)?\]$""")
    whole.forbid(bracketed, "is an array written as text. Separate its values with |.")
    return pc.split_pattern(text, SEPARATORS[column])


def read_ids(rows: Rows, column: str, *, hotels: Bools | bool = False) -> Cells:
    """Ids as `plain_id` spells them, a column at a time.

    `hotels` says which cells name a hotel, and so must be spelled as they are in the lists.
    """
    cells = read_text(rows, column)
    if not pc.ascii_is_alnum(cells.values).false_count:  # as most are, and much quicker than what follows
        return cells
    if rows.source.delimiter:  # only CSV passes through spreadsheets
        formatted = cells.match(r"^\d([.,]\d+)?[eE]\+\d+$") & (hotels if column == "reference" else True)
        if np.any(hotels):
            formatted |= cells.match(r"^[1-9]\d{0,2}([,.\x{a0}\x{202f}]\d{3})+(\.0+)?$") & hotels
        or_list = ", with | between the values of a list" if column in SEPARATORS else ""
        cells.forbid(
            formatted, f"is an id that was formatted as a number. Export the column as text{or_list}."
        )
    return replace(cells, values=pc.replace_substring_regex(cells.values, WHOLE_FLOAT.pattern, r"\1"))


def read_timestamps(cells: Cells) -> Ints:
    """Unix milliseconds or NO_TIMESTAMP. Rows with an unreadable one are dropped."""
    timestamps = cells.map(_timestamp)
    cells.rows.check((timestamps == UNREADABLE) | cells.match(NOT_UNIX_TIME), BAD_TIMESTAMP, cells.column)
    return timestamps


def _timestamp(text: str | None) -> int:
    try:
        return NO_TIMESTAMP if text is None else to_milliseconds(text)
    except ValueError:
        return UNREADABLE


def read_steps(rows: Rows) -> Ints:
    """Steps or NO_STEP. Rows with an unreadable one are dropped."""
    steps = read_text(rows, "step").map(_step)
    rows.check(steps == UNREADABLE, BAD_STEP, "step")
    return steps


def _step(text: str | None) -> int:
    if text is None:
        return NO_STEP
    whole = re.fullmatch(r"(\d{1,10})([.,]0{1,2})?", text)
    return int(whole[1]) if whole and int(whole[1]) < 2**31 else UNREADABLE


def read_prices(cells: Cells) -> Floats:
    """NaN where unknown, and UNREADABLE where the text is no number."""
    mark = "[.,]" if cells.rows.source.delimiter == ";" else ","  # semicolons go with points for thousands
    cells.forbid(
        cells.match(rf"^[1-9]\d{{0,2}}{mark}\d{{3}}$"),
        "could have a thousands mark or a decimal mark. Write no thousands marks, and two decimals, "
        "with | between prices.",
    )
    with np.errstate(over="ignore"):
        return cells.map(_price, np.float64).astype(np.float32)


def _price(text: str | None) -> float:
    if text is None:
        return math.nan
    if grouped := re.fullmatch(r"[1-9]\d{0,2}([.,\s'])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", text):
        lone_point = grouped[1] == "." and not grouped[2] and not grouped[3]
        text = text if lone_point else text.replace(grouped[1], "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return UNREADABLE
