"""Write a simulated log and its hotel file, whole or not at all, and never over real data."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np

from ranker.errors import AhaError
from training.logs.log import SIMULATED_PREFIX
from training.simulator.behaviour import Browsing
from training.simulator.catalogue import Catalogue, build_catalogue, hotel_id
from training.simulator.text import HOTELS_HEADER, LOG_HEADER, LogText, hotel_lines
from training.simulator.visitors import draw_visitors

LOG_FILE = "train.csv"
HOTELS_FILE = "item_metadata.csv"
CHUNK = 20_000  # sessions or hotels at a time
MOST_SESSIONS = 10_000_000  # over 20 GB


@dataclass(frozen=True)
class Summary:
    rows: int
    sessions: int
    clickouts: int
    hotels: int


def simulate(out: Path, sessions: int, seed: int) -> Summary:
    """Write `train.csv` and `item_metadata.csv` in `out`. The same arguments give the same bytes."""
    if not 1 <= sessions <= MOST_SESSIONS:
        raise AhaError(f"cannot simulate {sessions:,} sessions. Ask for 1 to {MOST_SESSIONS:,}.")
    if not 0 <= seed < 2**64:
        raise AhaError(f"the seed {seed} is out of range. Give a whole number from 0 to 2**64 - 1.")
    if out.exists() and not out.is_dir():
        raise AhaError(f"{out} is a file. Name a folder for {LOG_FILE} and {HOTELS_FILE}.")
    _protect(out / LOG_FILE, LOG_HEADER, _is_simulated_event)
    _protect(out / HOTELS_FILE, HOTELS_HEADER, _is_simulated_hotel)

    catalogue = build_catalogue(sessions)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".simulating-", dir=out) as scratch:
        with Path(scratch, LOG_FILE).open("wb") as file:
            summary = _write_log(file, catalogue, sessions, seed)
        with Path(scratch, HOTELS_FILE).open("wb") as file:
            _write_hotels(file, catalogue)
        for name in (HOTELS_FILE, LOG_FILE):
            Path(scratch, name).replace(out / name)
    return summary


def _write_log(file: BinaryIO, catalogue: Catalogue, sessions: int, seed: int) -> Summary:
    rng = np.random.default_rng(seed)
    text = LogText(catalogue, seed)
    rows = clickouts = 0
    file.write(LOG_HEADER)
    for done in range(0, sessions, CHUNK):
        visitors = draw_visitors(rng, catalogue, min(CHUNK, sessions - done))
        visits = Browsing(rng, catalogue, visitors).play()
        file.write(text.lines(rng, visitors, visits))
        rows += len(visits.rows)
        clickouts += len(visits.lengths)
    return Summary(rows, sessions, clickouts, len(catalogue))


def _write_hotels(file: BinaryIO, catalogue: Catalogue) -> None:
    file.write(HOTELS_HEADER)
    for done in range(0, len(catalogue), CHUNK):
        file.write(hotel_lines(catalogue, np.arange(done, min(done + CHUNK, len(catalogue)))))


def _protect(path: Path, header: bytes, is_simulated: Callable[[int, bytes], bool]) -> None:
    """Every line is checked, because real ones may have been added to a simulated file."""
    if not path.exists():
        return
    with path.open("rb") as file:
        if file.read(len(header)) != header or not all(is_simulated(*line) for line in enumerate(file)):
            raise AhaError(
                f"{path} is not simulated, so it was left alone. Move it, or choose another folder."
            )


def _is_simulated_event(_number: int, line: bytes) -> bool:
    return line.partition(b",")[2].startswith(SIMULATED_PREFIX.encode())


def _is_simulated_hotel(number: int, line: bytes) -> bool:
    return line.startswith(b"%d," % hotel_id(number))
