"""The journal by visitor: the lists that each was served, and the clickouts that each made."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from ranker.ids import NONE, plain_name
from ranker.journal.entries import Entry, files_in, scan, session_of, user_of
from ranker.journal.erasures import find_erased
from training.logs.journal.clicks import Click, Clicks, by_ranking
from training.logs.journal.entries import answer_of, is_replayed, scan_numbered
from training.logs.log import SIMULATED_PREFIX

SliceField = Literal["platform", "device"]

VISIT_MS = 30 * 60_000  # a session that was served a list so shortly before `since` was still under way


class Group(NamedTuple):
    arm: str  # that was asked for
    model: str  # that answered


class ListClick(NamedTuple):
    place: int  # at which its hotel was shown, from 1
    length: int  # of the list shown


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


class Traffic(NamedTuple):
    visitors: dict[int, Visitor]
    simulated: bool
    left_out: dict[str, int]


def read_traffic(folder: Path, since: int = 0, by: SliceField | None = None) -> Traffic:
    files, reader = files_in(folder), _Reader(folder, since, by)
    torn = scan_numbered(files, "event", reader.add_event)
    scan_numbered(files, "rank", reader.clicks.offer)
    reader.join()
    scan(files, rank=reader.add_ranking)
    return reader.traffic(torn)


class _Reader:
    def __init__(self, folder: Path, since: int, by: SliceField | None) -> None:
        self.clicks = Clicks()
        self._erased, self._since, self._by = find_erased([folder]), since, by
        self._joined: dict[str, list[Click]] = {}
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
        if self._admit(event):
            self.clicks.add(event, file)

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
        for click in clicks:
            shown = answer_of(ranking) if click.shown is None else click.shown.tolist()
            encounter.clicks.append(ListClick(shown.index(click.hotel) + 1, len(shown)))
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
        clicks = [click for click in self.clicks if click.arrival.at >= self._since]
        uncounted = 0
        for click in clicks:
            clicker = visitors.get(self._visitor_of(click.session))
            if clicker and clicker.arrival and click.session not in self._under_way:
                clicker.clickouts += 1
            else:
                uncounted += 1
        left_out = {
            "uncounted_clickouts": uncounted,
            "unjoined_clickouts": sum(click.clicked_on is None for click in clicks),
            "torn_lines": torn,
            "replayed_lines": self._replayed,
        }
        return Traffic(dict(visitors), self._simulated, left_out)
