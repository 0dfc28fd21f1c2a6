"""Going through a journal's lines, and telling whose they are."""

from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ranker.arrays import Records
from ranker.errors import AhaError
from ranker.events import CLICK
from ranker.ids import hash_id
from ranker.journal.format import KINDS, Reader, journal_files

Entry = dict[str, Any]
Handler = Callable[[Entry], object]

_hash_visitor = lru_cache(maxsize=1 << 12)(hash_id)  # a visitor's lines lie close together


def files_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise AhaError(f"There is no journal folder {folder}. Name the one in the service's AHA_JOURNAL.")
    return journal_files(folder)


def scan(files: Sequence[Path], **handlers: Handler) -> int:
    """Hand each line to the handler named for its kind. Returns how many lines were torn."""
    reader = Reader()
    _hand_out(files, reader, handlers)
    return reader.torn


def skim(files: Sequence[Path], **handlers: Handler) -> None:
    """Quicker than `scan`, because it parses no line of another kind. So it cannot count the torn ones."""
    _hand_out(files, Reader(KINDS - handlers.keys()), handlers)


def _hand_out(files: Sequence[Path], reader: Reader, handlers: Mapping[str, Handler]) -> None:
    for path in files:
        for entry in reader.entries(path):
            try:
                if handler := handlers.get(entry["kind"]):
                    handler(entry)
            except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
                raise AhaError(
                    f"{path} has a line that the service did not write ({error!r}). Restore the file, or "
                    "move it out of the folder."
                ) from error


def session_of(entry: Entry) -> int:
    return _hash_visitor(entry["session_id"])


def user_of(entry: Entry) -> int:
    return _hash_visitor(entry.get("user_id"))


def clicks_of(ranking: Entry) -> Records:
    return np.frombuffer(b64decode(ranking.get("clicks") or ""), CLICK)
