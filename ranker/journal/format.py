"""The journal's files, as the service that writes them and the training that reads them both know them.

docs/journal.md describes the lines. A worker holds a lock on its `.open.jsonl` file, and renames it to
`.jsonl` when it is done. An open file whose lock is free was left by a dead worker, and counts as closed.
"""

import os
import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from ranker.errors import AhaError
from ranker.locks import still_at, try_lock

FORMAT = 2  # it adds `context`, `fields`, bookings and a site's own actions to 1, so both are read alike
HEADER = orjson.dumps({"kind": "journal", "format": FORMAT}, option=orjson.OPT_APPEND_NEWLINE)
KINDS = frozenset({"event", "rank", "erasure"})  # of the lines after the header
OPEN, CLOSED = ".open.jsonl", ".jsonl"
ERASURES = ".erasures"  # before either suffix, in the name of a file that holds erasures
ROTATE_SECONDS = 3_600  # a worker closes a file at this age
FILE_MODE, FOLDER_MODE = 0o660, 0o2770  # visitors' data: for the owner and the group alone

_START = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z-.+-\d+-[0-9a-f]{8}(\.erasures)?(\.open)?\.jsonl")


def new_name(start: datetime | None = None, erasures: bool = False) -> str:
    """The name of an open file. Names sort by their start, and no two workers can choose the same."""
    host = re.sub(r"[^A-Za-z0-9-]", "_", socket.gethostname()) or "_"
    stem = f"{start or datetime.now(UTC):{_START}}-{host}-{os.getpid()}-{os.urandom(4).hex()}"
    return stem + (ERASURES if erasures else "") + OPEN


def closed_path(path: Path) -> Path:
    return path.with_name(path.name.replace(OPEN, CLOSED))


def closing_request(path: Path) -> Path:
    """While this empty file is there, the worker that writes `path` is asked to close it."""
    return path.with_name(f".{path.name}.close")


def started(path: Path) -> float:
    """When a file was begun, in Unix seconds. Unlike its modification time, a rewrite leaves that alone."""
    return datetime.strptime(path.name.partition("-")[0], _START).replace(tzinfo=UTC).timestamp()


def journal_files(folder: Path) -> list[Path]:
    """Open and closed files, oldest first, each once. Whatever else lies in the folder is not ours."""
    # A file that is renamed during a listing may appear under both names or under neither.
    found = {
        closed_path(path): path for _ in range(2) for path in folder.iterdir() if _NAME.fullmatch(path.name)
    }
    return [found[name] for name in sorted(found)]


@contextmanager
def claim(path: Path) -> Iterator[bool]:
    """Hold a file, so as to replace, rename or delete it. False if it is gone, being written, or claimed."""
    try:
        descriptor = os.open(path, os.O_RDWR)  # over NFS, only a writer may lock
    except FileNotFoundError:
        yield False
        return
    try:
        # Whoever held the lock before may have moved the file since we opened it.
        yield try_lock(descriptor) and still_at(path, descriptor)
    finally:
        os.close(descriptor)


def to_hex(hashed: int) -> str:
    """A signed 64-bit hash as 16 digits, which no JSON reader rounds."""
    return f"{hashed & (2**64 - 1):016x}"


def from_hex(digits: str) -> int:
    return int.from_bytes(bytes.fromhex(digits), "big", signed=True)


class Reader:
    """Reads files that may be growing, closing or expiring meanwhile."""

    def __init__(self, unwanted: Iterable[str] = ()) -> None:
        """Lines that begin with an `unwanted` kind, as the service writes them, are not even parsed."""
        self._unwanted = tuple(f'{{"kind":"{kind}",'.encode() for kind in unwanted)
        self.torn = 0  # lines skipped because they were cut short or damaged

    def entries(self, path: Path) -> Iterator[dict[str, Any]]:
        return (entry for _, entry in self.lines(path))

    def lines(self, path: Path) -> Iterator[tuple[bytes, dict[str, Any]]]:
        """Each whole line after the header, as written and as parsed."""
        file = _open(path)
        if file is None:
            return
        with file:
            for number, line in enumerate(file):
                if number and line.startswith(self._unwanted):
                    continue
                entry = _parse(line)
                if entry is None:
                    self.torn += 1
                elif number == 0:
                    _check_header(path, entry)
                else:
                    yield line, entry


def _open(path: Path) -> BinaryIO | None:
    for name in (path, closed_path(path)):
        try:
            return name.open("rb")
        except FileNotFoundError:
            continue
    return None


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        entry = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    return entry if line.endswith(b"\n") and isinstance(entry, dict) and "kind" in entry else None


def _check_header(path: Path, entry: dict[str, Any]) -> None:
    if entry["kind"] != "journal":
        raise AhaError(f"{path} does not begin as a journal file does. Move it out of the folder.")
    if entry.get("format") not in range(1, FORMAT + 1):
        raise AhaError(f"{path} has journal format {entry.get('format')!r}, not 1 to {FORMAT}. Upgrade aha.")
