"""Which clicks train the models, and which judge them. Nothing here depends on how a log is partitioned."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from ranker.arrays import Bools, Ints, Records
from ranker.errors import AhaError
from training.dataset.examples import Examples
from training.dataset.searches import first_clicks
from training.dataset.visitors import bound_note, bounded_clicks, count_bounded
from training.settings import Settings

FEWEST_CLICKS, FEWEST_SESSIONS = 50, 10
CLAIM = np.dtype([("claim", "<i8"), ("session", "<i8")])  # the highest claims go to validation


class Split(NamedTuple):
    training: Examples
    validation: Examples
    counted: Examples  # what the statistics come from: no click of a validation session


@dataclass(frozen=True)
class Census:
    clicks: int
    sessions: int
    choices: int  # clicks on lists of two or more hotels
    choosing_sessions: int
    bounded_users: int  # of whom training keeps only some clicks; the other counts are of those kept
    bookings: int = 0  # that follow a click
    valued: int = 0  # those of them that have a value

    @classmethod
    def of(cls, examples: Examples) -> "Census":
        kept = bounded(examples)
        sessions = kept.lists.contexts["session"]
        choices = sessions[kept.lists.lengths > 1]
        counts = len(sessions), len(np.unique(sessions)), len(choices), len(np.unique(choices))
        bookings = kept.booked["count"]
        valued = bookings[kept.booked["value"] > 0]
        return cls(*counts, count_bounded(examples.owners), int(bookings.sum()), int(valued.sum()))

    def __add__(self, other: "Census") -> "Census":
        return Census(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def require_enough(self) -> None:
        if not self.clicks:
            raise AhaError(
                "The log has no usable click. Training needs `clickout item` rows whose `reference` is one "
                "of their `impressions`."
            )
        if self.choices < FEWEST_CLICKS or self.choosing_sessions < FEWEST_SESSIONS:
            raise AhaError(
                f"Too few clicks to train on: {self.choices} on lists of two or more hotels, in "
                f"{self.choosing_sessions} sessions. Training needs {FEWEST_CLICKS} in {FEWEST_SESSIONS} "
                "sessions; use a longer log."
                + (f" {bound_note(self.bounded_users)}" if self.bounded_users else "")
            )


def require_enough(examples: Examples) -> None:
    Census.of(examples).require_enough()


def bounded(examples: Examples) -> Examples:
    """Without the clicks of any visitor beyond the bound. What follows is given only these."""
    kept = bounded_clicks(examples.owners)
    return examples.take(kept) if len(kept) < len(examples) else examples


def random_by_id(ids: Ints, seed: int) -> Ints:
    """A random number for each id, which depends on no other id."""
    mixed = ids.astype(np.uint64) ^ np.random.default_rng(seed).integers(2**64, dtype=np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(32)).astype(np.int64)


def claims(examples: Examples, settings: Settings) -> Records:
    """The sessions of one partition that may go to validation."""
    contexts = examples.lists.contexts
    sessions, firsts = np.unique(contexts["session"], return_index=True)
    made = np.zeros(len(sessions), CLAIM)
    made["session"] = sessions
    latest = settings.validation == "latest"
    # Another seed than the folds', in which a session without a user draws by the same id.
    made["claim"] = contexts["timestamp"][firsts] if latest else random_by_id(sessions, settings.seed + 1)
    return _highest(made, settings.validation_sessions)


def hold_out(partitions: Iterable[Records], census: Census, settings: Settings) -> Ints:
    """The validation sessions, from each partition's `claims`."""
    chosen = np.zeros(0, CLAIM)
    for made in partitions:
        chosen = _highest(np.r_[chosen, made], min(settings.validation_sessions, census.sessions // 5))
    return chosen["session"]


def _highest(claims: Records, count: int) -> Records:
    return claims[np.lexsort((claims["session"], claims["claim"]))[::-1][:count]]


def split(examples: Examples, held_out: Ints, settings: Settings) -> Split:
    sessions = examples.lists.contexts["session"]
    apart = np.isin(sessions, held_out)
    judged = apart if settings.validation == "latest" else apart & _on_last_list(examples)
    training = examples.take(np.flatnonzero(~judged))
    counted = training if judged is apart else examples.take(np.flatnonzero(~apart))
    return Split(training, examples.take(np.flatnonzero(judged)), counted)


def _on_last_list(examples: Examples) -> Bools:
    """Of each one's session."""
    sessions, lists = examples.lists.contexts["session"], first_clicks(examples)
    return np.isin(lists, lists[np.r_[sessions[1:] != sessions[:-1], True]])


def whole(examples: Examples) -> Split:
    return Split(examples, examples.take(slice(0)), examples)
