"""Journal files as a log, whose clickouts remember the rankings that they were made in."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ranker.arrays import Ints, offsets
from ranker.events import EVENT, UNLISTED
from ranker.ids import NONE, hash_name, plain_id
from ranker.journal import from_hex
from ranker.lists import CONTEXT, Lists, one_list
from training.journal.clicks import CLICKED_AGAIN, TORN, UNJOINED, Clicks
from training.journal.entries import Entry, list_of, record_of, scan, session_of, user_of
from training.journal.erasures import Erased
from training.logs.log import CLICKOUT, SIMULATED_PREFIX, Log, Served

DEGRADED = "click on a degraded ranking"

# A batch of one, as the bytes of its arrays, which take far less memory than they do.
Packed = tuple[bytes, ...]


def log_of(files: Sequence[Path], erased: Erased) -> Log:
    """Its events are in order of arrival, with their repeats. Only the lists that were clicked are kept."""
    journal = _Journal(erased)
    torn = scan(files, event=journal.add_event)
    scan(files, rank=journal.clicks.offer)
    journal.joined = journal.clicks.joined()
    scan(files, rank=journal.add_ranking)
    return journal.log(Counter({TORN: torn}))


class _Journal:
    def __init__(self, erased: Erased) -> None:
        self.erased, self.clicks = erased, Clicks()
        self.joined = self.clicks.joined()
        self.events, self.arrivals = bytearray(), bytearray()
        self.names: dict[int, str] = {}
        self.simulated = False
        # By a clickout's session and identity: its place among the events, and its list.
        self.places: dict[tuple[int, int], int] = {}
        self.lists: dict[tuple[int, int], Packed] = {}
        self.ranked: dict[tuple[int, int], tuple[int, int, int]] = {}  # rank served, position given, user
        self.degraded: set[tuple[int, int]] = set()

    def add_event(self, event: Entry) -> None:
        session, identity = key = session_of(event), from_hex(event["identity"])
        earlier = self.clicks.by_session.get(session, {}).get(identity)
        self.clicks.add(event)
        if self.clicks.by_session.get(session, {}).get(identity) is not earlier:
            self.places[key] = len(self.events) // EVENT.itemsize
            self.lists.pop(key, None)
            if event.get("impressions"):
                self.lists[key] = self._pack(event)
        self.events += record_of(event).tobytes()
        self.arrivals += np.array([event["at"], session, user_of(event)], np.int64).tobytes()
        self.simulated |= event["session_id"].startswith(SIMULATED_PREFIX)

    def add_ranking(self, ranking: Entry) -> None:
        if clicks := self.joined.get(ranking["request_id"]):
            packed = self._pack(ranking)
            for click in clicks:
                assert click.match
                key = session_of(ranking), click.identity
                self.lists[key] = packed
                self.ranked[key] = (
                    click.match.rank,
                    list(map(plain_id, ranking["impressions"])).index(click.hotel),
                    user_of(ranking),
                )
                if ranking.get("degraded"):
                    self.degraded.add(key)

    def _pack(self, entry: Entry) -> Packed:
        self.names.update({hash_name(name): name for name in map(entry.get, ("device", "platform")) if name})
        lists = list_of(entry)
        return tuple(array.tobytes() for array in lists._replace(clicks=self.erased.others(lists.clicks)))

    def log(self, dropped: Counter[str]) -> Log:
        events = np.frombuffer(self.events, EVENT)
        arrived, sessions, users = np.frombuffer(self.arrivals, np.int64).reshape(-1, 3).T
        usable, ranks = [], []
        for key, place in self.places.items():
            if key in self.degraded:
                # It looks like a new session, but its visitor had a history, and clicked because of it.
                dropped[DEGRADED] += 1
            elif key in self.ranked:
                rank, events["position"][place], user = self.ranked[key]
                users[place] = user if users[place] == NONE else users[place]
                usable.append(key)
                ranks.append(rank)
            elif self.clicks.by_session[key[0]][key[1]].match:
                dropped[CLICKED_AGAIN] += 1
            elif events["position"][place] != UNLISTED:
                usable.append(key)
                ranks.append(0)
            else:
                dropped[UNJOINED] += 1
        lists = _stack([self.lists.pop(key) for key in usable])
        order = np.argsort(arrived, kind="stable")
        clickouts = np.zeros(len(usable), CLICKOUT)
        for name in set(CONTEXT.names or ()) & set(CLICKOUT.names or ()):
            clickouts[name] = lists.contexts[name]
        places: Ints = np.array([self.places[key] for key in usable], np.int64)
        clickouts["event"] = np.argsort(order)[places]
        return Log(
            events=events[order],
            sessions=sessions[order],
            users=users[order],
            clickouts=clickouts,
            impressions=lists.impressions,
            prices=lists.prices,
            filters=lists.filters,
            dropped=dropped,
            simulated=self.simulated,
            names=self.names,
            served=Served(np.array(ranks, np.int64), lists.contexts, lists.events, lists.clicks),
        )


def _stack(packed: Sequence[Packed]) -> Lists:
    """Batches of one as one batch."""
    arrays = [
        np.frombuffer(bytearray().join(own[i] for own in packed), blank.dtype)
        for i, blank in enumerate(one_list([], []))
    ]
    lists = Lists(*arrays)
    for part in ("hotels", "filters", "events", "clicks"):
        edges = offsets(lists.contexts[f"{part}_stop"])
        lists.contexts[f"{part}_start"], lists.contexts[f"{part}_stop"] = edges[:-1], edges[1:]
    return lists
