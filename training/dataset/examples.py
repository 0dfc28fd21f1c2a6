"""A log's clickouts as lists to rank, each with exactly what the store would have held."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ranker.arrays import Array, Bools, Ints, Records, offsets, spans
from ranker.events import CLICK, EVENT, Action
from ranker.ids import NONE
from ranker.lists import CONTEXT, Lists, with_columns
from training.dataset.bookings import join_bookings
from training.dataset.browsing import before_browsing
from training.logs.log import NO_RANKING, Log, Served

ARRAYS_BY_PART = {"hotels": "impressions", "filters": "filters", "events": "events", "clicks": "clicks"}


@dataclass(frozen=True)
class Examples:
    """Each click has two moments: the list on which it was made, and that in which its hotel was found."""

    lists: Lists  # at the click
    places: Array  # int16, per `lists.impressions`: where the hotel was shown, from 1, or 0 if it was not
    # The rest is per click.
    clickouts: Ints  # indices into `Log.clickouts`
    labels: Ints  # the position clicked, or UNLISTED where it is hidden
    found: Records  # CONTEXT, into the arrays of `lists`: before browsing
    found_labels: Ints
    journaled: Bools  # did the service rank the list?
    owners: Ints  # the session's user, or else the session: what folds and intervals keep together
    searches: Ints  # equal for a session's clicks on one list, or NONE
    booked: Records  # BOOKED

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, which: slice | Ints) -> Self:
        per_click = (column.name for column in fields(self) if column.name not in ("lists", "places"))
        taken = {name: getattr(self, name)[which] for name in per_click}
        return replace(self, lists=self.lists.take(which), **taken)

    def batches(self, size: int) -> list[Self]:
        return [self.take(slice(start, start + size)) for start in range(0, len(self), size)]

    def labelled(self) -> Self:
        return self.take(np.flatnonzero(self.labels >= 0))

    def rows(self) -> Ints:
        """For each row of features, its index in `lists.impressions`, `lists.prices` and `places`."""
        return spans(self.lists.contexts["hotels_start"], self.lists.contexts["hotels_stop"])

    def clicked_rows(self) -> Ints:
        return offsets(self.lists.lengths)[:-1] + self.labels

    def clicked_places(self) -> Ints:
        return np.asarray(self.places[self.lists.contexts["hotels_start"] + self.labels], np.int64)

    def last_places(self) -> Ints:
        """How far down each list was shown."""
        shown = self.places[self.rows()].astype(np.int64)
        return np.maximum.reduceat(shown, offsets(self.lists.lengths)[:-1])

    def folds(self, count: int, seed: int) -> Ints:
        """A fold for each example. Users are dealt out in random order, so none is in two."""
        owners, index = np.unique(self.owners, return_inverse=True)
        return (np.random.default_rng(seed).permutation(len(owners)) % count)[index]

    def before_browsing(self) -> Self:
        """The same clicks, on the lists in which their hotels were found."""
        return replace(self, lists=self.lists._replace(contexts=self.found), labels=self.found_labels)

    def browsed(self) -> Ints:
        """The clicks whose two moments differ."""
        return np.flatnonzero(self.found != self.lists.contexts)


def examples_of(log: Log) -> Examples:
    """A click's history is what sorts before it, which leaves out the click itself even among ties.

    That of a journaled click is what its ranking saw.
    """
    at = log.clickouts["event"]
    firsts = np.flatnonzero(np.r_[True, log.sessions[1:] != log.sessions[:-1]][: len(log.sessions)])
    session = np.searchsorted(firsts, at, side="right") - 1

    contexts = np.zeros(len(at), CONTEXT)
    for name in set(CONTEXT.names or ()) & set(log.clickouts.dtype.names or ()):
        contexts[name] = log.clickouts[name]
    contexts["session"], contexts["timestamp"] = log.sessions[at], log.events["timestamp"][at]
    contexts["timed"] = 1
    contexts["events_start"], contexts["events_stop"] = firsts[session], at
    clicks, contexts["clicks_start"], contexts["clicks_stop"] = _user_histories(log)
    if log.clickouts["in_row"].any():
        _end_before_search(contexts, log, clicks)

    sizes = np.diff(firsts, append=len(log.sessions))
    owners = owners_of(log.sessions[firsts], np.arange(len(firsts)).repeat(sizes), log.users)
    lists = Lists(
        contexts, log.impressions, log.prices, log.filters, log.events, clicks, log.columns, log.values
    )
    labels = log.events["position"][at].astype(np.int64)
    examples = Examples(
        lists=lists,
        places=_places_as_listed(lists),
        clickouts=np.arange(len(at)),
        labels=labels,
        found=before_browsing(lists),
        found_labels=labels,
        journaled=np.zeros(len(at), np.bool_),
        owners=owners[session],
        searches=log.clickouts["search"].copy(),
        booked=join_bookings(log.events, log.sessions, owners.repeat(sizes), at),
    )
    return _as_served(examples, log.served) if log.served else examples


def _end_before_search(contexts: Records, log: Log, clicks: Records) -> None:
    """A click that only its hotel's row tells of may have come before anything else of its search."""
    in_row = log.clickouts["in_row"]
    contexts["timestamp"][in_row] = shown_at = log.clickouts["shown_at"][in_row]
    for part, records in (("events", log.events), ("clicks", clicks)):
        low, high = contexts[f"{part}_start"][in_row], contexts[f"{part}_stop"][in_row]
        while len(open_ := np.flatnonzero(low < high)):  # a binary search in every history at once
            middle = (low[open_] + high[open_]) // 2
            earlier = records["timestamp"][middle] < shown_at[open_]
            low[open_[earlier]], high[open_[~earlier]] = middle[earlier] + 1, middle[~earlier]
        contexts[f"{part}_stop"][in_row] = low
        # Where rows are targets, the log's only events are the clickouts made up for them.
        targets = in_row & log.clickouts["hidden"]
        contexts[f"{part}_stop"][targets] = contexts[f"{part}_start"][targets]


def owners_of(sessions: Ints, session: Ints, users: Ints) -> Ints:
    """For each of `sessions`, one of its users, or else itself. `session` and `users` are per event."""
    nobody = np.iinfo(np.int64).min
    owners = np.full(len(sessions), nobody)
    np.maximum.at(owners, session, np.where(users == NONE, nobody, users))
    return np.where(owners == nobody, sessions, owners)


def _places_as_listed(lists: Lists) -> Array:
    places, lengths = np.zeros(len(lists.impressions), np.int16), lists.lengths
    rows = spans(lists.contexts["hotels_start"], lists.contexts["hotels_stop"])
    places[rows] = spans(np.ones_like(lengths), lengths + 1)
    return places


def _as_served(examples: Examples, served: Served) -> Examples:
    """Put the journal's rankings in place of the lists that the events alone suggest."""
    rankings, logged = served.lists.contexts.copy(), examples.lists
    for part, name in ARRAYS_BY_PART.items():
        rankings[f"{part}_start"] += len(getattr(logged, name))
        rankings[f"{part}_stop"] += len(getattr(logged, name))
    columns = np.union1d(logged.columns, served.lists.columns)
    parts = [
        part._replace(values=with_columns(part.values, part.columns, columns))
        for part in (logged, served.lists)
    ]
    joined = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in (*ARRAYS_BY_PART.values(), "prices", "values")
    }
    lists = Lists(
        contexts=logged.contexts.copy(), columns=columns, catalogue=served.lists.catalogue, **joined
    )
    journaled, known = served.clicked != NO_RANKING, served.found != NO_RANKING
    lists.contexts[journaled] = rankings[served.clicked[journaled]]

    # Without a ranking from before the looks, the visitor found the hotel in the site's own order.
    found = before_browsing(lists)
    browsed = found != lists.contexts
    for name in ("hotels_start", "hotels_stop"):
        found[name][browsed] = logged.contexts[name][browsed]
    found[known] = rankings[served.found[known]]

    starts, stops = found["hotels_start"][known], found["hotels_stop"][known]
    clicked = lists.impressions[(lists.contexts["hotels_start"] + examples.labels)[known]]
    hits = np.flatnonzero(lists.impressions[spans(starts, stops)] == clicked.repeat(stops - starts))
    firsts, found_labels = offsets(stops - starts)[:-1], examples.labels.copy()
    found_labels[known] = hits[hits.searchsorted(firsts)] - firsts
    places = np.concatenate([examples.places, served.places])
    return replace(
        examples, lists=lists, places=places, found=found, found_labels=found_labels, journaled=journaled
    )


def _user_histories(log: Log) -> tuple[Records, Ints, Ints]:
    """Every user's clickouts in order, and the part of them that comes before each of `log.clickouts`.

    Without timestamps nothing says which of a user's sessions came first, so those have no history.
    """
    placed = (log.users != NONE) & (log.events["timestamp"] > 0)
    at = np.flatnonzero(placed & (log.events["action"] == Action.CLICKOUT))
    order = np.lexsort((log.events["step"][at], log.events["timestamp"][at], log.users[at]))
    clicks = np.zeros(len(at), CLICK)
    for name in EVENT.names or ():
        clicks[name] = log.events[name][at[order]]
    clicks["session"] = log.sessions[at[order]]

    targets = log.clickouts["event"]
    known = placed[targets]
    starts, stops = np.zeros((2, len(targets)), np.int64)
    starts[known] = np.searchsorted(log.users[at[order]], log.users[targets[known]])
    stops[known] = np.argsort(order)[np.searchsorted(at, targets[known])]
    return clicks, starts, stops
