"""Read a command's files, and say what was left out or does not fit."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ranker.ids import NONE
from ranker.tables import Tables
from training.dataset.vocabulary import NO_HOTELS
from training.logs import read_hotels, read_journal, read_log
from training.logs.formats import print_passed_over
from training.logs.layouts import HOTELS, LOG
from training.logs.log import Hotels, Log
from training.logs.rows import Tally
from training.progress import console, print_counts, progress

FAR_PRICES = 3  # times higher or lower; seasons and cities move the typical price by less
BUSY_SESSIONS, BUSY_SHARE = 20, 0.2  # more than both of these is much for one visitor


def load_log(paths: Sequence[Path], *, keep_text: bool = False) -> Log:
    with progress("Reading the log"):
        log = read_log(paths, keep_text=keep_text)
    print_passed_over(paths, LOG)
    return _described(log)


def load_journal(folder: Path) -> Log:
    with progress("Reading the journal"):
        log = read_journal(folder)
    return _described(log)


def _described(log: Log) -> Log:
    print_counts(len(log.events), len(log.clickouts), log.dropped)
    for title, find in (("absent", LOG.absent), ("ignored", LOG.ignored)):
        files = Counter(name for header in log.headers.values() for name in dict.fromkeys(find(header)))
        total = len(log.headers)
        names = [
            name if count == total else f"{name} ({count} of {total} files)" for name, count in files.items()
        ]
        if names:
            console.print(f"  {title} columns: {', '.join(names)}", markup=False)
    _print_busy_user(log)
    return log


def _print_busy_user(log: Log) -> None:
    """A site may have a placeholder of its own, which nothing tells from a bot or a tester."""
    at = log.clickouts["event"]
    users = log.users[at[np.unique(log.sessions[at], return_index=True)[1]]]
    most = np.unique(users[users != NONE], return_counts=True)[1].max(initial=0)
    if most > max(BUSY_SESSIONS, BUSY_SHARE * len(users)):
        console.print(
            f"  one user_id has {most:,} of the {len(users):,} sessions with a click. If it stands for "
            "anonymous visitors, leave it empty, in the log and in requests."
        )


def load_hotels(path: Path | None) -> Hotels:
    if path is None:
        return NO_HOTELS
    tally = Tally()
    with progress("Reading the hotels"):
        hotels = read_hotels(path, tally)
    for reason, count in tally.dropped.most_common():
        console.print(f"  dropped {count:,}: {reason}")
    print_passed_over([path], HOTELS)
    return hotels


def print_hotels_found(log: Log, hotels: Hotels, path: Path | None) -> None:
    """Few is no error: a hotel file may well be a sample."""
    if path is not None and len(listed := np.setdiff1d(log.impressions, [NONE])):
        found = int(np.isin(listed, hotels.ids, assume_unique=True).sum())
        advice = " Check that its item_id is spelt as in impressions." if 2 * found < len(listed) else ""
        share = found / len(listed)
        console.print(
            f"The hotel file has {found:,} of the {len(listed):,} listed hotels ({share:.1%}).{advice}"
        )


def print_price_shift(log: Log, tables: Tables) -> None:
    if len(prices := log.prices[~np.isnan(log.prices)]):
        ours, trained = np.log1p(prices).mean(dtype=np.float64), tables.overall["log_price"][0]
        if abs(ours - trained) > np.log(FAR_PRICES):
            console.print(
                f"A typical price is {np.expm1(ours):,.2f} in this log, but was {np.expm1(trained):,.2f} in "
                "training. Give prices in the training log's currency and unit, or the ranking suffers."
            )
