"""Whether Redis has evicted keys, and the search that stands in for the links that it may have evicted."""

import asyncio
from collections.abc import Collection
from typing import Literal

from app.stores import values
from app.stores.base import NeedsOperatorError, StoreUnavailableError
from app.stores.redis_clients import Command, Server
from app.stores.redis_errors import ForbiddenError
from app.stores.redis_pipelines import Pipelines
from app.stores.redis_steps import SEARCH_SCRIPT
from app.stores.values import ID

EVICTED = b"aha:evicted"  # Redis's own count starts afresh after a restart or a failover, so this remembers


class Evictions:
    def __init__(self, redis: Pipelines) -> None:
        self._redis = redis
        self.suspected = False  # as of the latest `check`
        self._remembered = False

    async def check(self) -> bool:
        """Whether links may be missing. A server that is down is left out: nobody can follow its links."""
        [marked], reports = await asyncio.gather(
            self._redis.attempt([("GET", EVICTED)]), self._ask_all("stats")
        )
        if any(isinstance(report, dict) and report.get("evicted_keys") for report in reports):
            self._remembered = True
            await self._redis.attempt([("SET", EVICTED, 1, "PX", values.LINK_LIFETIME_MS)])
        elif not isinstance(marked, StoreUnavailableError):
            self._remembered = marked is not None
        self.suspected = self._remembered or any(isinstance(report, ForbiddenError) for report in reports)
        return self.suspected

    async def search(self, keys: Literal["s", "u"], ids: Collection[int]) -> set[tuple[int, int]]:
        """Each (owner, id) for which a session's or a user's keys name one of the ids. See `search.lua`."""
        found: set[tuple[int, int]] = set()
        try:
            layout = await self._redis.layout()
            for server in self._redis.client.servers():
                found |= await self._search_server(server, keys, [ID.pack(one) for one in ids])
            if layout != await self._redis.layout():
                raise StoreUnavailableError("The Cluster is moving keys.")
        except StoreUnavailableError as error:
            raise await self.refusal(f"the search that makes up for them failed. {error}") from None
        return found

    async def refusal(self, consequence: str) -> NeedsOperatorError:
        reports = [report for report in await self._ask_all("memory") if isinstance(report, dict)]
        policy = ", ".join(sorted({str(report.get("maxmemory_policy")) for report in reports})) or "unknown"
        return NeedsOperatorError(
            f"Redis may have evicted links (maxmemory-policy {policy}), and {consequence}"
        )

    async def _search_server(self, server: Server, keys: str, ids: list[bytes]) -> set[tuple[int, int]]:
        found, cursor = set(), b"0"
        while True:
            command: Command = ("EVAL", SEARCH_SCRIPT, 0, cursor, keys, *ids)
            [[cursor, page]] = await self._redis.run([command], on=server)
            for digits, one in page:
                found.add((int.from_bytes(bytes.fromhex(digits.decode()), signed=True), ID.unpack(one)[0]))
            if cursor == b"0":
                return found

    async def _ask_all(self, section: str) -> list[object]:
        asked = [self._redis.attempt([("INFO", section)], on=each) for each in self._redis.client.servers()]
        return [report for [report] in await asyncio.gather(*asked)]
