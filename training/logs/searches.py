"""Searches, from their rows in any order. A run is some rows of one search that followed each other."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ranker.arrays import Array, Bools, Ints, offsets, spans
from ranker.errors import AhaError
from ranker.events import MAX_HOTELS
from ranker.ids import NONE
from training.logs.arrays import SHOWN, Arrays
from training.logs.chunks import TOO_MANY_HOTELS
from training.logs.layouts import in_scope
from training.logs.rows import Fault, Tally
from training.logs.search_rows import ASKER

REPEATED_ROW = "repeated row of a search"
UNCLICKED = "row of a search without a click"
LONG_LIST, MANY_ROWS = 5, 5_000
NEVER = np.iinfo(np.int64).max

_UNIQUE_IDS = (
    "A search_id must be unique among all visitors. If it is so only within a session, join the two into one."
)
_NOT_OF_SEARCH = "If it describes the hotel, name it under [learn] fields instead."


class Places(NamedTuple):
    """Where in the files each run of rows began, for messages."""

    askers: Array
    files: Mapping[int, str]  # each one's path and unit, by its number

    def of(self, run: int) -> str:
        return f"{self.files[self.askers['file'][run]]} {self.askers['line'][run]}"

    def note(self, tally: Tally, fault: Fault, runs: Ints, checked: int) -> None:
        tally.checked[fault] += checked
        if len(runs):
            tally.faults[fault] += len(runs)
            tally.examples.setdefault(fault, (self.of(runs[0]), ""))


def merge_searches(
    runs: Arrays, chosen: Ints, files: Mapping[int, str], tally: Tally, dropped: Counter[str]
) -> Arrays:
    """One list for each search, in the order of their ids. It empties `runs`, to free them.

    Only a search with a click in its rows, or one of the `chosen` ids, keeps its hotels.
    """
    places, of_runs = Places(runs.pop("askers"), files), runs.pop("shown")
    ids, firsts, search = np.unique(of_runs["search"], return_index=True, return_inverse=True)

    def agreed(name: str, values: Array, advice: str) -> Array:
        return _agreed(values, search, len(ids), places, f"{name} differs within one search. {advice}")

    shown, askers = np.zeros(len(ids), SHOWN), np.zeros(len(ids), ASKER)
    for name in ("session", "user"):
        askers[name] = agreed(f"{name}_id", places.askers[name], _UNIQUE_IDS)
    for name in ("platform", "city", "device"):
        shown[name] = agreed(name, of_runs[name], f"{_NOT_OF_SEARCH} Then write {name} = [] under [columns].")
    askers["has_sessions"][search[places.askers["has_sessions"]]] = True
    askers["timestamp"] = earliest(places.askers["timestamp"], search, len(ids))
    merged = {
        label: agreed(f"`{label.partition('.')[2]}`", runs.pop(label), _NOT_OF_SEARCH)
        for label in in_scope(runs, "context")
    }

    fullest = np.lexsort((-of_runs["filters"], search))[offsets(np.bincount(search))[:-1]]
    edges = offsets(of_runs["filters"])
    merged["filters"] = runs.pop("filters")[spans(edges[fullest], edges[fullest + 1])]
    shown["search"], shown["filters"] = ids, of_runs["filters"][fullest]

    owners, outcomes = search.repeat(of_runs["hotels"]), runs["outcomes"]
    wanted = np.isin(ids, chosen)
    wanted[owners[outcomes["clicked"]]] = True
    rows = np.flatnonzero(wanted[owners])
    dropped[UNCLICKED] += len(owners) - len(rows)
    rows = rows[np.lexsort((outcomes["position"][rows], owners[rows]))]
    distinct = _merge_repeats(rows, owners[rows], runs["impressions"][rows], outcomes)
    dropped[REPEATED_ROW] += int((~distinct).sum())
    rows = rows[distinct]

    lengths = np.bincount(owners[rows], minlength=len(ids))
    _require_choices(outcomes["clicked"][rows][lengths[owners[rows]] >= LONG_LIST], places)
    places.note(tally, TOO_MANY_HOTELS, firsts[lengths > MAX_HOTELS], int(wanted.sum()))
    shown["hotels"] = np.where(lengths > MAX_HOTELS, 0, lengths)
    rows = rows[lengths[owners[rows]] <= MAX_HOTELS]
    return merged | {name: runs.pop(name)[rows] for name in list(runs)} | {"shown": shown, "askers": askers}


def _require_choices(clicked: Bools, places: Places) -> None:
    """Each click gets a copy of its list, so this would also take many times the memory."""
    if len(clicked) > MANY_ROWS and clicked.mean() > 0.9:
        raise AhaError(
            f"{places.of(0)}: nearly every hotel shown is marked as clicked or booked. Give the hotels "
            "that were passed over too, and check those two columns."
        )


def earliest(timestamps: Ints, groups: Ints, count: int) -> Ints:
    """Of each group's timestamps that are known, or else 0."""
    firsts = np.full(count, NEVER)
    np.minimum.at(firsts, groups, np.where(timestamps > 0, timestamps, NEVER))
    return np.where(firsts == NEVER, 0, firsts)


def _agreed(values: Array, search: Ints, count: int, places: Places, cause: str) -> Array:
    """Each search's one value, which only some of its rows need give."""
    is_float = values.dtype.kind == "f"
    given = np.flatnonzero(~np.isnan(values) if is_float else values != NONE)
    agreed = np.full(count, np.nan if is_float else NONE, values.dtype)
    agreed[search[given[::-1]]] = values[given[::-1]]
    if len(others := given[values[given] != agreed[search[given]]]):
        first = given[search[given] == search[others[0]]][0]
        raise AhaError(f"{places.of(first)} and {places.of(others[0])}: {cause}")
    return agreed


def _merge_repeats(rows: Ints, owners: Ints, hotels: Ints, outcomes: Array) -> Bools:
    """Which rows are the first of their hotel in their search. Those get the outcomes of the others."""
    distinct = np.ones(len(rows), bool)
    if np.diff(np.sort((owners ^ hotels)[hotels != NONE])).all():  # far quicker than what follows
        return distinct
    order = np.lexsort((hotels, owners))
    begins = np.r_[True, (np.diff(owners[order]) != 0) | (np.diff(hotels[order]) != 0)]
    begins |= hotels[order] == NONE
    starts, ordered = np.flatnonzero(begins), rows[order]
    for name, combine in (("clicked", np.logical_or), ("booked", np.logical_or), ("value", np.fmax)):
        outcomes[name][ordered[starts]] = combine.reduceat(outcomes[name][ordered], starts)
    distinct[order] = begins
    return distinct
