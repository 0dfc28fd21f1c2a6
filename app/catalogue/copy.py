"""A machine's copy of the catalogue: files that its workers map, and take turns to add to and to merge."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from ranker.catalogue.changes import FOREVER, Changes
from ranker.catalogue.files import (
    FOLDER,
    Cursor,
    DamagedPartError,
    Part,
    merge_small,
    parts_in,
    paths_in,
)
from ranker.errors import AhaError
from ranker.features.overlay import warm_overlay
from ranker.locks import try_lock

TURN_PAUSE = 0.005  # seconds


class Copy:
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / FOLDER
        self.parts: list[Part] = []
        self.tables: tuple[Changes, ...] = ()

    @property
    def cursor(self) -> Cursor | None:
        return self.parts[-1].cursor if self.parts else None

    def prepare(self) -> None:
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            (self.folder / ".adding").touch()
        except OSError as error:
            raise AhaError(
                f"The catalogue cannot be kept in AHA_DATA_DIR ({error.strerror}). Name a folder in which "
                "the service may write."
            ) from None

    async def look(self) -> None:
        """Take up what any worker has written."""
        if paths_in(self.folder) != [part.path for part in self.parts]:
            self.parts = await asyncio.to_thread(self._open)
            tables = tuple(part.changes for part in self.parts)
            if _version(tables) >= _version(self.tables):  # a copy that is read again is behind at first
                self.tables = tables

    def _open(self) -> list[Part]:
        try:
            parts = parts_in(self.folder, self.parts)
        except DamagedPartError as error:  # the others' cursors would skip what it held
            for path in paths_in(self.folder):
                path.unlink(missing_ok=True)
            raise AhaError("This machine's copy was damaged, and is read again from the store.") from error
        if not self.tables:
            warm_overlay()
        for part in parts:
            _ = part.changes.version  # which reads a whole array, so no request should be the first to ask
        return parts

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """To add a part. Within it, `parts` are all there are."""
        self.prepare()
        with self._opened(".adding") as descriptor:
            while not try_lock(descriptor):
                await asyncio.sleep(TURN_PAUSE)
            await self.look()
            yield

    def merge(self) -> None:
        """It may take seconds, and new parts are added meanwhile."""
        with self._opened(".merging") as descriptor:
            if try_lock(descriptor):
                merge_small(parts_in(self.folder, self.parts), FOREVER)

    @contextmanager
    def _opened(self, name: str) -> Iterator[int]:
        descriptor = os.open(self.folder / name, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def _version(tables: tuple[Changes, ...]) -> int:
    return max((changes.version for changes in tables), default=0)
