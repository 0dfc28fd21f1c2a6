"""A submission's rows, and how they are read."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.compute as pc

from ranker.events import NO_STEP
from training.logs.cells import NO_TIMESTAMP, read_ids, read_steps, read_text, read_timestamps
from training.logs.formats import read_rows
from training.logs.layouts import SUBMISSION
from training.logs.rows import Rows

KEYS = ("user_id", "session_id", "timestamp", "step")
HEADER = (*KEYS, "item_recommendations")

# A spreadsheet would run such a cell, so it is written after an apostrophe. So is one that looks as if it
# had been, which lets the reader take off exactly what the writer put on.
FORMULA = re.compile(r"'*(?!-\d+\Z)[=+\-@]")

Key = tuple[Any, ...]  # the values of KEYS, None where absent


class Entry(NamedTuple):
    key: Key
    value: str  # the hotel clicked, or those recommended with a space between them
    where: str


def escape(text: str | None) -> str | None:
    return f"'{text}" if text and FORMULA.match(text) else text


def unescape(text: str | None) -> str | None:
    return text[1:] if text and text[0] == "'" and FORMULA.match(text, 1) else text


def read_keys(rows: Rows, read: Callable[[str | None], str | None] = lambda text: text) -> Iterator[Key]:
    users, sessions = (read_ids(rows, name).map(read, object) for name in ("user_id", "session_id"))
    timestamps, steps = read_timestamps(read_text(rows, "timestamp")), read_steps(rows)
    return zip(
        users,
        sessions,
        [None if timestamp == NO_TIMESTAMP else timestamp for timestamp in timestamps.tolist()],
        [None if step == NO_STEP else step for step in steps.tolist()],
        strict=True,
    )


def read_answers(path: Path) -> Iterator[Entry]:
    for rows in read_rows([path], SUBMISSION):
        cells = read_ids(rows, "item_recommendations", hotels=True)
        alone = (cells.lengths == 1).repeat(cells.lengths)
        listlike = (alone & cells.match("[|,;]")) | cells.match("[|,;]$")
        cells.forbid(listlike, "looks like a list. Separate the hotels with spaces alone.")
        lists = pc.binary_join(cells.by_row(cells.values.fill_null("unknown").take(cells.codes)), " ")
        for line, key, hotels in zip(rows.lines, read_keys(rows, unescape), lists.to_pylist(), strict=True):
            ranked = unescape(hotels)
            if key[1] is not None:
                yield Entry(key, ranked or "", rows.source.where(line))
            elif ranked:
                rows.source.fail(line, "no session id. Give every row a session_id.")
