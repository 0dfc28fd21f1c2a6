"""A folder of tables of changes, which never change themselves: a machine's copy, or a journal's history.

Any of them may hold any change. A new one appears by a rename, and small ones are merged now and then.
"""

import mmap
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranker.catalogue.changes import Changes, merged
from ranker.catalogue.packing import packed, unpacked
from ranker.disk import replacing
from ranker.errors import AhaError

FOLDER = "catalogue"  # in the data folder, and in the journal's
SMALL = 1_000  # rows, which take no time to merge
DRAFT_SECONDS = 3_600


class Cursor(NamedTuple):
    """How far a store's changes have been read, and enough to tell if it has lost any of them since."""

    birth: int  # when the store took its first change
    position: int  # of the last change read
    hotel: int  # that it was about


class Part(NamedTuple):
    path: Path
    changes: Changes
    cursor: Cursor  # this part and the earlier ones hold everything up to it


class DamagedPartError(AhaError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is cut short or altered. Restore the file, or delete it.")


def paths_in(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("[0-9]*.hotels"))


def parts_in(folder: Path, known: Sequence[Part] = (), *, mapped: bool = True) -> list[Part]:
    """Oldest first. Those `known` are not opened again.

    Processes share a mapped file's memory. But over a network, only map one that nobody deletes meanwhile.
    """
    opened = {part.path: part for part in known}
    while True:
        paths = paths_in(folder)
        try:
            return [opened.get(path) or _read(path, mapped) for path in paths]
        except FileNotFoundError:
            if paths == paths_in(folder):  # or else it has been merged into another
                raise


def _read(path: Path, mapped: bool) -> Part:
    try:
        with path.open("rb") as file:
            if mapped:
                buffer = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
            else:
                buffer = np.fromfile(file, np.uint8)
        changes, cursor = unpacked(buffer)
        return Part(path, changes, Cursor(*cursor))
    except (ValueError, LookupError, TypeError):
        raise DamagedPartError(path) from None


def add_part(folder: Path, changes: Changes, cursor: Cursor) -> Part:
    """Writers to one folder must take turns."""
    return _write(folder, max(map(_number, paths_in(folder)), default=0) + 1, changes, cursor)


def merge_small(parts: Sequence[Part], since: int) -> None:
    """Leave each part over twice the size of all smaller ones. For `since`, see `merged`."""
    by_size = sorted(parts, key=lambda part: -len(part.changes))
    sizes = [len(part.changes) for part in by_size]
    for first in range(len(sizes) - 1):
        if sizes[first] <= max(SMALL, 2 * sum(sizes[first + 1 :])):
            small = by_size[first:]
            path, _, cursor = max(small, key=lambda part: part.path)
            _write(path.parent, _number(path), merged([part.changes for part in small], since), cursor)
            for part in small:
                part.path.unlink(missing_ok=True)
            _remove_drafts(path.parent)
            return


def _number(path: Path) -> int:
    return int(path.name.partition("-")[0])


def _write(folder: Path, number: int, changes: Changes, cursor: Cursor) -> Part:
    path = folder / f"{number:012}-{secrets.token_hex(4)}.hotels"
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(piece.data for piece in packed(changes, tuple(cursor)))
    return Part(path, changes, cursor)


def _remove_drafts(folder: Path) -> None:
    """Those that a killed process left half written."""
    for draft in folder.glob(".*.hotels"):
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - DRAFT_SECONDS:
                draft.unlink()
