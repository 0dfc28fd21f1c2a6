"""Ids and names as stable 64-bit hashes, so that stored state knows nothing of any model."""

import unicodedata
from functools import lru_cache
from hashlib import blake2b

NONE = 0  # the hash of an id or name that is absent


def hash_id(text: str | None) -> int:
    """A user, session or event id, exactly as written: `007` is not `7`."""
    if not text:
        return NONE
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


@lru_cache(maxsize=1 << 15)
def hash_hotel(text: str | None) -> int:
    """A hotel id. Logs write `unknown` where they lost it, which is no hotel."""
    return NONE if text == "unknown" else hash_id(text)


def plain_name(text: str) -> str:
    """One spelling, whatever the letter case, the kind of spaces or the way that accents are composed."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


@lru_cache(maxsize=1 << 12)
def hash_name(text: str | None) -> int:
    """A city, platform, device, filter, sort order or property."""
    return hash_id(plain_name(text)) if text else NONE
