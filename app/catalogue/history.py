"""The journal's record of the catalogue: every change that some machine has served, for training to read."""

import time
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import numpy as np

from ranker.catalogue.changes import FOREVER, NO_ROW, Changes, merged
from ranker.catalogue.files import FOLDER, Cursor, Part, add_part, merge_small, parts_in
from ranker.journal.format import FILE_MODE, FOLDER_MODE
from ranker.locks import locked

DAY_SECONDS = 24 * 3_600


class History:
    """A hotel's latest change is kept for ever, and an earlier one while a list that saw it may be."""

    def __init__(self, journal: Path, days: int) -> None:
        self.folder, self._seconds = journal / FOLDER, (days + 1) * DAY_SECONDS

    def add(self, part: Part, copy: Sequence[Part]) -> None:
        """Keep a new part of a machine's `copy`. All machines do, so most of it is there already.

        Other workers' parts may still be on their way, and a machine that starts from here would skip them.
        So whatever the copy has beyond the journal's cursor comes along.
        """
        with suppress(FileExistsError, PermissionError):
            self.folder.mkdir()
            self.folder.chmod(FOLDER_MODE)
        with locked(self.folder / ".lock", FILE_MODE):
            held = parts_in(self.folder)
            reached = held[-1].cursor if held else Cursor(0, 0, 0)
            beyond = [one for one in copy if one.cursor.position > reached.position and one.path != part.path]
            new = merged([_not_in(held, one.changes) for one in (part, *beyond)])
            cursor = max([reached, *(one.cursor for one in (part, *beyond))], key=attrgetter("position"))
            if len(new) or cursor != reached:  # a store that got its hotels back has only a new cursor
                held.append(add_part(self.folder, new, cursor))
                merge_small(held, since=int(1e6 * (time.time() - self._seconds)))

    def latest(self) -> tuple[Changes, Cursor] | None:
        parts = parts_in(self.folder, mapped=False)
        return (merged([part.changes for part in parts], FOREVER), parts[-1].cursor) if parts else None


def _not_in(held: Sequence[Part], changes: Changes) -> Changes:
    new = np.ones(len(changes), np.bool_)
    for other in (part.changes for part in held if len(part.changes)):
        rows = other.rows_at(changes.ids, changes.versions)
        new &= (rows == NO_ROW) | (other.versions[rows] != changes.versions)
    return changes.take(np.flatnonzero(new))
