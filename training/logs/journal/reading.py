"""Journal files as a log, whose clickouts remember the rankings that led to them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ranker.arrays import Ints
from ranker.events import EVENT, site_code
from ranker.ids import NONE, hash_id, hash_name
from ranker.journal.entries import Entry, session_of, skim, user_of
from ranker.journal.erasures import Erased
from ranker.lists import CONTEXT, Lists
from training.logs.journal.clicks import CLICKED_AGAIN, REPLAYED, TORN, UNJOINED, Click, Clicks
from training.logs.journal.columns import Columns
from training.logs.journal.entries import (
    answer_of,
    is_replayed,
    list_of,
    record_of,
    scan_events,
    skim_rankings,
)
from training.logs.journal.rankings import Ranking
from training.logs.journal.served import Packed, ServedRankings, stack
from training.logs.log import CLICKOUT, SIMULATED_PREFIX, Log

DEGRADED = "click on a degraded ranking"


def log_of(files: Sequence[Path], erased: Erased) -> Log:
    """Its events are in order of arrival, with their repeats. Only the lists that led to a click are kept."""
    journal = _Journal(erased)
    journal.dropped[TORN] = scan_events(files, journal.add_event)
    skim_rankings(files, journal.offer)
    journal.join()
    skim(files, rank=journal.add_ranking)
    return journal.log()


class _Journal:
    def __init__(self, erased: Erased) -> None:
        self.dropped = Counter[str]()
        self._clicks, self._columns = Clicks(), Columns()
        self._erased, self._served = erased, ServedRankings()
        self._events, self._arrivals = bytearray(), bytearray()
        self._names: dict[int, str] = {}
        self._simulated = False
        self._rows: dict[Click, int] = {}  # its index among the events
        self._lists_in_clickouts: dict[Click, Packed] = {}
        self._wanted: dict[tuple[int, str], Ranking] = {}  # by session and request id
        self._users: dict[Ranking, int] = {}

    def add_event(self, event: Entry, file: int) -> None:
        if is_replayed(event):
            self.dropped[REPLAYED] += 1
            return
        # An erased visitor's events stay for now: they tell which sessions of a plain log must go too.
        if not self._erased.covers(event) and (click := self._clicks.add(event, file)):
            self._rows[click] = len(self._events) // EVENT.itemsize
            if click.shown is not None:
                self._lists_in_clickouts[click] = Packed.of(self._list_of(event))
        self._events += record_of(event).tobytes()
        self._arrivals += np.array([event["at"], session_of(event), user_of(event)], np.int64).tobytes()
        self._simulated |= event["session_id"].startswith(SIMULATED_PREFIX)
        if "about_hotel" in event:
            self._names[site_code(event["action_type"])] = event["action_type"]

    def offer(self, line: Entry, file: int) -> None:
        if self._clicks.has_clicks(line):
            self._clicks.offer(line, file)
            self._columns.count(line)

    def join(self) -> None:
        self._columns.choose()
        self._clicks.join()
        for click in self._clicks:
            if not _why_dropped(click):
                for ranking in filter(None, (click.clicked_on, click.found_in)):
                    self._wanted[click.session, ranking.request_id] = ranking

    def add_ranking(self, line: Entry) -> None:
        if ranking := self._wanted.get((session_of(line), line["request_id"])):
            self._served.add(ranking, self._list_of(self._columns.chosen(line)), answer_of(line))
            self._users[ranking] = user_of(line)

    def _list_of(self, entry: Entry) -> Lists:
        self._names.update({hash_name(name): name for name in map(entry.get, ("device", "platform")) if name})
        lists = list_of(entry)
        return lists._replace(clicks=self._erased.others(lists.clicks))

    def _usable_clicks(self) -> list[Click]:
        usable = []
        for click in self._clicks:
            reason = _why_dropped(click)
            # A ranking's file may have expired, or lost an erased visitor, since it was first read.
            if click.found_in not in self._served.lists:
                click.found_in = None
            if click.clicked_on not in self._served.lists:
                click.clicked_on = None
            if reason := reason or _why_dropped(click):
                self.dropped[reason] += 1
            else:
                usable.append(click)
        return usable

    def log(self) -> Log:
        events = np.frombuffer(self._events, EVENT)
        arrived, sessions, users = np.frombuffer(self._arrivals, np.int64).reshape(-1, 3).T
        clicks, packed = self._usable_clicks(), []
        for click in clicks:
            if ranking := click.clicked_on:
                row = self._rows[click]
                packed.append(self._served.lists[ranking])
                events["position"][row] = packed[-1].hotels.index(click.hotel)
                users[row] = self._users[ranking] if users[row] == NONE else users[row]
            else:
                packed.append(self._lists_in_clickouts[click])
        lists, order = stack(packed, self._columns.ids), np.argsort(arrived, kind="stable")
        clickouts = np.zeros(len(clicks), CLICKOUT)
        for name in set(CONTEXT.names or ()) & set(CLICKOUT.names or ()):
            clickouts[name] = lists.contexts[name]
        rows: Ints = np.array([self._rows[click] for click in clicks], np.int64)
        clickouts["event"] = np.argsort(order)[rows]
        clickouts["search"] = [
            hash_id(click.clicked_on.request_id) if click.clicked_on else NONE for click in clicks
        ]
        self.dropped.update(self._columns.left_out())
        return Log(
            events=events[order],
            sessions=sessions[order],
            users=users[order],
            clickouts=clickouts,
            impressions=lists.impressions,
            prices=lists.prices,
            filters=lists.filters,
            columns=lists.columns,
            values=lists.values,
            dropped=self.dropped,
            simulated=self._simulated,
            names=self._names | self._columns.labels,
            served=self._served.served(clicks, lists.columns),
        )


def _why_dropped(click: Click) -> str | None:
    if click.clicked_on is None:
        return UNJOINED if click.shown is None else None
    if click.again:
        return CLICKED_AGAIN
    # Its ranking looks like a new session's, but the visitor had a history, and clicked because of it.
    return DEGRADED if click.clicked_on.degraded else None
