"""What each value of a row means, in a file and in a request alike. A ValueError refuses the row.

Timestamps are in `timestamps.py`, and lists in `list_text.py`. A file's reader works a column at a time, with
these functions or with the tables and patterns that they use.
"""

import hashlib
import re
import unicodedata
from decimal import Decimal

from ranker.events import MAX_PRICE
from ranker.ids import ABSENT, plain_id

MAX_STEP = 2**31 - 1
NAMES = ("platform", "city", "device", "current_filters", "properties")
PADDING = "\0"

# Stored hashes depend on ABSENT, so it is closed, and further markers go here. This one is Snowflake's.
NULL_MARKERS = ABSENT | {"\\\\N"}
_PLATFORM_MARKERS = NULL_MARKERS - {"NA"}  # Namibia

# What programs write where they have no id. Taken for ids, these would make strangers one visitor.
_NO_ID = "|".join(
    [
        r"\{?(?:[0-]{24,}|[f-]{32,})\}?",  # the nil and the max UUID
        r"null|none|undefined|unknown|missing|empty|default|false|-|\?",
        r"anon|anonymous|anonymous[ _-]?user|guest|not[ _-]?logged[ _-]?in|logged[ _-]?out",
        r"\(?not[ _-]?set\)?|\(none\)|<null>|\[object object\]|\{\}|\[\]",
        *(
            hashlib.new(name, usedforsecurity=False).hexdigest() for name in ("md5", "sha1", "sha256")
        ),  # of ""
    ]
)
PLACEHOLDERS = {
    "session_id": re.compile(f"(?i)^(?:{_NO_ID})$"),
    "event_id": re.compile(f"(?i)^(?:{_NO_ID})$"),
    "user_id": re.compile(f"(?i)^(?:{_NO_ID}|0+|-1)$"),  # sessions and events may be counted from 0
}

_STEP = re.compile(r"\+?\d{1,10}([.,](?!000$)\d+)?([eE]\+?\d\d?)?")  # 1,000 could be one or a thousand
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,\s'])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_NEGATIVE = re.compile(r"\((\d[\d.,\s']*)\)|(\d[\d.,\s']*)-")  # as accounts write it


class AmbiguousNumberError(ValueError):
    """`1,250` is a little over one in some countries, and over a thousand in others."""


def null_markers(column: str) -> frozenset[str]:
    return _PLATFORM_MARKERS if column == "platform" else NULL_MARKERS


def read_text(text: str | None) -> str | None:
    """A value without the spaces around it, or None if it is absent."""
    text = text.strip() if text else ""
    return None if text in NULL_MARKERS else text


def read_name(text: str | None, column: str = "") -> str | None:
    """The same for one of the NAMES, without the padding of a fixed-width column."""
    text = text.replace(PADDING, "").strip() if text else ""
    return None if text in null_markers(column) else text


def read_id(text: str | None, column: str) -> str | None:
    """An id as `plain_id` spells it, or None if it is absent or a placeholder."""
    text = plain_id(read_text(text))
    return None if text and column in PLACEHOLDERS and PLACEHOLDERS[column].match(text) else text


def read_step(text: str | None) -> int | None:
    if (text := read_text(text)) is None:
        return None
    if _STEP.fullmatch(text):
        step = Decimal(text.replace(",", "."))
        rounded = int(step.as_tuple().exponent) > 0  # 1E+01 may have been 12
        if not rounded and step <= MAX_STEP and step == int(step):
            return int(step)
    raise ValueError(f"write a whole number from 0 to {MAX_STEP:,}")


def read_price(text: str | None, *, points_group: bool = False) -> float | None:
    """None if it is unknown."""
    if (text := read_text(text)) is None:
        return None
    if not 0 <= (price := read_number(plain_digits(text), points_group=points_group)) <= MAX_PRICE:
        raise ValueError(f"write a number from 0 to {MAX_PRICE:,}")
    return price


def plain_digits(text: str) -> str:
    """If it is a number, then with ASCII's digits and marks, and any minus sign in front."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return f"-{negative[1] or negative[2]}" if (negative := _NEGATIVE.fullmatch(text)) else text


def read_number(text: str, *, points_group: bool = False) -> float:
    """With `points_group`, `1.250` is as ambiguous as `1,250`."""
    if not text.isdigit() and (grouped := _GROUPED.fullmatch(text.lstrip("+-"))):
        mark, alone = grouped[1], not grouped[2] and not grouped[3]
        if alone and (mark == "," or (mark == "." and points_group)):
            raise AmbiguousNumberError(
                f"{text} may be a fraction or have a separator for thousands; write 1250.5"
            )
        if mark != "." or not alone:
            text = text.replace(mark, "")
    return float(text.replace(",", "."))
