"""What the catalogue asks of a store: each hotel's latest change, and the order in which they came."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ranker.catalogue.entries import Entry
from ranker.catalogue.files import Cursor

FORMAT = 1
PAGE_BYTES = 1024 * 1024  # a page ends with the change that passes this


class LostHotelsError(Exception):
    """The store no longer has all that was read from it: it was emptied, or has gone back in time."""


class Page(NamedTuple):
    entries: list[Entry]
    cursor: Cursor
    more: bool


class HotelStore(Protocol):
    async def write(self, entries: Sequence[Entry]) -> None:
        """A NEW entry gets its version, and is passed over if it changes nothing.

        One that has a version is being put back, and is passed over unless it is the later one.
        """

    async def read(self, after: Cursor | None, most: int) -> Page | None:
        """The next changes, if there are any. Raises LostHotelsError."""
