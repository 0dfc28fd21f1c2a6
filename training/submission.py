"""The challenge's submission file: write one, and score one against the truth."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.compute as pc

from ranker.arrays import Ints
from ranker.errors import AhaError
from ranker.events import ACTIONS, NO_STEP, Action
from ranker.files import replacing
from ranker.timestamps import to_milliseconds
from training.logs import Log
from training.logs.cells import NO_TIMESTAMP, read_ids, read_steps, read_text, read_timestamps
from training.logs.files import JSON, PARQUET, read_rows
from training.logs.layouts import SUBMISSION, TRUTH
from training.logs.rows import Rows

KEYS = ("user_id", "session_id", "timestamp", "step")
HEADER = (*KEYS, "item_recommendations")
BLOCK_ROWS = 10_000

# A spreadsheet would run such a cell, so it is written after an apostrophe. So is one that looks as if it
# had been, which lets the reader take off exactly what the writer put on.
FORMULA = re.compile(r"'*(?!-\d+\Z)[=+\-@]")

Key = tuple[Any, ...]  # the values of KEYS, None where absent


class Score(NamedTuple):
    mrr: float
    targets: int
    missing: int  # targets that the submission lacks; each counts as zero


class Entry(NamedTuple):
    key: Key
    value: str  # the hotel clicked, or those recommended with a space between them
    where: str


def check_replaceable(path: Path) -> None:
    """Only an empty file or an earlier submission may be written over."""
    _check_name(path)
    if path.exists():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            first = file.readline(1_000)
        if first and first.strip() != ",".join(HEADER):
            raise AhaError(
                f"{path} exists and is not a submission. Name another file, or delete this one first."
            )


def _check_name(path: Path) -> None:
    not_a_file = path.exists() and not path.is_file()
    if not_a_file or not path.parent.is_dir() or path.suffix.lower() in (".gz", *PARQUET, *JSON):
        raise AhaError(f"A submission cannot be written to {path}. Name a .csv file in a folder that exists.")


def write_submission(path: Path, log: Log, clickouts: Ints, orders: Iterable[Ints]) -> None:
    """Write each of these clickouts' hotels in its order. The file appears whole or not at all."""
    _check_name(path)
    with replacing(path) as partial:
        with partial.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(HEADER)
            meant = {}
            for (user, session, timestamp, step, hotels), order in zip(
                _targets(log, clickouts), orders, strict=True
            ):
                key = user, session, timestamp and to_milliseconds(timestamp), step
                if key in meant:
                    raise AhaError(
                        f"Two clickouts of session {session!r} have the same timestamp and step, "
                        "so a submission cannot tell them apart. Give each row of the log its own step."
                    )
                meant[key] = ranked = _join(hotels, order.tolist())
                writer.writerow([_escape(user), _escape(session), _escape(timestamp), step, _escape(ranked)])
        _check_reads_back(partial, meant)


def _targets(log: Log, clickouts: Ints) -> Iterator[tuple[Any, ...]]:
    table = log.text.select([*KEYS, "impressions"]).take(log.clickouts["event"][clickouts])
    for batch in table.to_batches(BLOCK_ROWS):
        yield from zip(*batch.to_pydict().values(), strict=True)


def _join(hotels: list[str], order: list[int]) -> str:
    if sorted(order) != list(range(len(hotels))):
        raise ValueError(f"{order} is not an order of {len(hotels)} hotels")
    ranked = " ".join([hotels[position] for position in order])
    if len(ranked.split()) != len(hotels):
        spaced = next(hotel for hotel in hotels if len(hotel.split()) != 1)
        raise AhaError(
            f"The hotel id {spaced!r} holds a space, which separates the hotels of a submission. "
            "Use ids without spaces."
        )
    return ranked


def _check_reads_back(path: Path, meant: dict[Key, str]) -> None:
    """JSON and Parquet can hold ids that CSV cannot, such as one with a carriage return."""
    try:
        for (key, ranked), entry in zip(meant.items(), _read_answers(path), strict=True):
            if (key, ranked) != (entry.key, entry.value):
                raise AhaError(f"those of session {key[1]!r} would change.")
    except AhaError as error:
        cause = str(error).removeprefix(f"{path}, ")
        raise AhaError(f"A submission cannot carry these ids: {cause} Use plainer ids.") from None


def _escape(text: str | None) -> str | None:
    return f"'{text}" if text and FORMULA.match(text) else text


def _unescape(text: str | None) -> str | None:
    return text[1:] if text and text[0] == "'" and FORMULA.match(text, 1) else text


def score_submission(submission: Path, truth: Path) -> Score:
    """The mean over the truth's targets of 1 / (rank of the clicked hotel), or 0 where it has no rank."""
    answers, targets = list(_read_answers(submission)), list(_read_targets(truth))
    if not targets:
        raise AhaError(f"{truth} holds no target. Give the clickouts with the hotels that were clicked.")
    targets = list(_index(targets, range(len(KEYS))).values())
    if not answers:
        return Score(0.0, len(targets), len(targets))
    shared = sorted(_filled(answers) & _filled(targets))
    answered = _index(answers, shared)
    total, missing = 0.0, 0
    for key, target in _index(targets, shared).items():
        if key not in answered:
            missing += 1
        elif target.value in (hotels := answered[key].value.split()):
            total += 1 / (hotels.index(target.value) + 1)
    return Score(total / len(targets), len(targets), missing)


def _filled(entries: list[Entry]) -> set[int]:
    return {i for i in range(len(KEYS)) if any(entry.key[i] is not None for entry in entries)}


def _index(entries: list[Entry], parts: Sequence[int]) -> dict[Key, Entry]:
    """Entries by these parts of their keys. An exact copy counts once."""
    index: dict[Key, Entry] = {}
    for entry in entries:
        first = index.setdefault(tuple(entry.key[i] for i in parts), entry)
        if (first.key, first.value) != (entry.key, entry.value):
            names = ", ".join(KEYS[i] for i in parts)
            raise AhaError(
                f"{entry.where} and {first.where} differ, but have the same {names}. "
                "Give each target one row, with its timestamp and step in both files."
            )
    return index


def _keys(rows: Rows, read: Callable[[str | None], str | None] = lambda text: text) -> Iterator[Key]:
    users, sessions = (read_ids(rows, name).map(read, object) for name in ("user_id", "session_id"))
    timestamps, steps = read_timestamps(read_text(rows, "timestamp")), read_steps(rows)
    return zip(
        users,
        sessions,
        [None if timestamp == NO_TIMESTAMP else timestamp for timestamp in timestamps.tolist()],
        [None if step == NO_STEP else step for step in steps.tolist()],
        strict=True,
    )


def _read_answers(path: Path) -> Iterator[Entry]:
    for rows in read_rows([path], SUBMISSION, Counter()):
        cells = read_ids(rows, "item_recommendations", hotels=True)
        alone = (cells.lengths == 1).repeat(cells.lengths)
        listlike = (alone & cells.match("[|,;]")) | cells.match("[|,;]$")
        cells.forbid(listlike, "looks like a list. Separate the hotels with spaces alone.")
        lists = pc.binary_join(cells.by_row(cells.values.fill_null("unknown").take(cells.codes)), " ")
        for line, key, hotels in zip(rows.lines, _keys(rows, _unescape), lists.to_pylist(), strict=True):
            ranked = _unescape(hotels)
            if key[1] is not None:
                yield Entry(key, ranked or "", rows.source.where(line))
            elif ranked:
                rows.source.fail(line, "no session id. Give every row a session_id.")


def _read_targets(path: Path) -> Iterator[Entry]:
    for rows in read_rows([path], TRUTH, Counter()):
        # A whole log may be the truth, and then only its clickouts are targets.
        actions = read_text(rows, "action_type")
        clicks = ~actions.given | actions.map(
            lambda name: ACTIONS.get(str(name).lower()) is Action.CLICKOUT, bool
        )
        hotels = read_ids(rows, "reference", hotels=clicks).text().to_pylist()
        for line, key, hotel, click in zip(rows.lines, _keys(rows), hotels, clicks, strict=True):
            if click and (key[1] is None) != (hotel is None):
                rows.source.fail(
                    line, "a target needs a session_id and, as its reference, the hotel clicked."
                )
            if click and hotel:
                yield Entry(key, hotel, rows.source.where(line))
