"""What the models learn from: every list that led to a click, with the hotel chosen in it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ranker.arrays import Floats, Ints, Records
from ranker.events import UNLISTED
from training.dataset.browsing import being_looked_at, contexts_before, openings
from training.dataset.examples import Examples
from training.dataset.split import random_by_id
from training.settings import Settings


@dataclass(frozen=True)
class Lessons(Examples):
    """One for each list, so that a click may have several.

    The lists that were clicked tell whether a visitor stays with the hotel just opened. The earlier ones
    tell where they go if not, so that hotel is out of the running in them.
    """

    weights: Floats
    left: Ints  # the position of that hotel, or UNLISTED


class _Part(NamedTuple):
    """Some lessons, by the clicks that they come from."""

    clicks: Ints
    contexts: Records
    labels: Ints
    weights: Floats
    left: Ints


def lessons_of(examples: Examples, settings: Settings, *, with_looks: bool = True) -> Lessons:
    """Nothing here depends on which other clicks there are, so a log may be partitioned in any way."""
    contexts, at_click = examples.lists.contexts, np.arange(len(examples))
    browsed = examples.browsed() if settings.moments != "click" else at_click[:0]
    weights = np.ones(len(examples), np.float32)
    if settings.moments == "either":
        weights[browsed] = 2
        draws = random_by_id(contexts["session"][browsed] ^ contexts["timestamp"][browsed], settings.seed)
        browsed = browsed[draws % 2 == 0]
        at_click = np.delete(at_click, browsed)
    found = examples.take(browsed).before_browsing()
    left = being_looked_at(found.lists)
    left[left == found.labels] = UNLISTED
    nobody = np.full(len(at_click), UNLISTED)
    parts = [
        _Part(at_click, contexts[at_click], examples.labels[at_click], weights[at_click], nobody),
        _Part(browsed, found.lists.contexts, found.labels, weights[browsed], left),
    ]
    if with_looks and settings.look_weight:
        parts.append(_looks(examples, settings.look_weight))
    every = _Part(*map(np.concatenate, zip(*parts, strict=True)))
    lists = examples.lists._replace(contexts=every.contexts)
    taken = replace(examples.take(every.clicks), lists=lists, labels=every.labels)
    return Lessons(**vars(taken), weights=every.weights, left=every.left)


def _looks(examples: Examples, weight: float) -> _Part:
    """Each hotel opened on the way to a plain log's click was a choice too, and a small log needs them all.

    A journal has the lists as they really were, and needs none of these.
    """
    plain = np.flatnonzero(~examples.journaled)
    opened = openings(examples.lists.take(plain))
    is_before_browsing = (opened["left"] == UNLISTED) & (
        opened["position"] == examples.labels[plain[opened["list"]]]
    )
    opened = opened[~is_before_browsing]
    clicks = plain[opened["list"]]
    contexts = contexts_before(examples.lists.take(clicks), opened["event"])
    weights = np.full(len(clicks), weight, np.float32)
    return _Part(clicks, contexts, opened["position"], weights, opened["left"])
