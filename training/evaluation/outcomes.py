"""Where each ranker put each clicked hotel."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from ranker.arrays import Array, Ints, Records, offsets
from ranker.bundle.blend import MODELS
from ranker.bundle.bundle import Bundle
from ranker.cpus import cpu_count
from ranker.rules import rule_scores
from training.dataset.examples import Examples
from training.progress import progress

RULES = ("last_touched", "as_shown")
RANKERS = ("blend", *MODELS, *RULES)
MOMENTS = {"at_click": "at the click", "before_browsing": "before browsing"}

# All from 1: each ranker's rank for the clicked hotel, the place at which it was shown, and the list's last.
RANKS = np.dtype([(name, "<i2") for name in (*RANKERS, "place", "last_place")])

OUTCOME = np.dtype(
    [
        ("at_click", RANKS),
        ("before_browsing", RANKS),
        ("owner", "<i8"),
        ("journaled", "?"),
        ("device", "<i8"),
        ("platform", "<i8"),
        ("events", "<i8"),  # before the click
        ("known", "?"),  # was the clicked hotel listed in training?
    ]
)
Outcomes = Records  # one OUTCOME per click

Result = TypeVar("Result")


def in_batches(
    name: str, bundle: Bundle, examples: Examples, work: Callable[[Examples], Result]
) -> Iterator[Result]:
    """Many lists per call, on every CPU."""
    batches = examples.batches(4_000 if bundle.device == "cuda" else 250)
    with progress(name, len(batches)) as advance, ThreadPoolExecutor(cpu_count()) as pool:
        for result in pool.map(work, batches):
            advance()
            yield result


def orders(scores: Array, lengths: Ints) -> Ints:
    """The rows of each list from its best to its worst, list after list."""
    return np.lexsort((-scores, np.repeat(np.arange(len(lengths)), lengths)))


def rank_clicks(bundle: Bundle, examples: Examples) -> Outcomes:
    def judge(batch: Examples) -> Outcomes:
        contexts, outcomes = batch.lists.contexts, np.zeros(len(batch), OUTCOME)
        outcomes["owner"], outcomes["events"] = (
            batch.owners,
            contexts["events_stop"] - contexts["events_start"],
        )
        outcomes["journaled"] = batch.journaled
        outcomes["device"], outcomes["platform"] = contexts["device"], contexts["platform"]
        outcomes["at_click"], outcomes["known"] = _ranks(bundle, batch)
        outcomes["before_browsing"] = outcomes["at_click"]
        if len(browsed := batch.browsed()):
            outcomes["before_browsing"][browsed] = _ranks(bundle, batch.take(browsed).before_browsing())[0]
        return outcomes

    return np.concatenate(list(in_batches("Scoring", bundle, examples, judge)))


def _ranks(bundle: Bundle, batch: Examples) -> tuple[Records, Array]:
    """Among the hotels that were shown: nobody knows how the others would have fared."""
    scores = {**bundle.score(batch.lists)._asdict(), **rule_scores(batch.lists, bundle.tables)}
    lengths, hotels = batch.lists.lengths, batch.lists.impressions[batch.rows()]
    starts, clicked = offsets(lengths)[:-1], np.repeat(hotels[batch.clicked_rows()], lengths)
    ranks = np.zeros(len(batch), RANKS)
    ranks["place"], ranks["last_place"] = batch.clicked_places(), batch.last_places()
    shown = batch.places[batch.rows()] > 0
    for ranker in RANKERS:
        hits = np.flatnonzero(hotels[orders(np.where(shown, scores[ranker], -1), lengths)] == clicked)
        ranks[ranker] = hits[np.searchsorted(hits, starts)] - starts + 1
    return ranks, scores["known"][batch.clicked_rows()]
