"""Partition a log by user, in tasks that each hold a bounded part of it.

Rows go first to a bucket by their session, since a row need not name its user. Whole sessions then go to
their owner's partition. Where a session has a second user, that user's clickouts are also copied, without
their lists, to each partition that needs them as history.
"""

import itertools
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ranker.arrays import Array, Ints, spans
from ranker.bundle.folder import load_arrays, save_arrays
from ranker.events import Action
from ranker.ids import NONE
from ranker.lists import Lists
from training.cluster.shuffle import Parcel, Picker, by_receiver, receive, send
from training.dataset.counts import total
from training.dataset.examples import Examples, examples_of, owners_of
from training.dataset.split import Census
from training.logs.assembly import Arrays, Reading, assemble, empty_log, join, order_of
from training.logs.rows import Tally
from training.logs.strangers import Sharing
from training.logs.streams import is_plain_text

PARTITION_EVENTS = 2_000_000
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
    parcels: list[Parcel] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    clock_ids: bool = False
    sharing: Sharing = field(default_factory=Sharing)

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
        )


def partition(files: Sequence[Path], workers: int, folder: Path, spread: Spread) -> dict[str, Any]:
    """Write each partition's labelled clicks into a numbered folder, and say what the log holds."""
    text = sum(file.stat().st_size * (1 if is_plain_text(file) else COMPRESSION) for file in files)
    buckets = _for_workers(text / BUCKET_BYTES, workers)
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as name:
        post, numbers = Path(name), range(len(files))
        read = total(
            spread("Reading the log", lambda i: _read(files[i], buckets, post / f"file-{i}"), numbers)
        )
        read.tally.require_stray()
        if not read.events:
            raise empty_log(files, read.tally.dropped)
        count = _for_workers(read.events / PARTITION_EVENTS, workers)
        surveys = spread("Finding users", lambda i: _survey(read.parcels, i, count), range(buckets))
        accounts, away = zip(*surveys, strict=True)
        kept = total(accounts)
        kept.sharing.require_own_sessions(clock_ids=read.clock_ids)
        strays = np.unique(np.concatenate(away), axis=0)

        def deal(bucket: int) -> Parcel:
            return send(post / f"bucket-{bucket}", _deal(_sessions(read.parcels, bucket), strays, count))

        dealt = list(spread("Dealing sessions", deal, range(buckets)))
        found = list(spread("Partitioning", lambda i: _settle(dealt, i, folder / str(i)), range(count)))
    total(found).require_enough()
    return {
        "partitions": [str(index) for index in range(count) if found[index].clicks],
        "events": kept.events,
        "clickouts": kept.clickouts,
        "dropped": read.tally.dropped + kept.dropped,
        "simulated": read.simulated,
        "names": list(read.names.items()),
    }


def load_partition(folder: Path) -> Examples:
    columns = {name: np.load(folder / f"{name}.npy") for name in COLUMNS}
    return Examples(load_arrays(folder / "lists", Lists), **columns)


def _for_workers(least: float, workers: int) -> int:
    return workers * max(1, math.ceil(least / workers))


def _read(file: Path, buckets: int, prefix: Path) -> Account:
    """Stream one file, of any size, into the buckets."""
    reading, parcels, events = Reading(), list[Parcel](), 0
    chunks = reading.chunks([file])
    while arrays := join(itertools.islice(chunks, PARCEL_CHUNKS)):
        pieces = map(Picker(arrays).pick, by_receiver(arrays["sessions"] % buckets, buckets))
        parcels.append(send(Path(f"{prefix}-{len(parcels)}"), pieces))
        events += len(arrays["events"])
    return Account(
        events,
        simulated=reading.simulated,
        names=reading.names,
        parcels=parcels,
        tally=reading.tally,
        clock_ids=reading.clock_ids,
    )


def _sessions(parcels: Sequence[Parcel], bucket: int) -> Arrays:
    """A bucket's sessions: each event once, in order."""
    arrays = join(receive(parcels, bucket))
    return Picker(arrays).pick(order_of(arrays, Counter()))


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
    return Account(len(log.events), len(log.clickouts), log.dropped, sharing=Sharing.of(log)), strays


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
    for own, guests in zip(by_receiver(homes, count), by_receiver(wanted_in[away], count), strict=True):
        yield join([picker.pick(own), picker.pick(np.sort(copies[guests]), bare=True)])


def _settle(parcels: Sequence[Parcel], index: int, folder: Path) -> Census:
    log, _ = assemble(join(receive(parcels, index)), Reading())
    if not len(log.clickouts):
        return Census(0, 0, 0, 0, 0)
    examples = examples_of(log).labelled()
    folder.mkdir(exist_ok=True)
    save_arrays(folder / "lists", examples.lists)
    for name in COLUMNS:
        np.save(folder / f"{name}.npy", getattr(examples, name), allow_pickle=False)
    return Census.of(examples)
