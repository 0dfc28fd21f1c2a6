"""Zeroes the unused middle of an SQLite file's pages, where moved rows leave copies of themselves.

SQLite's own cure, VACUUM, shuts out writers for as long as it takes to write the file twice. The layouts
here are those of its file format, which is fixed: "B-tree Pages" and "The Write-Ahead Log".
"""

import os
import sqlite3
import struct
from collections.abc import Iterable
from pathlib import Path

# A tree's page begins with its kind, which gives the size of its header.
HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
# Any other page begins with a page's number, whose first byte is no such kind below this many pages.
MAX_PAGES = 1 << 25
LOG_HEADER, FRAME_HEADER = 32, 24

_CELLS = struct.Struct(">3xHH")  # how many a page has, and where the first of them starts
_descriptors: dict[tuple[int, int], int] = {}


def understood(database: sqlite3.Connection) -> bool:
    """Whether a tree's pages can be told from all others. `auto_vacuum` adds pages that look like them."""
    query = "SELECT page_count < ? AND NOT auto_vacuum FROM pragma_page_count, pragma_auto_vacuum"
    return bool(database.execute(query, [MAX_PAGES]).fetchone()[0])


def zero(path: Path, page_size: int, numbers: Iterable[int]) -> None:
    """No checkpoint may write to the file meanwhile. Bytes that SQLite reads are never written."""
    file = _kept_open(path)
    for number in numbers:
        at = (number - 1) * page_size
        page = os.pread(file, page_size, at)
        if len(page) == page_size and page[0] in HEADER_SIZES:
            cells, first_cell = _CELLS.unpack_from(page)
            start, end = HEADER_SIZES[page[0]] + 2 * cells, first_cell or 65536
            if start < end <= page_size and page[start:end] != (zeros := bytes(end - start)):
                os.pwrite(file, zeros, at + start)
    os.fsync(file)


def log_of(path: Path) -> Path:
    real = path.resolve()
    return real.with_name(f"{real.name}-wal")


def logged_pages(path: Path, page_size: int) -> list[int]:
    """The number of every page in the write-ahead log, and perhaps of some that were in it earlier."""
    with log_of(path).open("rb") as log:
        frames = range(LOG_HEADER, os.fstat(log.fileno()).st_size, FRAME_HEADER + page_size)
        return sorted({int.from_bytes(os.pread(log.fileno(), 4, at)) for at in frames} - {0})


def _kept_open(path: Path) -> int:
    """Closing it would drop the locks that SQLite holds on the file for this whole process."""
    status = path.stat()
    identity = status.st_dev, status.st_ino
    if identity not in _descriptors:
        _descriptors[identity] = os.open(path, os.O_RDWR)
    return _descriptors[identity]
