"""Going through a journal's lines, and telling whose they are."""

from base64 import b64decode
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ranker.arrays import Records
from ranker.errors import AhaError
from ranker.events import CLICK
from ranker.ids import hash_id
from ranker.journal.format import Reader, journal_files

Entry = dict[str, Any]


def files_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise AhaError(f"There is no journal folder {folder}. Name the one in the service's AHA_JOURNAL.")
    return journal_files(folder)


def scan(files: Sequence[Path], **handlers: Callable[[Entry], object]) -> int:
    """Hand each line to the handler named for its kind. Returns how many lines were torn."""
    reader = Reader()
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
    return reader.torn


def session_of(entry: Entry) -> int:
    return hash_id(entry["session_id"])


def user_of(entry: Entry) -> int:
    return hash_id(entry.get("user_id"))


def clicks_of(ranking: Entry) -> Records:
    return np.frombuffer(b64decode(ranking.get("clicks") or ""), CLICK)
