"""A log's clickouts as lists to rank, each with exactly what the store would have held."""

from dataclasses import dataclass, replace

import numpy as np

from ranker.arrays import Array, Floats, Ints, Records, offsets, spans
from ranker.events import CLICK, EVENT, Action
from ranker.ids import NONE
from ranker.lists import CONTEXT, Lists
from training.journal.weights import Weighting, click_weights
from training.logs.log import Log, Served

BROWSING = (Action.IMAGE, Action.INFO, Action.RATING, Action.DEALS)


@dataclass(frozen=True)
class Examples:
    lists: Lists
    clickouts: Ints  # indices into `Log.clickouts`
    labels: Ints  # the position clicked, or UNLISTED where it is hidden
    owners: Ints  # the session's user, or else the session: what folds and intervals keep together
    weights: Floats  # how much each click counts, in training and in figures

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, which: slice | Ints) -> "Examples":
        columns: tuple[Array, ...] = self.clickouts, self.labels, self.owners, self.weights
        return Examples(self.lists.take(which), *(column[which] for column in columns))

    def batches(self, size: int) -> list["Examples"]:
        return [self.take(slice(start, start + size)) for start in range(0, len(self), size)]

    def labelled(self) -> "Examples":
        return self.take(np.flatnonzero(self.labels >= 0))

    def rows(self) -> Ints:
        """For each row of features, its index in `lists.impressions` and `lists.prices`."""
        return spans(self.lists.contexts["hotels_start"], self.lists.contexts["hotels_stop"])

    def clicked_rows(self) -> Ints:
        return offsets(self.lists.lengths)[:-1] + self.labels

    def folds(self, count: int, seed: int) -> Ints:
        """A fold for each example. Users are dealt out in random order, so none is in two."""
        owners, index = np.unique(self.owners, return_inverse=True)
        return (np.random.default_rng(seed).permutation(len(owners)) % count)[index]

    def before_browsing(self) -> "Examples":
        """The same lists, ranked before the trailing interactions with their own hotels."""
        contexts, events = self.lists.contexts.copy(), self.lists.events
        pending = np.arange(len(self))
        while len(pending := pending[contexts["events_stop"][pending] > contexts["events_start"][pending]]):
            last = events[contexts["events_stop"][pending] - 1]
            rest = self.take(pending)
            same = self.lists.impressions[rest.rows()] == np.repeat(last["reference"], rest.lists.lengths)
            listed = np.logical_or.reduceat(same, offsets(rest.lists.lengths)[:-1])
            browsing = listed & np.isin(last["action"], BROWSING)
            pending = pending[browsing]
            contexts["events_stop"][pending] -= 1
            contexts["timestamp"][pending] = last["timestamp"][browsing]
        # The user may have clicked in another session meanwhile.
        pending, times = np.flatnonzero(contexts != self.lists.contexts), self.lists.clicks["timestamp"]
        while len(pending := pending[contexts["clicks_stop"][pending] > contexts["clicks_start"][pending]]):
            pending = pending[times[contexts["clicks_stop"][pending] - 1] > contexts["timestamp"][pending]]
            contexts["clicks_stop"][pending] -= 1
        return replace(self, lists=self.lists._replace(contexts=contexts))


def examples_of(log: Log) -> Examples:
    """A click's history is what sorts before it, which leaves out the click itself even among ties.

    That of a journaled click is what its ranking saw. It is weighed by the default settings.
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

    nobody = np.iinfo(np.int64).min
    users = np.maximum.reduceat(np.where(log.users == NONE, nobody, log.users), firsts)[session]
    lists = Lists(contexts, log.impressions, log.prices, log.filters, log.events, clicks)
    examples = Examples(
        _as_served(lists, log.served) if log.served else lists,
        np.arange(len(at)),
        log.events["position"][at].astype(np.int64),
        np.where(users == nobody, contexts["session"], users),
        np.ones(len(at), np.float32),
    )
    return weighed(examples, log, Weighting())


def weighed(examples: Examples, log: Log, weighting: Weighting) -> Examples:
    """Some of a log's examples, with the weights that they have among all of its clicks."""
    if not log.served:
        return examples
    lengths = log.clickouts["hotels_stop"] - log.clickouts["hotels_start"]
    served, ranks = log.served, np.zeros(len(lengths), np.int64)
    ranked = served.clicked >= 0
    starts = served.lists.contexts["hotels_start"][served.clicked[ranked]]
    ranks[ranked] = served.places[starts + log.events["position"][log.clickouts["event"][ranked]]]
    weights = click_weights(ranks, np.maximum(lengths, ranks), weighting)
    return replace(examples, weights=weights[examples.clickouts])


def _as_served(lists: Lists, served: Served) -> Lists:
    ranked = served.clicked >= 0
    contexts = served.lists.contexts[served.clicked[ranked]]
    for name in ("timestamp", "timed"):
        lists.contexts[name][ranked] = contexts[name]
    for part in ("events", "clicks"):
        for name in (f"{part}_start", f"{part}_stop"):
            lists.contexts[name][ranked] = contexts[name] + len(getattr(lists, part))
    return lists._replace(
        events=np.concatenate([lists.events, served.lists.events]),
        clicks=np.concatenate([lists.clicks, served.lists.clicks]),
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
