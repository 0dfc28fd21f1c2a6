"""Plain logs and journals, read as one log."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ranker.arrays import Array, Ints
from ranker.errors import AhaError
from ranker.journal.entries import files_in
from ranker.journal.erasures import Erased, find_erased
from ranker.lists import with_columns
from ranker.site import NO_SITE, Site
from training.logs.assembly import read_plain_log
from training.logs.formats import sort_sources
from training.logs.journal.reading import log_of
from training.logs.log import Log
from training.logs.ordering import follow, order_of

ERASED = "event of an erased session or user"


def read_log(paths: Sequence[Path], *, keep_text: bool = False, site: Site = NO_SITE) -> Log:
    """Read files and folders as one log. With `keep_text`, `Log.text` holds each event as written."""
    plain, files, folders = sort_sources(paths, site)
    if not folders:
        return read_plain_log(plain, keep_text=keep_text, site=site)
    if keep_text:
        raise AhaError(
            "This command reads plain logs. A journal is for `aha train`, `evaluate` and `compare`."
        )
    erased = find_erased(folders)  # in the whole folder, even if only some of its files are named
    log = log_of(files, erased)
    return _in_order(_joined(log, read_plain_log(plain, site=site)) if plain else log, erased)


def read_journal(folder: Path) -> Log:
    """A journal alone, whatever else lies in its folder. It may be empty."""
    erased = find_erased([folder])
    return _in_order(log_of(files_in(folder), erased), erased)


def _joined(journal: Log, plain: Log) -> Log:
    """One after the other, so that of a click that is in both, the journal's counts."""
    later = plain.clickouts.copy()
    later["event"] += len(journal.events)
    for part, before in (("hotels", journal.impressions), ("filters", journal.filters)):
        later[f"{part}_start"] += len(before)
        later[f"{part}_stop"] += len(before)

    def both(name: str) -> Array:
        return np.concatenate([getattr(journal, name), getattr(plain, name)])

    assert journal.served
    columns = np.union1d(journal.columns, plain.columns)
    return Log(
        events=both("events"),
        sessions=both("sessions"),
        users=both("users"),
        clickouts=np.concatenate([journal.clickouts, later]),
        impressions=both("impressions"),
        prices=both("prices"),
        filters=both("filters"),
        columns=columns,
        values=np.concatenate([with_columns(log.values, log.columns, columns) for log in (journal, plain)]),
        dropped=journal.dropped + plain.dropped,
        simulated=journal.simulated or plain.simulated,
        names=journal.names | plain.names,
        headers=plain.headers,
        unknown_actions=plain.unknown_actions,
        served=journal.served.padded(len(later)),
    )


def _in_order(log: Log, erased: Erased) -> Log:
    """Each event once, by (session, timestamp, step, arrival), and none of an erased visitor."""
    sessions = np.r_[_hashes(erased.sessions), log.sessions[np.isin(log.users, _hashes(erased.users))]]
    gone = np.isin(log.sessions, sessions)
    kept, dropped = np.flatnonzero(~gone), log.dropped + Counter({ERASED: int(gone.sum())})
    listed = np.zeros(len(gone), bool)  # of a clickout's copies, one that has a list is kept
    listed[log.clickouts["event"]] = True
    order = kept[
        order_of({"events": log.events[kept], "sessions": log.sessions[kept]}, dropped, listed[kept])
    ]
    places, numbers = follow(order, listed)
    usable = np.argsort(log.clickouts["event"])[numbers]
    clickouts = log.clickouts[usable]
    clickouts["event"] = places
    assert log.served
    return replace(
        log,
        events=log.events[order],
        sessions=log.sessions[order],
        users=log.users[order],
        clickouts=clickouts,
        dropped=+dropped,
        served=log.served.take(usable),
    )


def _hashes(hashes: set[int]) -> Ints:
    return np.fromiter(hashes, np.int64, len(hashes))
