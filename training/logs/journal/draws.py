"""The clicks that followed exploration's random draws."""

from pathlib import Path
from typing import NamedTuple

from ranker.ids import NONE
from ranker.journal.entries import Entry, files_in, session_of, skim, user_of
from ranker.journal.erasures import find_erased
from training.logs.journal.clicks import Click, Clicks
from training.logs.journal.entries import answer_of, is_replayed, scan_events, skim_rankings
from training.logs.journal.shown import places_of


class DrawnClick(NamedTuple):
    """A session's first click, on one of the hotels that were shuffled in its first list."""

    visitor: int
    place: int  # at which the hotel was shown, from 1
    places: tuple[int, ...]  # at which it was as likely to be shown, that one included


class Draws(NamedTuple):
    sessions: int  # whose first list was shuffled
    clicks: list[DrawnClick]


NO_DRAWS = Draws(0, [])


class _Shuffled(NamedTuple):
    """The part of one ranking that was shuffled and returned."""

    visitor: int
    hotels: list[int]
    places: list[int]


def read_draws(folder: Path) -> Draws:
    files, erased, clicks = files_in(folder), find_erased([folder]), Clicks()
    by_session: dict[int, dict[str, _Shuffled]] = {}  # and then by request id

    def add_ranking(line: Entry) -> None:
        explored = line.get("explored")
        if explored and explored["first"] and not is_replayed(line) and not erased.covers(line):
            answer, session, user = answer_of(line), session_of(line), user_of(line)
            places = [place for place in explored["places"] if place <= len(answer)]
            shuffled = _Shuffled(session if user == NONE else user, [answer[p - 1] for p in places], places)
            by_session.setdefault(session, {})[line["request_id"]] = shuffled

    def add_event(event: Entry, file: int) -> None:
        if session_of(event) in by_session and not erased.covers(event):
            clicks.add(event, file)

    skim(files, rank=add_ranking)
    if by_session:
        scan_events(files, add_event)
        skim_rankings(files, clicks.offer)
        clicks.join()
    # A later click depends on what the visitor has already taken, and so on where the draw had put that.
    firsts: dict[int, Click] = {}
    for click in sorted(clicks, key=lambda click: (click.timestamp, click.arrival)):
        firsts.setdefault(click.session, click)
    drawn = (_drawn(click, by_session[session]) for session, click in firsts.items())
    return Draws(len(by_session), [click for click in drawn if click])


def _drawn(click: Click, rankings: dict[str, _Shuffled]) -> DrawnClick | None:
    shuffled = rankings.get(click.found_in.request_id) if click.found_in else None
    if shuffled is None or click.hotel not in shuffled.hotels:
        return None
    places = shuffled.places
    if click.shown is not None and click.clicked_on is click.found_in:
        places = places_of(shuffled.hotels, click.shown.tolist())
    shown = [place for place in places if place]
    if len(shown) < 2 or shown != sorted(shown):  # the caller showed an order of its own
        return None
    return DrawnClick(shuffled.visitor, places[shuffled.hotels.index(click.hotel)], tuple(shown))
