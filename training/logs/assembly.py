"""Join a log's chunks: each event once, in order."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ranker.arrays import Doubles, Ints, Records, offsets, spans
from ranker.errors import AhaError
from ranker.events import UNLISTED, Action
from ranker.ids import hash_hotel, hash_name
from ranker.site import NO_SITE, Site
from training.logs.arrays import Arrays, Pile, unit_of
from training.logs.chunks import NOT_LISTED, Chunk, Stream, clean
from training.logs.formats import read_rows
from training.logs.headers import are_only_shown, check_headers
from training.logs.layouts import HOTELS_AMONG_LOGS, LOG, SEARCHES, is_learnt
from training.logs.log import CLICKOUT, Log
from training.logs.ordering import follow, order_of
from training.logs.outcomes import join_tables
from training.logs.rows import Arrow, Tally
from training.logs.search_rows import clean_searches
from training.logs.strangers import Sharing
from training.logs.table_text import text_of

NO_LIST = "clickout without a list"
NAMED_ACTIONS = 10  # of the unknown ones


@dataclass
class Reading:
    """What reading has found besides the rows."""

    site: Site = NO_SITE
    tally: Tally = field(default_factory=Tally)
    dropped: Counter[str] = field(default_factory=Counter)  # rows that had no fault
    simulated: bool = False
    clock_ids: bool = False
    names: dict[int, str] = field(default_factory=dict)
    headers: dict[Path, list[str]] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)  # as in `searches.Places`
    texts: list[Arrow] = field(default_factory=list)

    def chunks(
        self, paths: Sequence[Path], keep_text: bool = False, first_number: int = 0
    ) -> Iterator[Chunk]:
        hash_once = functools.cache(hash_hotel.__wrapped__)  # its own cache is sized for serving
        log, hotels = LOG.under(self.site), HOTELS_AMONG_LOGS.under(self.site)
        for rows in read_rows(paths, log, self.tally, beside=hotels, first_number=first_number):
            source = rows.source
            if source.layout.kind == SEARCHES.kind:
                chunk = clean_searches(rows, hash_once, keep_text)
            else:
                chunk = clean(rows, hash_once, keep_text)
            self.texts.append(chunk.text)
            self.names |= chunk.names | {hash_name(label): label for label in filter(is_learnt, chunk.arrays)}
            self.headers[source.path] = source.header
            self.files[source.number] = f"{source.path}, {source.unit}"
            self.simulated |= chunk.simulated
            self.clock_ids |= chunk.clock_ids
            yield chunk
        hash_once.cache_clear()
        pa.default_memory_pool().release_unused()


def read_plain_log(paths: Sequence[Path], *, keep_text: bool = False, site: Site = NO_SITE) -> Log:
    """With `keep_text` the log is read to be ranked, so searches without any outcomes are its targets."""
    reading, piles = Reading(site), defaultdict[Stream, Pile](Pile)
    for chunk in reading.chunks(paths, keep_text):
        piles[chunk.stream].add(chunk.arrays)
    targets = keep_text and are_only_shown(reading.headers.values(), site)
    check_headers(reading.headers, site, targets=targets)
    if has_tables := bool(piles.keys() - {"log"}):
        if keep_text and "log" in piles:
            raise AhaError(
                "This command cannot read logs in trivago's format together with tables of hotels shown. "
                "Name the files of one kind."
            )
        tables = piles["searches"].take(), piles["events"].take()
        piles["log"].add(join_tables(*tables, reading.files, reading.tally, reading.dropped, targets=targets))
        reading.tally.require_stray()
    arrays = piles["log"].take()
    if not len(arrays.get("events", ())):
        raise empty_log(paths, reading.tally.dropped + reading.dropped)
    log, order = assemble(arrays, reading)
    Sharing.of(log).require_own_sessions(clock_ids=reading.clock_ids)
    if not keep_text:
        return log
    texts = reading.texts
    return replace(log, text=text_of(log, texts) if has_tables else pa.concat_tables(texts).take(order))


def empty_log(paths: Sequence[Path], dropped: Counter[str]) -> AhaError:
    advice = f"Rows were dropped for: {', '.join(dropped)}." if dropped else "Check the path."
    return AhaError(f"The log is empty: no event in {', '.join(map(str, paths))}. {advice}")


def assemble(arrays: Arrays, reading: Reading) -> tuple[Log, Ints]:
    """The log of whole sessions, and the rows that its events were. It empties `arrays`, to free them."""
    dropped = reading.tally.dropped + reading.dropped
    order = order_of(arrays, dropped)
    at, arrivals = follow(order, arrays["events"]["action"] == Action.CLICKOUT)
    events, sessions = arrays.pop("events").take(order), arrays.pop("sessions")[order]
    clickouts, lists, hotels, filters = _clickouts(events, at, arrays.pop("shown"), arrivals, dropped)
    labels = sorted(filter(is_learnt, arrays), key=hash_name)
    log = Log(
        events=events,
        sessions=sessions,
        users=arrays.pop("users")[order],
        clickouts=clickouts,
        impressions=arrays.pop("impressions")[hotels],
        prices=arrays.pop("prices")[hotels],
        filters=arrays.pop("filters")[filters],
        columns=np.array(list(map(hash_name, labels)), np.int64),
        values=_values(
            arrays, labels, lists.repeat(clickouts["hotels_stop"] - clickouts["hotels_start"]), hotels
        ),
        dropped=+dropped,
        simulated=reading.simulated,
        names=reading.names,
        headers=reading.headers,
        unknown_actions=tuple(name for name, _ in reading.tally.unknown_actions.most_common(NAMED_ACTIONS)),
    )
    return log, order


def _values(arrays: Arrays, labels: Sequence[str], lists: Ints, hotels: Ints) -> Doubles:
    """A row for each of `hotels`, which is in the list at the same place of `lists`."""
    values = np.empty((len(hotels), len(labels)))
    for place, label in enumerate(labels):
        values[:, place] = arrays.pop(label)[lists if unit_of(label) == "lists" else hotels]
    return values


def _clickouts(
    events: Records, at: Ints, shown: Records, arrivals: Ints, dropped: Counter[str]
) -> tuple[Records, Ints, Ints, Ints]:
    """The usable ones among the clickouts `events[at]`, which are `shown[arrivals]`.

    With them come the indices of their lists, hotels and filters, in the arrays as they arrived.
    """
    has_list = shown["hotels"][arrivals] > 0
    usable = has_list & (shown["hidden"][arrivals] | (events["position"][at] != UNLISTED))
    dropped[NO_LIST] = int((~has_list).sum())
    dropped[NOT_LISTED.reason] = int((has_list & ~usable).sum())
    arrivals = arrivals[usable]
    clickouts = np.zeros(len(arrivals), CLICKOUT)
    clickouts["event"] = at[usable]
    for name in ("platform", "city", "device", "search", "hidden", "in_row", "shown_at"):
        clickouts[name] = shown[name][arrivals]

    def gather(part: str) -> Ints:
        before, after = offsets(shown[part]), offsets(shown[part][arrivals])
        clickouts[f"{part}_start"], clickouts[f"{part}_stop"] = after[:-1], after[1:]
        return spans(before[arrivals], before[arrivals + 1])

    return clickouts, arrivals, gather("hotels"), gather("filters")
