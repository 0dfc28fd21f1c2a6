"""The journal's record of the catalogue: every change that some machine has served, for training to read."""

import time
from contextlib import suppress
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

    def add(self, part: Part) -> None:
        """All machines add what they read, so most of it is there already."""
        with suppress(FileExistsError, PermissionError):
            self.folder.mkdir()
            self.folder.chmod(FOLDER_MODE)
        with locked(self.folder / ".lock", FILE_MODE):
            changes, held = part.changes, parts_in(self.folder)
            new = np.ones(len(changes), np.bool_)
            for other in held:
                rows = other.changes.rows_at(changes.ids, changes.versions)
                new &= (rows == NO_ROW) | (other.changes.versions[rows] != changes.versions)
            if new.any():
                held.append(add_part(self.folder, changes.take(np.flatnonzero(new)), part.cursor))
                merge_small(held, since=int(1e6 * (time.time() - self._seconds)))

    def latest(self) -> tuple[Changes, Cursor] | None:
        parts = parts_in(self.folder, mapped=False)
        return (merged([part.changes for part in parts], FOREVER), parts[-1].cursor) if parts else None
