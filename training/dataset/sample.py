"""Some of a log's lists with their columns, from which the schema is worked out."""

from dataclasses import dataclass, replace

import numpy as np

from ranker.arrays import Bools, Doubles, Floats, Ints, offsets, spans
from ranker.events import TRIVAGO_ACTIONS, Action
from training.dataset.examples import Examples
from training.dataset.split import random_by_id

SAMPLE_CLICKS = 10_000


@dataclass(frozen=True)
class Sample:
    columns: Ints  # as in `Lists`
    actions: Ints  # rows of (code, action): those beyond trivago's that the lists' sessions had
    # Per list.
    lengths: Ints
    sessions: Ints
    journaled: Bools
    labels: Ints
    booked: Bools
    # Per hotel shown.
    hotels: Ints
    prices: Floats
    values: Doubles
    clicked: Bools  # on this list or another of the session

    def __add__(self, other: "Sample") -> "Sample":
        joined = {name: np.concatenate([part, getattr(other, name)]) for name, part in vars(self).items()}
        return replace(Sample(**joined), columns=self.columns)

    @property
    def first_rows(self) -> Ints:
        return offsets(self.lengths)[:-1]

    @property
    def clicked_rows(self) -> Ints:
        return self.first_rows + self.labels


def sample_of(examples: Examples, all_clicks: int) -> Sample:
    """One partition's part. Visitors are drawn by their ids, so partitioning changes nothing."""
    is_drawn = random_by_id(examples.owners, 0) % all_clicks < SAMPLE_CLICKS
    drawn = examples.take(np.flatnonzero(is_drawn)).before_browsing()
    lists, rows = drawn.lists, drawn.rows()
    hotels_in_sessions = lists.impressions[rows] ^ lists.contexts["session"].repeat(lists.lengths)
    return Sample(
        columns=lists.columns,
        actions=_own_actions(examples),
        lengths=lists.lengths,
        sessions=lists.contexts["session"],
        journaled=drawn.journaled,
        labels=drawn.labels,
        booked=drawn.booked["count"] > 0,
        hotels=lists.impressions[rows],
        prices=lists.prices[rows],
        values=lists.values[rows],
        clicked=np.isin(hotels_in_sessions, hotels_in_sessions[drawn.clicked_rows()]),
    )


def _own_actions(examples: Examples) -> Ints:
    events, contexts = examples.lists.events, examples.lists.contexts
    at = np.flatnonzero(events["action"] > TRIVAGO_ACTIONS)
    histories = spans(at.searchsorted(contexts["events_start"]), at.searchsorted(contexts["events_stop"]))
    seen = events[at[np.unique(histories)]]
    codes = np.where(seen["action"] >= Action.SITE_HOTEL, seen["position"], seen["action"])
    return np.unique(np.c_[codes, seen["action"]].astype(np.int64), axis=0)
