"""The catalogue in Redis. `hotels.lua` does the work."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from app.stores import values
from app.stores.base import UnreadableStateError
from app.stores.hotels import FORMAT, PAGE_BYTES, LostHotelsError, Page
from app.stores.redis_pipelines import Pipelines
from app.stores.values import ID
from ranker.catalogue.entries import Entry
from ranker.catalogue.files import Cursor

ROWS, ORDER = b"aha:{hotels}", b"aha:{hotels}:order"
SCRIPT = Path(__file__).with_name("hotels.lua").read_text(encoding="utf-8")
WRITES_AT_ONCE = 200  # Redis answers no /rank while a script runs
VERSION_DIGITS = 16


class RedisHotels:
    def __init__(self, redis: Pipelines) -> None:
        self._redis = redis

    async def write(self, entries: Sequence[Entry]) -> None:
        for first in range(0, len(entries), WRITES_AT_ONCE):
            arguments: list[bytes | int] = []
            for hotel, version, text in entries[first : first + WRITES_AT_ONCE]:
                arguments += ID.pack(hotel), version, text
            await self._run(b"write", *arguments)

    async def read(self, after: Cursor | None, most: int) -> Page | None:
        if not after and await self._redis.run([("ZCARD", ORDER)]) == [0]:  # all that it costs without any
            return None
        cursor = (after.birth, after.position, ID.pack(after.hotel)) if after else ()
        if not (reply := await self._run(b"read", most, PAGE_BYTES, *cursor)):
            return None
        birth, position, more, *found = reply
        entries = [
            Entry(ID.unpack(hotel)[0], int(stored[:VERSION_DIGITS]), stored[VERSION_DIGITS:])
            for hotel, stored in zip(found[::2], found[1::2], strict=True)
        ]
        return Page(entries, Cursor(int(birth), int(float(position)), entries[-1].hotel), bool(more))

    async def _run(self, step: bytes, *arguments: bytes | int) -> Any:
        [reply] = await self._redis.run([("EVAL", SCRIPT, 2, ROWS, ORDER, step, FORMAT, *arguments)])
        if reply == b"lost":
            raise LostHotelsError
        if reply == b"newer":
            raise values.newer_format()
        if isinstance(reply, Exception):  # Pipelines hands back WRONGTYPE
            raise UnreadableStateError(f"Redis's keys {ROWS.decode()}* are not aha's. Delete them.")
        return reply
