"""Join each clickout to the ranking in which it was made, whichever replicas wrote the two."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ranker.events import ACTIONS, Action
from ranker.ids import NONE, hash_hotel, plain_id
from ranker.journal import from_hex
from training.journal.entries import Entry, events_of, session_of

UNJOINED = "clickout on no journaled list"
CLICKED_AGAIN = "second click on one hotel of one ranking"
TORN = "torn journal line"


class Match(NamedTuple):
    """A ranking that a click may belong to. The greatest is the one that it does belong to."""

    named: bool
    earlier: bool  # by timestamp, as well as by arrival
    at: int
    events: int  # orders the rankings of one millisecond
    request_id: str
    rank: int  # at which the hotel was served, from 1


@dataclass(slots=True)
class Click:
    identity: int
    at: int
    timestamp: int
    hotel: str | None  # as `plain_id` spells it
    request_id: str | None
    match: Match | None = None


class Clicks:
    """Show it every event, and then every ranking. It keeps nothing of a ranking but the best `Match`."""

    def __init__(self) -> None:
        self.by_session: defaultdict[int, dict[int, Click]] = defaultdict(dict)

    def add(self, event: Entry) -> None:
        """Of a clickout that was sent several times, the first to arrive counts, as in the store."""
        if ACTIONS[event["action_type"]] is Action.CLICKOUT:
            own, identity = self.by_session[session_of(event)], from_hex(event["identity"])
            if identity not in own or event["at"] < own[identity].at:
                hotel = plain_id(event.get("reference"))
                own[identity] = Click(
                    identity, event["at"], event["timestamp"], hotel, event.get("request_id")
                )

    def offer(self, ranking: Entry) -> None:
        if own := self.by_session.get(session_of(ranking)):
            seen = set(events_of(ranking)["identity"].tolist())
            hotels = list(map(plain_id, ranking.get("impressions") or ()))
            ranks = {hotels[i]: rank for rank, i in reversed(list(enumerate(ranking.get("served") or (), 1)))}
            for click in own.values():
                # A ranking that saw the click came after it, whatever the clocks say.
                if click.hotel in ranks and hash_hotel(click.hotel) != NONE and click.identity not in seen:
                    match = _match(click, ranking, len(seen), ranks[click.hotel])
                    if match and (click.match is None or match > click.match):
                        click.match = match

    def joined(self) -> dict[str, list[Click]]:
        """The clicks on each ranking, by its request id. A hotel clicked twice there counts once."""
        found: dict[str, list[Click]] = {}
        for own in self.by_session.values():
            for click in sorted(own.values(), key=lambda click: click.at):
                if click.match:
                    others = found.setdefault(click.match.request_id, [])
                    if all(click.hotel != other.hotel for other in others):
                        others.append(click)
        return found


def _match(click: Click, ranking: Entry, events: int, rank: int) -> Match | None:
    """A clickout may arrive late, after newer lists, so timestamps count too.

    They only rule a list out if the caller gave both. Otherwise they come from two clocks, and a click
    that is stamped in whole seconds may lie anywhere in its second.
    """
    named, timed = click.request_id == ranking["request_id"], ranking.get("timed")
    slack = 999 if click.timestamp % 1000 == 0 and not timed else 0
    earlier = ranking["timestamp"] <= click.timestamp + slack
    if named or (ranking["at"] <= click.at and (earlier or not timed)):
        return Match(named, earlier, ranking["at"], events, ranking["request_id"], rank)
    return None
