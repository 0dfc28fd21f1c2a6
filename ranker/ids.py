"""Ids and names as stable 64-bit hashes, so that stored state knows nothing of any model."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

NONE = 0  # the hash of an id or name that is absent

# How databases, spreadsheets, data frames and programs write that a value is absent.
ABSENT = frozenset(
    {"", "NULL", "Null", "null", "(null)", "<nil>", "undefined", "NONE", "None", "none"}
    | {"NaN", "nan", "NaT", "N/A", "n/a", "#N/A", "<NA>", "\\N", "NA"}
)
WHOLE_FLOAT = re.compile(r"^(0|-?[1-9][0-9]*)[.,]00?$")  # as a column of floats writes a whole number


def plain_id(text: str | None) -> str | None:
    """An id in a file or a request, or None if it is absent. ` 7 ` and `7.0` are `7`, but `007` is not."""
    text = text.strip() if text else ""
    if text in ABSENT:
        return None
    return whole[1] if text[-1] == "0" and (whole := WHOLE_FLOAT.match(text)) else text


def position_of(hotel: str | None, hotels: Iterable[str]) -> int | None:
    """A hotel's first place in a list, however the two spell it."""
    if hash_hotel(hotel) != NONE:
        wanted = plain_id(hotel)
        for position, listed in enumerate(hotels):
            if plain_id(listed) == wanted:
                return position
    return None


def hash_id(text: str | None) -> int:
    """A user, session or event id."""
    return _hash(plain_id(text))


def _hash(text: str | None) -> int:
    if not text:
        return NONE
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


@lru_cache(maxsize=1 << 15)
def hash_hotel(text: str | None) -> int:
    """A hotel id. Logs write `unknown` where they lost it, which is no hotel."""
    return NONE if (plain := plain_id(text)) == "unknown" else _hash(plain)


def plain_name(text: str) -> str:
    """One spelling, whatever the letter case, the kind of spaces or the way that accents are composed."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


@lru_cache(maxsize=1 << 12)
def hash_name(text: str | None) -> int:
    """A city, platform, device, filter, sort order or property."""
    return _hash(plain_name(text)) if text else NONE
