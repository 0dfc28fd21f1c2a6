"""Write a submission that reads back exactly."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ranker.arrays import Ints
from ranker.disk import replacing
from ranker.errors import AhaError
from ranker.timestamps import to_milliseconds
from training.evaluation.submission.format import HEADER, KEYS, Key, escape, read_answers
from training.logs import Log
from training.logs.streams import JSON, PARQUET

BLOCK_ROWS = 10_000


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
                writer.writerow([escape(user), escape(session), escape(timestamp), step, escape(ranked)])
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
        for (key, ranked), entry in zip(meant.items(), read_answers(path), strict=True):
            if (key, ranked) != (entry.key, entry.value):
                raise AhaError(f"those of session {key[1]!r} would change.")
    except AhaError as error:
        cause = str(error).removeprefix(f"{path}, ")
        raise AhaError(f"A submission cannot carry these ids: {cause} Use plainer ids.") from None
