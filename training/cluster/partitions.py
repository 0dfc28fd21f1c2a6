"""Partition a log by user, in tasks that each hold a bounded part of it.

The rows of hotels shown and of events tables first meet in a bucket by their search, and become events with
lists. Events go to a bucket by their session, since one need not name its user. Whole sessions then go to
their owner's partition. Where a session has a second user, that user's clickouts are also copied, without
their lists, to each partition that needs them as history.
"""

import itertools
import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ranker.arrays import Array, Ints, spans
from ranker.bundle.folder import load_arrays, save_arrays
from ranker.events import Action
from ranker.ids import NONE
from ranker.lists import Lists
from ranker.site import NO_SITE, Site
from training.cluster.shuffle import Parcel, by_receiver, receive, send
from training.dataset.bookings import count_bookings
from training.dataset.counts import total
from training.dataset.examples import Examples, examples_of, owners_of
from training.dataset.split import Census, bounded
from training.logs.arrays import Arrays, Picker, Pile, join
from training.logs.assembly import Reading, assemble, empty_log
from training.logs.chunks import Stream
from training.logs.headers import check_headers
from training.logs.ordering import order_of
from training.logs.outcomes import join_tables
from training.logs.rows import Tally
from training.logs.strangers import Sharing
from training.logs.streams import is_plain_text

PARTITION_EVENTS = 2_000_000
PARTITION_BYTES = 256 << 20  # which long lists with many columns reach first
BUCKET_BYTES = 256 << 20  # of text
COMPRESSION = 10  # how much larger than its file a compressed log's text is taken to be
PARCEL_CHUNKS = 8
COLUMNS = [column.name for column in fields(Examples) if column.name != "lists"]

Spread = Callable[[str, Callable[[int], Any], range], Iterator[Any]]  # runs a task for each number


@dataclass(frozen=True)
class Account:
    """What some tasks found, and the files that they wrote."""

    events: int = 0
    clickouts: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    simulated: bool = False
    names: dict[int, str] = field(default_factory=dict)
    parcels: list[tuple[Stream, Parcel]] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    clock_ids: bool = False
    sharing: Sharing = field(default_factory=Sharing)
    headers: dict[Path, list[str]] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)
    bookings: int = 0

    def of(self, stream: Stream) -> list[Parcel]:
        return [parcel for kind, parcel in self.parcels if kind == stream]

    def __add__(self, other: "Account") -> "Account":
        return Account(
            self.events + other.events,
            self.clickouts + other.clickouts,
            self.dropped + other.dropped,
            self.simulated or other.simulated,
            self.names | other.names,
            self.parcels + other.parcels,
            self.tally + other.tally,
            self.clock_ids or other.clock_ids,
            self.sharing + other.sharing,
            self.headers | other.headers,
            self.files | other.files,
            self.bookings + other.bookings,
        )


def partition(
    files: Sequence[Path], workers: int, folder: Path, spread: Spread, site: Site = NO_SITE
) -> dict[str, Any]:
    """Write each partition's labelled clicks into a numbered folder, and say what the log holds."""
    text = sum(file.stat().st_size * (1 if is_plain_text(file) else COMPRESSION) for file in files)
    buckets = _for_workers(text / BUCKET_BYTES, workers)
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as name:
        post, numbers = Path(name), range(len(files))
        read = total(spread("Reading the log", lambda i: _read(files[i], i, site, buckets, post), numbers))
        check_headers(read.headers, site)
        if read.of("searches") or read.of("events"):
            tables = read
            read += total(
                spread("Joining searches", lambda i: _join(tables, i, buckets, post), range(buckets))
            )
        read.tally.require_stray()
        dropped, parcels = read.tally.dropped + read.dropped, read.of("log")
        if not read.events:
            raise empty_log(files, dropped)
        count = _for_workers(max(read.events / PARTITION_EVENTS, _size(parcels) / PARTITION_BYTES), workers)
        surveys = spread("Finding users", lambda i: _survey(parcels, i, count), range(buckets))
        accounts, away = zip(*surveys, strict=True)
        kept = total(accounts)
        kept.sharing.require_own_sessions(clock_ids=read.clock_ids)
        strays = np.unique(np.concatenate(away), axis=0)

        def deal(bucket: int) -> Parcel:
            return send(post / f"bucket-{bucket}", _deal(_sessions(parcels, bucket), strays, count))

        dealt = list(spread("Dealing sessions", deal, range(buckets)))
        found = list(spread("Partitioning", lambda i: _settle(dealt, i, folder / str(i)), range(count)))
    total(found).require_enough()
    return {
        "partitions": [str(index) for index in range(count) if found[index].clicks],
        "events": kept.events,
        "clickouts": kept.clickouts,
        "bookings": kept.bookings,
        "census": asdict(total(found)),
        "dropped": dropped + kept.dropped,
        "simulated": read.simulated,
        "names": list(read.names.items()),
    }


def load_partition(folder: Path) -> Examples:
    columns = {name: np.load(folder / f"{name}.npy") for name in COLUMNS}
    return Examples(load_arrays(folder / "lists", Lists), **columns)


def _for_workers(least: float, workers: int) -> int:
    return workers * max(1, math.ceil(least / workers))


def _size(parcels: Sequence[Parcel]) -> int:
    return sum(parcel.path.stat().st_size for parcel in parcels)


def _read(file: Path, number: int, site: Site, buckets: int, post: Path) -> Account:
    """Stream one file, of any size, into the buckets."""
    reading, sent = Reading(site), Account()
    chunks = reading.chunks([file], first_number=number)
    while True:
        piles = defaultdict[Stream, Pile](Pile)
        for chunk in itertools.islice(chunks, PARCEL_CHUNKS):
            piles[chunk.stream].add(chunk.arrays)
        if not piles:
            break
        for stream, pile in piles.items():
            sent += _send(stream, pile.take(), buckets, post / f"file-{number}-{len(sent.parcels)}")
    return replace(
        sent,
        simulated=reading.simulated,
        names=reading.names,
        tally=reading.tally,
        clock_ids=reading.clock_ids,
        headers=reading.headers,
        files=reading.files,
    )


def _send(stream: Stream, arrays: Arrays, buckets: int, path: Path) -> Account:
    picker, events = Picker(arrays), 0
    if stream == "searches":
        pieces = map(picker.lists, by_receiver(arrays["shown"]["search"] % buckets, buckets))
    elif stream == "events":
        keys = np.where(arrays["links"]["search"] == NONE, arrays["sessions"], arrays["links"]["search"])
        pieces = map(picker.events, by_receiver(keys % buckets, buckets))
    else:
        pieces = map(picker.events, by_receiver(arrays["sessions"] % buckets, buckets))
        events = len(arrays["events"])
    return Account(events, parcels=[(stream, send(path, pieces))])


def _join(read: Account, bucket: int, buckets: int, post: Path) -> Account:
    """Turn a bucket's searches into events, and send those on by their sessions."""
    tally, dropped = Tally(), Counter[str]()
    runs, table = join(receive(read.of("searches"), bucket)), join(receive(read.of("events"), bucket))
    sent = _send(
        "log", join_tables(runs, table, read.files, tally, dropped), buckets, post / f"searches-{bucket}"
    )
    return replace(sent, tally=tally, dropped=dropped)


def _sessions(parcels: Sequence[Parcel], bucket: int) -> Arrays:
    """A bucket's sessions: each event once, in order."""
    arrays = join(receive(parcels, bucket))
    return Picker(arrays).events(order_of(arrays, Counter()))


def _homes(sessions: Ints, users: Ints, count: int) -> Ints:
    """For each event, the partition of its session's owner, so that an owner's clicks stay together."""
    distinct, session = np.unique(sessions, return_inverse=True)
    return owners_of(distinct, session, users)[session] % count


def _survey(parcels: Sequence[Parcel], bucket: int, count: int) -> tuple[Account, Array]:
    """A bucket's account, and each (user, partition) where the user clicks away from their own."""
    log, _ = assemble(join(receive(parcels, bucket)), Reading())
    at = np.flatnonzero((log.events["action"] == Action.CLICKOUT) & (log.users != NONE))
    users, homes = log.users[at], _homes(log.sessions, log.users, count)[at]
    strays = np.unique(np.c_[users, homes][homes != users % count], axis=0)
    counts = len(log.events), len(log.clickouts), log.dropped
    return Account(*counts, sharing=Sharing.of(log), bookings=count_bookings(log.events)), strays


def _deal(arrays: Arrays, strays: Array, count: int) -> Iterator[Arrays]:
    """Each partition's piece of a bucket."""
    homes = _homes(arrays["sessions"], arrays["users"], count)
    at = np.flatnonzero((arrays["events"]["action"] == Action.CLICKOUT) & (arrays["users"] != NONE))
    users, known = arrays["users"][at], np.ascontiguousarray(strays[:, 0])
    starts, stops = known.searchsorted(users, "left"), known.searchsorted(users, "right")
    copies, wanted_in = (
        np.r_[at, at.repeat(stops - starts)],
        np.r_[users % count, strays[spans(starts, stops), 1]],
    )
    away = wanted_in != homes[copies]
    copies, picker = copies[away], Picker(arrays)
    for residents, guests in zip(by_receiver(homes, count), by_receiver(wanted_in[away], count), strict=True):
        yield join([picker.events(residents), picker.events(np.sort(copies[guests]), bare=True)])


def _settle(parcels: Sequence[Parcel], index: int, folder: Path) -> Census:
    log, _ = assemble(join(receive(parcels, index)), Reading())
    if not len(log.clickouts):
        return Census(0, 0, 0, 0, 0)
    examples = examples_of(log).labelled()
    kept = bounded(examples)
    folder.mkdir(exist_ok=True)
    save_arrays(folder / "lists", kept.lists)
    for name in COLUMNS:
        np.save(folder / f"{name}.npy", getattr(kept, name), allow_pickle=False)
    return Census.of(examples)
