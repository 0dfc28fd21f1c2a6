"""Join each clickout to the ranking on which it was made, and to the one in which its hotel was found."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from ranker.arrays import Ints
from ranker.events import Action
from ranker.ids import NONE, hash_hotel
from ranker.journal.entries import Entry, session_of
from ranker.journal.format import from_hex
from training.logs.journal.entries import action_of, answer_of, events_of, hotels_of
from training.logs.journal.rankings import (
    MOST_SKEW_MS,
    Arrival,
    Ranking,
    being_looked_at,
    number_turns,
    sight_of,
)

UNJOINED = "clickout on no journaled list"
CLICKED_AGAIN = "second click on one hotel of one ranking"
TORN = "torn journal line"
REPLAYED = "event made up by `aha replay`"

NEAREST = 20  # rankings of its hotel that are tried on each side of a click, which keeps joining linear
WRITE_MS = 100  # a ranking that starts so soon after a clickout arrived may still miss it
LATE_MS = 1_000  # a clickout with a longer delay was held up on its way


@dataclass(slots=True, eq=False)
class Click:
    session: int
    identity: int
    arrival: Arrival
    timestamp: int
    hotel: int
    request_id: str | None
    shown: Ints | None  # its own `impressions`, if its hotel is in them
    first_seen_by: Ranking | None = None
    clicked_on: Ranking | None = None
    found_in: Ranking | None = None
    again: bool = False  # its hotel had been clicked on that ranking before

    @property
    def delay(self) -> int:
        return self.arrival.at - self.timestamp

    @property
    def timed(self) -> bool:
        """The timestamp is the caller's, since our own is taken as it arrives."""
        return not 0 <= self.delay <= WRITE_MS


class _Offers(NamedTuple):
    """The rankings that were given one hotel of one session."""

    answered: list[Ranking]  # those that returned it
    cut: list[Ranking]  # those whose `limit` left it out
    looked: list[Ranking]  # those of either kind that had seen a look at it since its last clickout


class Clicks:
    """Show it every event, then every ranking, and then ask it to `join` them.

    `file` numbers the journal's files: only within one are the times sure to come from one clock.
    """

    def __init__(self) -> None:
        self._clicks: defaultdict[int, dict[int, Click]] = defaultdict(dict)  # by session and identity
        self._first_events: dict[int, Arrival] = {}
        # Where even the promptest look reached a file late, its clock is that far ahead of the caller's.
        self._leads: dict[int, int] = {}
        self._rankings: defaultdict[int, list[Ranking]] = defaultdict(list)
        self._offers: defaultdict[int, dict[int, _Offers]] = defaultdict(dict)  # by session and hotel

    def __iter__(self) -> Iterator[Click]:
        return (click for clicks in self._clicks.values() for click in clicks.values())

    def add(self, event: Entry, file: int) -> Click | None:
        """Return a clickout that counts: of one sent several times, the first to arrive, as in the store."""
        session, arrival = session_of(event), Arrival(event["at"], file)
        self._first_events[session] = min(arrival, self._first_events.get(session, arrival))
        action = action_of(event)
        if action is Action.BOOKING:  # another system reports it, at its own pace and by its own clock
            return None
        if action is not Action.CLICKOUT:
            if (delay := event["at"] - event["timestamp"]) < self._leads.get(file, MOST_SKEW_MS):
                self._leads[file] = max(delay, 0)
            return None
        clicks, identity = self._clicks[session], from_hex(event["identity"])
        if identity in clicks and clicks[identity].arrival <= arrival:
            return None
        hotel, listed = hash_hotel(event.get("reference")), hotels_of(event)
        shown = listed if hotel != NONE and hotel in listed else None
        clicks[identity] = Click(
            session, identity, arrival, event["timestamp"], hotel, event.get("request_id"), shown
        )
        if hotel != NONE:
            self._offers[session].setdefault(hotel, _Offers([], [], []))
        return clicks[identity]

    def has_clicks(self, line: Entry) -> bool:
        return session_of(line) in self._offers

    def offer(self, line: Entry, file: int) -> None:
        session = session_of(line)
        if not (offers := self._offers.get(session)):
            return
        events, clicks = events_of(line), self._clicks[session]
        ranking = Ranking(
            line["request_id"],
            Arrival(line["at"], file),
            line["timestamp"] - (0 if line.get("timed") else self._leads.get(file, 0)),
            timed=bool(line.get("timed")),
            degraded=bool(line.get("degraded")),
            sight=sight_of(events),
        )
        self._rankings[session].append(ranking)
        for click in filter(None, map(clicks.get, events["identity"].tolist())):
            if click.first_seen_by is None or ranking.sight < click.first_seen_by.sight:
                click.first_seen_by = ranking
        answer, looked_at = set(answer_of(line)), being_looked_at(events)
        for hotel in offers.keys() & hotels_of(line).tolist():
            (offers[hotel].answered if hotel in answer else offers[hotel].cut).append(ranking)
            if hotel in looked_at:
                offers[hotel].looked.append(ranking)

    def join(self) -> None:
        while self._rankings:
            session, rankings = self._rankings.popitem()
            number_turns(rankings, self._first_events[session])
            by_hotel: defaultdict[int, list[Click]] = defaultdict(list)
            for click in sorted(self._clicks[session].values(), key=attrgetter("timestamp", "arrival")):
                by_hotel[click.hotel].append(click)
            for hotel, offers in self._offers.pop(session).items():
                _join_clicked(by_hotel[hotel], offers)
                _join_found(by_hotel[hotel], offers)


def by_ranking(clicks: Iterable[Click]) -> dict[str, list[Click]]:
    """The clicks on each ranking, by its request id. A hotel clicked twice there counts once."""
    grouped: dict[str, list[Click]] = {}
    for click in clicks:
        if click.clicked_on and not click.again:
            grouped.setdefault(click.clicked_on.request_id, []).append(click)
    return grouped


def _join_clicked(clicks: Sequence[Click], offers: _Offers) -> None:
    """A hotel that `limit` cut was shown only if the clickout says so."""
    answered, given = (_ByClock(rankings) for rankings in (offers.answered, offers.answered + offers.cut))
    taken: set[Ranking] = set()
    for click in clicks:
        if ranking := (answered if click.shown is None else given).ranking_of(click):
            click.clicked_on, click.again = ranking, ranking in taken
            taken.add(ranking)


class _ByClock:
    def __init__(self, rankings: list[Ranking]) -> None:
        self._rankings = sorted(rankings, key=attrgetter("arrival"))
        self._times = [ranking.arrival.at for ranking in self._rankings]
        self._named: dict[str | None, Ranking] = {ranking.request_id: ranking for ranking in rankings}

    def ranking_of(self, click: Click) -> Ranking | None:
        """The one that it names, or else the latest that came before it."""
        if (named := self._named.get(click.request_id)) and not _saw(named, click):
            return named
        middles = {bisect_right(self._times, time) for time in (click.arrival.at, click.timestamp)}
        near = (one for i in middles for one in self._rankings[max(i - NEAREST, 0) : i + NEAREST])
        possible = [ranking for ranking in near if not _came_after(ranking, click)]
        return max(possible, key=lambda one: (_came_before(one, click), one.turn), default=None)


def _saw(ranking: Ranking, click: Click) -> bool:
    """Or would have, if the store kept every event."""
    return click.first_seen_by is not None and ranking.sight >= click.first_seen_by.sight


def _came_after(ranking: Ranking, click: Click) -> bool:
    """A ranking that did not see a click came before it, whatever the clocks say, provided that it could."""
    if _saw(ranking, click) or (ranking.timed and click.timed and _is_stamped_later(ranking, click)):
        return True
    if ranking.arrival.at <= click.arrival.at or _reaches_back(ranking, click):
        return False
    return ranking.degraded or ranking.arrival.file == click.arrival.file


def _came_before(ranking: Ranking, click: Click) -> bool:
    """Where neither this nor `_came_after` is sure, the ranking is taken only for want of a better one."""
    if click.delay > LATE_MS and _is_stamped_later(ranking, click):
        return False
    if 0 < ranking.arrival.at - click.arrival.at <= WRITE_MS:
        return False
    return _reaches_back(ranking, click) or ranking.arrival.may_precede(click.arrival)


def _is_stamped_later(ranking: Ranking, click: Click) -> bool:
    """A click that is stamped in whole seconds may lie anywhere in its second."""
    return ranking.timestamp > click.timestamp + (999 if click.timestamp % 1000 == 0 else 0)


def _reaches_back(ranking: Ranking, click: Click) -> bool:
    """It saw an event from before the click, so the store had neither lost the click nor dropped it."""
    return ranking.sight.events > 0 and ranking.sight.earliest <= click.timestamp


def _join_found(clicks: Sequence[Click], offers: _Offers) -> None:
    """The latest ranking, up to the one clicked, that saw no look at the hotel since its last clickout."""
    turn, looked = attrgetter("turn"), set(offers.looked)
    whole = sorted((ranking for ranking in offers.answered if not ranking.degraded), key=turn)
    fresh = [ranking for ranking in whole if ranking not in looked]
    previous = -1  # the last turn before the previous clickout: such a ranking saw nothing since
    for click in clicks:
        if ranking := click.clicked_on:
            if not ranking.degraded and (ranking not in looked or ranking.turn <= previous):
                click.found_in = ranking
            else:
                earlier = _latest(fresh, ranking.turn) + _latest(whole, min(previous, ranking.turn))
                click.found_in = max(earlier, key=turn, default=None)
            previous = max(previous, ranking.turn)
        if click.first_seen_by:
            previous = max(previous, click.first_seen_by.turn - 1)


def _latest(rankings: list[Ranking], turn: int) -> list[Ranking]:
    """The last one up to that turn, if there is any."""
    stop = bisect_right(rankings, turn, key=attrgetter("turn"))
    return rankings[max(stop - 1, 0) : stop]
