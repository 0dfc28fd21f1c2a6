"""Which clicks train the models, and which judge them."""

from typing import NamedTuple

import numpy as np

from ranker.errors import AhaError
from training.examples import Examples
from training.settings import Settings

FEWEST_CLICKS, FEWEST_SESSIONS = 50, 10


class Split(NamedTuple):
    training: Examples
    validation: Examples
    counted: Examples  # what the statistics come from: no click of a validation session


def require_enough(examples: Examples) -> None:
    if not len(examples):
        raise AhaError(
            "The log has no usable click. Training needs `clickout item` rows whose `reference` is one of "
            "their `impressions`."
        )
    choices = examples.lists.contexts["session"][examples.lists.lengths > 1]
    sessions = len(np.unique(choices))
    if len(choices) < FEWEST_CLICKS or sessions < FEWEST_SESSIONS:
        raise AhaError(
            f"Too few clicks to train on: {len(choices)} on lists of two or more hotels, in {sessions} "
            f"sessions. Training needs {FEWEST_CLICKS} in {FEWEST_SESSIONS} sessions; use a longer log."
        )


def split(examples: Examples, settings: Settings) -> Split:
    contexts = examples.lists.contexts
    _, firsts, session = np.unique(contexts["session"], return_index=True, return_inverse=True)
    count = min(settings.validation_sessions, len(firsts) // 5)
    if settings.validation == "latest":
        chosen = np.argsort(contexts["timestamp"][firsts], kind="stable")[-count:]
    else:
        chosen = np.random.default_rng(settings.seed).choice(len(firsts), count, replace=False)
    apart = np.isin(session, chosen)
    judged = apart if settings.validation == "latest" else apart & np.r_[session[1:] != session[:-1], True]
    return Split(*(examples.take(np.flatnonzero(mask)) for mask in (~judged, judged, ~apart)))


def whole(examples: Examples) -> Split:
    return Split(examples, examples.take(slice(0)), examples)
