"""Send a hotel file to a running service."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

import orjson

from aha.arguments import Data, SiteFile, site_of
from aha.errors import fixable
from ranker.errors import AhaError

ATTEMPTS = 4  # for each part, a second apart
PART = 1_000  # hotels; reading a larger body would hold up /rank for longer


@fixable()
def load_hotels(
    items: Data, url: str = "http://127.0.0.1:8000", *, key: str | None = None, site: SiteFile | None = None
) -> int:
    """Put hotels into a service's live catalogue, and return their number. If one is at fault, none is sent.

    Hotels that `items` leaves out stay as they are.
    """
    from aha.frames import as_files
    from training.logs.hotel_rows import HotelRows
    from training.progress import console, progress

    _post(url, key, "/hotels?dry_run=true", [])  # a wrong address or key, before a large file is read
    with as_files(items, "items") as [path], progress("Reading the hotels"):
        rows = HotelRows(path, site_of(site))
    for name in rows.prose:
        console.print(f"  left out hotel.{name}: its text is too long for a category")
    for row in rows.extremes():
        try:
            _post(url, key, "/hotels?dry_run=true", [row])
        except AhaError as error:
            raise AhaError(f"Nothing was loaded, because of hotel {row['item_id'][:80]}. {error}") from None
    loaded = 0
    with progress("Loading thousands of hotels", math.ceil(len(rows) / PART)) as advance:
        for part in _parts(rows):
            try:
                _send(url, key, part)
            except AhaError as error:
                so_far = f"Only {loaded:,} of {len(rows):,} hotels are loaded. Run this again."
                raise AhaError(f"{error} {so_far}") from None
            loaded += len(part)
            if loaded % PART < len(part):
                advance()
    return loaded


def _post(url: str, key: str | None, route: str, body: object) -> None:
    """Each on a new connection: the service closes one that is quiet while a file is read."""
    from training.evaluation.replay import Client

    with closing(Client(url, key)) as client:
        client.post(route, body)


def _send(url: str, key: str | None, part: list[orjson.Fragment]) -> None:
    for _ in range(ATTEMPTS - 1):
        with suppress(AhaError):
            return _post(url, key, "/hotels", part)
        time.sleep(1)
    return _post(url, key, "/hotels", part)


def _parts(rows: Iterable[dict[str, Any]]) -> Iterator[list[orjson.Fragment]]:
    from app.limits import MAX_BODY_BYTES

    part: list[orjson.Fragment] = []
    size = len("[")
    for text in map(orjson.dumps, rows):
        if part and (size + len(text) >= MAX_BODY_BYTES or len(part) == PART):
            yield part
            part, size = [], len("[")
        part.append(orjson.Fragment(text))
        size += len(text) + len(",")
    yield part
