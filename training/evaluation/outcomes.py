"""Where each ranker put each clicked hotel."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ranker.arrays import Array, Ints, Records, offsets
from ranker.bundle.blend import MODELS
from ranker.bundle.bundle import Bundle
from ranker.bundle.payoff import GOALS
from ranker.cpus import cpu_count
from ranker.events import UNLISTED
from ranker.rules import rule_scores
from training.dataset.examples import Examples
from training.dataset.lateness import Lateness, lateness_of
from training.dataset.searches import first_clicks
from training.dataset.split import random_by_id
from training.evaluation.ndcg import ideal_order
from training.progress import progress

RULES = ("last_touched", "as_shown")
RANKERS = ("blend", *MODELS, *RULES)
MOMENTS = {"at_click": "at the click", "before_browsing": "before browsing"}

RANKS = np.dtype([(ranker, "<i2") for ranker in RANKERS])  # of the clicked hotel, from 1

MOMENT = np.dtype(
    [
        *RANKS.descr,
        ("place", "<i2"),  # at which the hotel was shown, from 1
        ("last_place", "<i2"),
        # For NDCG, which ranks a list once for all its clicks.
        ("in_list", RANKS),  # as the list was ranked for the first of them
        ("ideal", "<i2"),  # see `ideal_order`
        ("share", "<f8"),
    ]
)

OUTCOME = np.dtype(
    [
        ("at_click", MOMENT),
        ("before_browsing", MOMENT),
        ("owner", "<i8"),
        ("journaled", "?"),
        ("device", "<i8"),
        ("platform", "<i8"),
        ("events", "<i8"),  # before the click
        ("known", "?"),  # was the clicked hotel listed in training?
        ("bookings", "<i4"),
        ("value", "<f4"),  # as in BOOKED
        ("maturity", "<f4"),  # see `Lateness`
        # Of the bundle that ranked, since the figures follow it.
        ("goal", "u1"),  # its place in GOALS
        ("unordered", "?"),  # `given_order` is false
    ]
)
Outcomes = Records  # one OUTCOME per click

Result = TypeVar("Result")


def in_batches(
    name: str, bundle: Bundle, examples: Examples, work: Callable[[Examples], Result]
) -> Iterator[Result]:
    """Many lists per call, on every CPU."""
    return _in_slices(name, bundle, len(examples), lambda some: work(examples.take(some)))


def _in_slices(name: str, bundle: Bundle, count: int, work: Callable[[slice], Result]) -> Iterator[Result]:
    size = 4_000 if bundle.device == "cuda" else 250
    slices = [slice(start, start + size) for start in range(0, count, size)]
    with progress(name, len(slices)) as advance, ThreadPoolExecutor(cpu_count()) as pool:
        for result in pool.map(work, slices):
            advance()
            yield result


def orders(scores: Array, lengths: Ints, ties: Ints | None = None) -> Ints:
    """The rows of each list from its best to its worst, list after list. Ties go by `ties`, or as given."""
    keys = -scores, np.repeat(np.arange(len(lengths)), lengths)
    return np.lexsort(keys if ties is None else (ties, *keys))


def rank_clicks(bundle: Bundle, examples: Examples, lateness: Lateness | None = None) -> Outcomes:
    """`lateness` is that of the whole log, where these clicks are only some of it."""
    firsts = first_clicks(examples)

    def judge(some: slice) -> Outcomes:
        batch, heads = examples.take(some), examples.take(firsts[some])
        outcomes = _described(bundle, batch)
        outcomes["at_click"], outcomes["known"] = _moment(bundle, batch, heads)
        outcomes["before_browsing"] = outcomes["at_click"]
        if len(browsed := np.union1d(batch.browsed(), heads.browsed())):
            earlier = batch.take(browsed).before_browsing(), heads.take(browsed).before_browsing()
            outcomes["before_browsing"][browsed] = _moment(bundle, *earlier)[0]
        return outcomes

    outcomes = np.concatenate(list(_in_slices("Scoring", bundle, len(examples), judge)))
    outcomes["maturity"] = (lateness or lateness_of(examples)).maturity(examples.booked)
    for moment in MOMENTS:
        ranks, in_list = outcomes[moment], outcomes[moment]["in_list"]["blend"]
        ranks["ideal"], ranks["share"] = ideal_order(firsts, in_list, outcomes["bookings"] > 0)
    return outcomes


def _described(bundle: Bundle, batch: Examples) -> Outcomes:
    contexts, outcomes = batch.lists.contexts, np.zeros(len(batch), OUTCOME)
    outcomes["owner"], outcomes["journaled"] = batch.owners, batch.journaled
    outcomes["events"] = contexts["events_stop"] - contexts["events_start"]
    outcomes["device"], outcomes["platform"] = contexts["device"], contexts["platform"]
    outcomes["bookings"], outcomes["value"] = batch.booked["count"], batch.booked["value"]
    outcomes["goal"], outcomes["unordered"] = (
        GOALS.index(bundle.manifest.goal),
        not bundle.manifest.given_order,
    )
    return outcomes


def _moment(bundle: Bundle, batch: Examples, heads: Examples) -> tuple[Records, Array]:
    """`heads` has the first click on each one's list. A hotel that its list did not show has rank 0 in it."""
    moment = np.zeros(len(batch), MOMENT)
    moment["place"], moment["last_place"] = batch.clicked_places(), batch.last_places()
    ranks, known = _ranks(bundle, batch)
    moment[list(RANKERS)] = moment["in_list"] = ranks
    if len(later := np.flatnonzero(batch.lists.contexts != heads.lists.contexts)):
        hotels = batch.lists.impressions[batch.lists.contexts["hotels_start"] + batch.labels]
        labels = _positions_shown(heads.take(later), hotels[later])
        moment["in_list"][later] = 0
        if len(listed := replace(heads.take(later), labels=labels).labelled()):
            moment["in_list"][later[labels != UNLISTED]] = _ranks(bundle, listed)[0]
    return moment, known


def _positions_shown(examples: Examples, hotels: Ints) -> Ints:
    """Where each list showed its one of `hotels`, or UNLISTED."""
    rows, lengths = examples.rows(), examples.lists.lengths
    is_hit = (examples.lists.impressions[rows] == hotels.repeat(lengths)) & (examples.places[rows] > 0)
    positions = rows - examples.lists.contexts["hotels_start"].repeat(lengths)
    return np.maximum.reduceat(np.where(is_hit, positions, UNLISTED), offsets(lengths)[:-1])


def _ranks(bundle: Bundle, batch: Examples) -> tuple[Records, Array]:
    """Among the hotels that were shown: nobody knows how the others would have fared."""
    scores = {**bundle.score(batch.lists)._asdict(), **rule_scores(batch.lists, bundle.tables)}
    lengths, hotels = batch.lists.lengths, batch.lists.impressions[batch.rows()]
    starts, clicked = offsets(lengths)[:-1], np.repeat(hotels[batch.clicked_rows()], lengths)
    ranks, shown = np.zeros(len(batch), RANKS), batch.places[batch.rows()] > 0
    lots = random_by_id(hotels ^ batch.lists.contexts["session"].repeat(lengths), 0)
    ties = None if bundle.manifest.given_order else lots
    for ranker in RANKERS:
        hits = np.flatnonzero(hotels[orders(np.where(shown, scores[ranker], -1), lengths, ties)] == clicked)
        ranks[ranker] = hits[np.searchsorted(hits, starts)] - starts + 1
    return ranks, scores["known"][batch.clicked_rows()]
