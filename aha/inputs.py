"""Read a command's files, and say what was left out."""

from collections.abc import Sequence
from pathlib import Path

from training.logs import read_hotels, read_journal, read_log
from training.logs.log import Hotels, Log
from training.progress import console, stage
from training.vocabulary import NO_HOTELS


def load_log(paths: Sequence[Path], *, keep_text: bool = False) -> Log:
    with stage("Reading the log"):
        log = read_log(paths, keep_text=keep_text)
    return _described(log)


def load_journal(folder: Path) -> Log:
    with stage("Reading the journal"):
        log = read_journal(folder)
    return _described(log)


def _described(log: Log) -> Log:
    console.print(f"{len(log.events):,} events, {len(log.clickouts):,} usable clickouts")
    for reason, count in log.dropped.most_common():
        console.print(f"  dropped {count:,}: {reason}")
    return log


def load_hotels(path: Path | None) -> Hotels:
    if path is None:
        return NO_HOTELS
    with stage("Reading the hotels"):
        return read_hotels(path)
