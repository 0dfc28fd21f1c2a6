"""The journal by visitor: the lists that each was served, and the clickouts and bookings that each made."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ranker.arrays import Ints, Records
from ranker.events import EVENT, Action
from ranker.ids import NONE, plain_name
from ranker.journal.entries import Entry, files_in, session_of, skim, user_of
from ranker.journal.erasures import find_erased
from training.dataset.bookings import join_bookings
from training.dataset.lateness import lateness_of
from training.logs.journal.clicks import Click, Clicks, by_ranking
from training.logs.journal.entries import (
    action_of,
    answer_of,
    is_replayed,
    record_of,
    scan_events,
    skim_rankings,
)
from training.logs.log import SIMULATED_PREFIX

SliceField = Literal["platform", "device"]

VISIT_MS = 30 * 60_000  # a session that was served a list so shortly before `since` was still under way


class Group(NamedTuple):
    arm: str  # that was asked for
    model: str  # that answered


@dataclass(slots=True)
class ListClick:
    place: int  # at which its hotel was shown, from 1
    length: int  # of the list shown
    ranking: int  # the same number for the clicks on one list
    booked: bool = False


class _Joined(NamedTuple):
    booked: Records
    owners: Ints


class _Booking(NamedTuple):
    at: int
    session: int
    record: bytes  # an EVENT


@dataclass(slots=True)
class Encounter:
    """The lists that one group served to one session."""

    group: Group
    first: int
    last: int
    slice: str  # the first list's platform or device, if one was asked for and sent
    lists: int = 0
    clicked_lists: int = 0
    clicks: list[ListClick] = field(default_factory=list)


@dataclass(slots=True)
class Visitor:
    """A user, or a session without one."""

    encounters: list[Encounter] = field(default_factory=list)
    arrival: Encounter | None = None  # the first of them, and so the group that the visitor counts for
    clickouts: int = 0  # each once, whether or not it joins a list
    bookings: list[float] = field(
        default_factory=list
    )  # their values or NaN, whether or not they join a click


class Traffic(NamedTuple):
    visitors: dict[int, Visitor]
    simulated: bool
    left_out: dict[str, int]
    bookings_to_come: float  # as a share of all that the clicks will have brought


def read_traffic(folder: Path, since: int = 0, by: SliceField | None = None) -> Traffic:
    files, reader = files_in(folder), _Reader(folder, since, by)
    torn = scan_events(files, reader.add_event)
    skim_rankings(files, reader.clicks.offer)
    reader.join()
    skim(files, rank=reader.add_ranking)
    return reader.traffic(torn)


class _Reader:
    def __init__(self, folder: Path, since: int, by: SliceField | None) -> None:
        self.clicks = Clicks()
        self._erased, self._since, self._by = find_erased([folder]), since, by
        self._joined: dict[str, list[Click]] = {}
        self._list_clicks: dict[Click, ListClick] = {}
        self._bookings: dict[tuple[int, str], _Booking] = {}  # by session and identity
        self._encounters: dict[tuple[int, Group], Encounter] = {}
        self._users: dict[int, int] = {}  # by session
        # Such a session is left out, or only an arm that ranks again would get the rest of its clicks.
        self._under_way: set[int] = set()
        self._simulated, self._replayed = False, 0

    def _admit(self, entry: Entry) -> bool:
        if is_replayed(entry):
            self._replayed += entry["at"] >= self._since
            return False
        if self._erased.covers(entry):
            return False
        if (user := user_of(entry)) != NONE:
            self._users.setdefault(session_of(entry), user)
        return True

    def add_event(self, event: Entry, file: int) -> None:
        if not self._admit(event):
            return
        self.clicks.add(event, file)
        if action_of(event) is Action.BOOKING:
            booking = _Booking(event["at"], session_of(event), record_of(event).tobytes())
            key = booking.session, event["identity"]  # of one sent several times, the first to arrive counts
            self._bookings[key] = min(booking, self._bookings.get(key, booking))

    def join(self) -> None:
        self.clicks.join()
        self._joined = by_ranking(self.clicks)

    def add_ranking(self, ranking: Entry) -> None:
        if ranking.get("impressions") and self._admit(ranking):
            if ranking["at"] >= self._since:
                self._count(ranking)
            elif ranking["at"] > self._since - VISIT_MS:
                self._under_way.add(session_of(ranking))

    def _count(self, ranking: Entry) -> None:
        at, group = ranking["at"], Group(ranking["arm"], ranking["model"])
        value = plain_name(ranking.get(self._by) or "") if self._by else ""
        encounter = self._encounters.setdefault((session_of(ranking), group), Encounter(group, at, at, value))
        if at < encounter.first:
            encounter.first, encounter.slice = at, value
        encounter.last = max(encounter.last, at)
        clicks = self._joined.get(ranking["request_id"], [])
        encounter.lists += 1
        encounter.clicked_lists += bool(clicks)
        number = len(self._list_clicks)
        for click in clicks:
            shown = answer_of(ranking) if click.shown is None else click.shown.tolist()
            encounter.clicks.append(ListClick(shown.index(click.hotel) + 1, len(shown), number))
            self._list_clicks[click] = encounter.clicks[-1]
        self._simulated |= ranking["session_id"].startswith(SIMULATED_PREFIX)

    def _visitor_of(self, session: int) -> int:
        """The complement keeps an anonymous session apart from a user who has the same id."""
        return self._users.get(session, ~session)

    def traffic(self, torn: int) -> Traffic:
        visitors: defaultdict[int, Visitor] = defaultdict(Visitor)
        for (session, _), encounter in self._encounters.items():
            visitor = visitors[self._visitor_of(session)]
            visitor.encounters.append(encounter)
            earliest = visitor.arrival is None or encounter.first < visitor.arrival.first
            if earliest and session not in self._under_way:
                visitor.arrival = encounter

        def counted_for(session: int) -> Visitor | None:
            visitor = visitors.get(self._visitor_of(session))
            return visitor if visitor and visitor.arrival and session not in self._under_way else None

        clicks = [click for click in self.clicks if click.arrival.at >= self._since]
        for clicker in filter(None, (counted_for(click.session) for click in clicks)):
            clicker.clickouts += 1
        bookings = [booking for booking in self._bookings.values() if booking.at >= self._since]
        records = np.frombuffer(b"".join(booking.record for booking in bookings), EVENT)
        for booking, value in zip(bookings, records["price"].tolist(), strict=True):
            if booker := counted_for(booking.session):
                booker.bookings.append(value)
        joined = self._join_bookings(records, [booking.session for booking in bookings])
        for click, count in zip(self._list_clicks.values(), joined.booked["count"].tolist(), strict=True):
            click.booked = count > 0
        come = lateness_of(joined).maturity(joined.booked).mean() if joined.booked["count"].any() else 1
        left_out = {
            "uncounted_clickouts": len(clicks) - sum(one.clickouts for one in visitors.values()),
            "uncounted_bookings": len(bookings) - sum(len(one.bookings) for one in visitors.values()),
            "unjoined_clickouts": sum(click.clicked_on is None for click in clicks),
            "torn_lines": torn,
            "replayed_lines": self._replayed,
        }
        return Traffic(dict(visitors), self._simulated, left_out, float(1 - come))

    def _join_bookings(self, bookings: Records, booking_sessions: list[int]) -> _Joined:
        """To the clicks on lists, in their order."""
        clicks = np.zeros(len(self._list_clicks), EVENT)
        clicks["timestamp"] = [click.timestamp for click in self._list_clicks]
        clicks["reference"] = [click.hotel for click in self._list_clicks]
        sessions = [click.session for click in self._list_clicks] + booking_sessions
        owners = np.array(list(map(self._visitor_of, sessions)), np.int64)
        events = np.concatenate([clicks, bookings])
        booked = join_bookings(events, np.array(sessions, np.int64), owners, np.arange(len(clicks)))
        return _Joined(booked, owners[: len(clicks)])
