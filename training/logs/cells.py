"""Text as ids, names, lists and numbers. Each distinct value of a block is read once, by `ranker.row`."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from ranker import row
from ranker.arrays import Array, Bools, Doubles, Floats, Ints, offsets
from ranker.events import MAX_PRICE, NO_STEP
from ranker.ids import WHOLE_FLOAT
from ranker.list_text import BRACKETS, SEPARATOR
from ranker.requests.limits import MAX_FILTERS, MAX_ID_LENGTH, MAX_TEXT_LENGTH
from ranker.timestamps import FORMS, to_milliseconds
from training.logs.layouts import is_learnt
from training.logs.rows import Arrow, Fault, Rows

NO_TIMESTAMP = -1
UNREADABLE = -2
AMBIGUOUS = -3

BAD_TIMESTAMP = Fault("unreadable timestamp", f"Write it as {FORMS}.")
BAD_STEP = Fault("unreadable step", "Write a whole number, from 0 up.")
TOO_LONG = Fault(
    "over-long text",
    f"An id may have {MAX_ID_LENGTH} characters and other text {MAX_TEXT_LENGTH}, "
    f"and a row may have {MAX_FILTERS} filters.",
)
BAD_VALUE = Fault("unreadable, negative or infinite value", "Write a plain number, from 0 up.")

# In characters, as in a request.
LONGEST = {
    **dict.fromkeys(
        ("session_id", "user_id", "event_id", "search_id", "item_id", "impressions"), MAX_ID_LENGTH
    ),
    **dict.fromkeys(("reference", "platform", "city", "device", "current_filters"), MAX_TEXT_LENGTH),
}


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

    @property
    def points_group(self) -> bool:
        """Semicolons go with points for thousands."""
        return self.rows.source.delimiter == ";"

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
            self.rows.source.fail(line, f"{value[:80]!r} in {self.rows.source.name_of(self.column)} {cause}")


def read_text(rows: Rows, column: str) -> Cells:
    """A column's cells, or those of its lists, without the spaces around them."""
    array, starts = rows[column], None
    if rows.source.layout.separator(column):
        if pa.types.is_string(array.type):
            array = _split(rows, column)
        array, starts = array.flatten(), offsets(array.value_lengths().fill_null(0).to_numpy())
    encoded = array.dictionary_encode(null_encoding="encode")
    values = encoded.dictionary
    if rows.source.delimiter == "\t":
        values = pc.replace_substring(values, "\\'", "'")  # as ClickHouse writes L'Aquila
    if column in row.NAMES:
        values = pc.replace_substring(values, row.PADDING, "")
    # A hotel written as NULL is one whose id was lost, like `unknown`. It keeps its place in the list.
    # In a site's own columns, `ranker.values` knows the markers.
    markers = [""] if column == "impressions" or is_learnt(column) else row.null_markers(column)
    cells = Cells(rows, column, _trim(values, markers), encoded.indices.to_numpy(), starts)
    if column in LONGEST and column in rows.columns:
        _drop_long(cells, encoded.dictionary)
    return cells


def _drop_long(cells: Cells, written: Arrow) -> None:
    is_long = pc.greater(pc.utf8_length(written), LONGEST[cells.column]).fill_null(False)
    faulty = cells.count(cells.spread(is_long)) > 0 if is_long.true_count else np.zeros(len(cells.rows), bool)
    if cells.column == "current_filters":
        faulty |= cells.lengths > MAX_FILTERS
    first = next(column for column in LONGEST if column in cells.rows.columns)
    # Each row counts once as checked, however many of its columns are.
    cells.rows.check(faulty, TOO_LONG, cells.column, np.full(len(faulty), cells.column == first))


def _trim(text: Arrow, markers: Iterable[str]) -> Arrow:
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array(list(markers))), None, text)


def _split(rows: Rows, column: str) -> Arrow:
    text = _trim(rows[column], row.NULL_MARKERS - {"none"} if is_learnt(column) else row.NULL_MARKERS)
    if rows.source.layout.separator(column) == " ":
        return pc.utf8_split_whitespace(text)
    if not any(pc.starts_with(text, bracket).true_count for bracket in BRACKETS):
        rows.source.separators.watch(column, text, rows.lines)
        return pc.split_pattern(text, SEPARATOR)  # what `split_list` would give, far quicker
    rows.source.separators.proven.add(column)
    cells = zip(rows.lines, text.to_pylist(), strict=True)
    lists = [cell and rows.source.split(line, column, cell) for line, cell in cells]
    return pa.array(lists, pa.large_list(pa.string()))


def read_ids(rows: Rows, column: str, *, hotels: Bools | bool = False) -> Cells:
    """Ids as `row.read_id` gives them, a column at a time.

    `hotels` says which cells name a hotel, and so must be spelled as they are in the lists.
    """
    cells = read_text(rows, column)
    if pc.ascii_is_alnum(cells.values).false_count:  # or else, as is usual, none is a number in another form
        cells = _whole_numbers(cells, hotels)
    if column in row.PLACEHOLDERS:
        placeholders = pc.match_substring_regex(cells.values, row.PLACEHOLDERS[column].pattern)
        cells = replace(cells, values=pc.if_else(placeholders, None, cells.values))
    return cells


def _whole_numbers(cells: Cells, hotels: Bools | bool) -> Cells:
    column = cells.column
    if cells.rows.source.delimiter:  # only CSV passes through spreadsheets
        formatted = cells.match(r"^\d([.,]\d+)?[eE]\+\d+$") & (hotels if column == "reference" else True)
        if np.any(hotels):
            formatted |= cells.match(r"^[1-9]\d{0,2}([,.\x{a0}\x{202f}]\d{3})+(\.0+)?$") & hotels
        or_list = ", with | between the values of a list" if cells.starts is not None else ""
        cells.forbid(
            formatted, f"is an id that was formatted as a number. Export the column as text{or_list}."
        )
    return replace(cells, values=pc.replace_substring_regex(cells.values, WHOLE_FLOAT.pattern, r"\1"))


def _read_numbers(
    cells: Cells, read: Callable[[str], float | None], absent: float, dtype: DTypeLike
) -> Array:
    def number(text: str | None) -> float | None:
        try:
            return absent if text is None else read(text)
        except row.AmbiguousNumberError:
            return AMBIGUOUS
        except ValueError:
            return UNREADABLE

    return cells.map(number, dtype)


def read_timestamps(cells: Cells) -> Ints:
    """Unix milliseconds or NO_TIMESTAMP. Rows with an unreadable one are dropped."""
    timestamps = _read_numbers(cells, to_milliseconds, NO_TIMESTAMP, np.int64)
    cells.rows.check(timestamps == UNREADABLE, BAD_TIMESTAMP, cells.column)
    return timestamps


def read_steps(rows: Rows) -> Ints:
    """Steps or NO_STEP. Rows with an unreadable one are dropped."""
    steps = _read_numbers(read_text(rows, "step"), row.read_step, NO_STEP, np.int64)
    rows.check(steps == UNREADABLE, BAD_STEP, "step")
    return steps


def plain_numbers(cells: Cells) -> Doubles:
    """Each distinct value that can only be a number, read by Arrow, and NaN for the others."""
    decimals = r"(\d{1,2}|\d{4,})" if cells.points_group else r"\d+"
    plain = pc.match_substring_regex(cells.values, rf"^-?\d{{1,15}}(\.{decimals})?$")
    return np.array(pc.if_else(plain, cells.values, None).cast(pa.float64()).fill_null(math.nan))


def read_prices(cells: Cells, among: Bools | bool = True) -> Floats:
    """NaN where unknown, and UNREADABLE where the text is no price."""
    numbers = plain_numbers(cells)
    others = np.flatnonzero(~((numbers >= 0) & (numbers <= MAX_PRICE)))
    rest = replace(cells, values=cells.values.take(others), codes=np.arange(len(others)))
    read = functools.partial(row.read_price, points_group=cells.points_group)
    numbers[others] = _read_numbers(rest, read, math.nan, np.float64)
    prices = cells.spread(numbers.astype(np.float32))
    or_list = ", with | between prices" if cells.starts is not None else ""
    cells.forbid(
        (prices == AMBIGUOUS) & among,
        f"could have a thousands mark or a decimal mark. "
        f"Write no thousands marks, and two decimals{or_list}.",
    )
    return prices


def read_amounts(rows: Rows, bookings: Bools) -> Floats:
    """Each booking's value, and NaN for the other rows. Bookings with an unreadable one are dropped."""
    values = np.where(bookings, read_prices(read_text(rows, "value"), bookings), np.float32(math.nan))
    rows.check(values == UNREADABLE, BAD_VALUE, "value", among=bookings)
    return values
