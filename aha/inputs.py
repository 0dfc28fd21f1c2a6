"""Read logs and hotels, and say what was left out or does not fit."""

from collections import Counter
from pathlib import Path

import numpy as np

from aha.arguments import Data, Logs
from aha.frames import as_file, as_files, paths_among
from ranker.bundle.bundle import Bundle
from ranker.ids import NONE
from ranker.site import NO_SITE, Site
from ranker.tables import Tables
from training.dataset.hotels import hotels_of, with_journals_catalogue
from training.dataset.vocabulary import NO_HOTELS
from training.logs import read_hotels, read_journal, read_log
from training.logs.formats import print_passed_over
from training.logs.layouts import HOTELS, LOG, Layout, named_by
from training.logs.log import Hotels, Log
from training.logs.rows import Tally
from training.progress import console, print_counts, progress

FAR_PRICES = 3  # times higher or lower; seasons and cities move the typical price by less
BUSY_SESSIONS, BUSY_SHARE = 20, 0.2  # more than both of these is much for one visitor


def load_log(given: Logs, site: Site = NO_SITE, *, keep_text: bool = False) -> Log:
    with as_files(given, "log") as paths:
        with progress("Reading the log"):
            log = read_log(paths, keep_text=keep_text, site=site)
        print_passed_over(paths, LOG.under(site))
    return _described(log, site)


def load_with_hotels(given: Logs, hotels: Hotels, site: Site) -> tuple[Log, Hotels]:
    """A journal also has the changes that were made to the hotels."""
    log, hotels = with_journals_catalogue(load_log(given, site), hotels, paths_among(given))
    _print_idle_categories(log, hotels, site)
    return log, hotels


def _print_idle_categories(log: Log, hotels: Hotels, site: Site) -> None:
    """No error, as such a column may be one that only later requests will send."""
    names = [*(log.names[column].partition(".")[2] for column in log.columns.tolist()), *hotels.columns]
    if idle := [entry for entry in site.learn.categories if not named_by(entry, names)]:
        console.print(f"  no column that is learnt matches these categories: {', '.join(idle)}")


def load_journal(folder: Path) -> Log:
    with progress("Reading the journal"):
        log = read_journal(folder)
    return _described(log, NO_SITE)


def _described(log: Log, site: Site) -> Log:
    print_counts(len(log.events), len(log.clickouts), log.dropped)
    if log.unknown_actions:
        names = ", ".join(map(repr, log.unknown_actions))
        console.print(f"  unknown actions: {names}. To learn from one, name it in the site file.")
    _print_columns(list(log.headers.values()), LOG.under(site))
    _print_busy_user(log)
    return log


def _print_columns(headers: list[list[str]], layout: Layout) -> None:
    """A column that no file has is absent from them all, even from a table that would not miss it."""
    read = {name for header in headers for name in layout.shape_of(header).ours(header).values()}
    absent = Counter(name for header in headers for name in layout.absent(header))
    absent = Counter({name: count if name in read else len(headers) for name, count in absent.items()})
    ignored = Counter(name for header in headers for name in dict.fromkeys(layout.ignored(header)))
    for title, files in (("absent", absent), ("ignored", ignored)):
        names = [
            name if count == len(headers) else f"{name} ({count} of {len(headers)} files)"
            for name, count in files.items()
        ]
        if names:
            console.print(f"  {title} columns: {', '.join(names)}", markup=False)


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


def load_hotels(items: Data | None, site: Site = NO_SITE) -> Hotels:
    if items is None:
        return NO_HOTELS
    tally = Tally()
    with as_file(items, "items") as path:
        with progress("Reading the hotels"):
            hotels = read_hotels(path, tally, site=site)
        for reason, count in tally.dropped.most_common():
            console.print(f"  dropped {count:,}: {reason}")
        for label, reason in tally.left_out.items():
            console.print(f"  left out {label}: {reason}")
        print_passed_over([path], HOTELS.under(site))
    return hotels


def hotels_after(bundle: Bundle | None, items: Data | None, site: Site) -> Hotels:
    """Those given, or else the bundle's."""
    return hotels_of(bundle.tables, bundle.schema) if bundle and items is None else load_hotels(items, site)


def print_hotels_found(log: Log, hotels: Hotels, items: Data | None) -> None:
    """Few is no error: a hotel file may well be a sample."""
    if items is not None and len(listed := np.setdiff1d(log.impressions, [NONE])):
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
