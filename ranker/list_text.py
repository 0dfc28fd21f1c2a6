"""A list that is written as one piece of text: values between bars, or an array as a program prints it.

a|b c       ours            {a,"b c"}   Postgres       ["a","b c"]   JSON, Snowflake, BigQuery
[a, b c]    Athena, Spark   ['a','b c'] ClickHouse     ['a' 'b c']   NumPy, and so pandas
"""

import contextlib
import re

from ranker.row import read_text

SEPARATOR = "|"
BRACKETS = {"[": "]", "{": "}"}

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_VALUE = re.compile(
    rf"""\s*+(?:({_QUOTED})(?:\s*+,|\s++|\Z)|([^,"\[\]{{}}|]*+)(?:,|\Z))""",  # with what follows it
    re.DOTALL,
)
_NOT_BARE = re.compile(r"""["'\[\]{}|]""")
_NUMBERS = re.compile(r"(?:\s*+(?:-?\d[\d.e+-]*+|nan|None)(?!\S))++\s*+")
_OPENS_ARRAY = re.compile(r"""[\[{]\s*["'\[{]""")
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\.", re.DOTALL)
_CONTROLS = {"\\n": "\n", "\\r": "\r", "\\t": "\t"}


def split_list(text: str | None, most: int = -1) -> list[str]:
    """The values, without the spaces around them. Splitting may stop once there are more than `most`."""
    if (text := read_text(text)) is None:
        return []
    if text[0] in BRACKETS:
        closed = text[-1] == BRACKETS[text[0]]
        if closed:
            with contextlib.suppress(ValueError):
                return [value.strip() for value in _split_array(text[1:-1].strip(), most)]
        # Otherwise the bracket is part of a name, as in `[New] Pool|Spa`.
        if _OPENS_ARRAY.match(text) or (closed and SEPARATOR not in text):
            raise ValueError("write a whole array of plain values, or put | between the values")
    return [value.strip() for value in text.split(SEPARATOR, most)]


def _split_array(inside: str, most: int) -> list[str]:
    if not inside:
        return []
    if not _NOT_BARE.search(inside):  # as ids and prices are, and much quicker than what follows
        return inside.split(None if _NUMBERS.fullmatch(inside) else ",", most)
    values: list[str] = []
    at = 0
    while at < len(inside) and not 0 <= most < len(values):
        if not (value := _VALUE.match(inside, at)):
            raise ValueError
        values.append(_ESCAPE.sub(_unescape, value[1][1:-1]) if value[1] else value[2])
        at = value.end()
    return values


def _unescape(escape: re.Match[str]) -> str:
    text = escape[0]
    if len(text) == 2:
        return _CONTROLS.get(text, text[1])
    return bytes.fromhex(text.replace("\\u", "").replace("\\x", "00")).decode("utf-16-be")
