"""A value in one of a site's own columns, as one float64, whether it came in a file, in JSON or from Python.

A number stands for itself, and NaN for a missing value. Truth values, dates and text each have a range of
their own above the numbers. So a value can be read before anything is known of its column.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from enum import IntEnum
from functools import lru_cache

import numpy as np

from ranker.arrays import Array, Doubles
from ranker.ids import hash_name
from ranker.row import NULL_MARKERS, AmbiguousNumberError, plain_digits, read_number
from ranker.timestamps import to_milliseconds

MAX_NUMBER = 1e15  # a larger one has lost digits, or soon will, so it is taken for an id
FALSE, TRUE = 2.0**51, 2.0**51 + 1
EPOCH = 2.0**52  # a date is this plus its Unix seconds
FIRST_DATE = EPOCH - 2.0**40
FIRST_TEXT = 2.0**53

_MISSING = NULL_MARKERS - {"none"}  # which is a kind of board, or of deposit
_MISSING |= {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}  # a spreadsheet's formula failed
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), TRUE) | dict.fromkeys(("false", "f", "no", "n"), FALSE)
_NUMERIC = re.compile(r"[+-]?[\d.,\s']*\d\.?([eE][+-]?\d+)?")
_HAS_YEAR = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d.*|.{3,16}[-/. ]\d{4}")
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?[-/]\d\d?[-/]\d{4}( .*)?")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")


class Form(IntEnum):
    NUMBER = 0
    TRUTH = 1
    DATE = 2
    TEXT = 3
    MISSING = 4


_FORM_STARTS = np.array([FALSE, FIRST_DATE, FIRST_TEXT, math.nan])  # NaN sorts last


def forms_of(values: Doubles) -> Array:
    return _FORM_STARTS.searchsorted(values, side="right")


def read_value(value: object) -> float:
    """Raises ValueError for one that is ambiguous, infinite, or no single value."""
    if isinstance(value, str):
        return read_written(value)
    if value is None:
        return math.nan
    if isinstance(value, bool | np.bool_):
        return TRUE if value else FALSE
    if isinstance(value, date):
        return read_written(value.isoformat())
    if not isinstance(value, int | float | np.integer | np.floating) or value in (math.inf, -math.inf):
        raise ValueError("write a finite number, true or false, a date, a name, or null")
    return _as_text(str(int(value))) if value > MAX_NUMBER or value < -MAX_NUMBER else float(value)


@lru_cache(maxsize=1 << 14)
def read_written(text: str, points_group: bool = False) -> float:
    """For `points_group`, see `read_number`."""
    if (text := text.strip()) in _MISSING:
        return math.nan
    if truth := _TRUTHS.get(text.casefold()):
        return truth
    if _DAY_OR_MONTH_FIRST.fullmatch(text):
        raise ValueError("the day or the month may come first in this date; write it as 2027-03-01")
    if _HAS_YEAR.fullmatch(text) and (seconds := _unix_seconds(text)) is not None:
        return EPOCH + seconds
    if _NUMERIC.fullmatch(digits := plain_digits(text)):
        try:
            number = read_number(digits, points_group=points_group)
            return read_value(int(digits) if digits.lstrip("+-").isdecimal() else number)
        except AmbiguousNumberError:
            raise
        except ValueError:  # such as 1,2,3
            pass
    return _as_text(text)


def _unix_seconds(text: str) -> int | None:
    for spelling in _DAYS:
        with suppress(ValueError):
            return int(datetime.strptime(text, spelling).replace(tzinfo=UTC).timestamp())
    with suppress(ValueError):
        return to_milliseconds(text) // 1000 if ":" in text else None
    return None


def _as_text(text: str) -> float:
    return FIRST_TEXT + 2 * (hash_name(text) % 2**52)  # up here, a float64 holds only even numbers
