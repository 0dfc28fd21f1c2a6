"""What the models learn from: every list that led to a click, with the hotel chosen in it."""

from dataclasses import dataclass, replace

import numpy as np

from ranker.arrays import Floats, Ints, Records
from ranker.events import UNLISTED
from training.browsing import contexts_before, openings
from training.examples import Examples
from training.settings import Settings
from training.split import lots


@dataclass(frozen=True)
class Lessons(Examples):
    """One for each list, so that a click may have several."""

    weights: Floats
    left: Ints  # the position of a hotel that is out of the running, or UNLISTED


def lessons_of(examples: Examples, settings: Settings, *, with_looks: bool = True) -> Lessons:
    """Nothing here depends on which other clicks there are, so a log may be partitioned in any way."""
    contexts, every = examples.lists.contexts, np.arange(len(examples))
    browsed = examples.browsed() if settings.moments != "click" else every[:0]
    at_click, weights = every, np.ones(len(examples), np.float32)
    if settings.moments == "either":
        weights[browsed] = 2
        draws = lots(contexts["session"][browsed] ^ contexts["timestamp"][browsed], settings.seed)
        browsed = browsed[draws % 2 == 0]
        at_click = np.delete(every, browsed)
    parts = [
        _part(at_click, contexts[at_click], examples.labels[at_click], weights[at_click]),
        _part(browsed, examples.found[browsed], examples.found_labels[browsed], weights[browsed]),
    ]
    if with_looks and settings.look_weight:
        parts.append(_looks(examples, settings.look_weight))
    clicks, contexts, labels, weights, left = map(np.concatenate, zip(*parts, strict=True))
    taken = replace(examples.take(clicks), lists=examples.lists._replace(contexts=contexts), labels=labels)
    return Lessons(**vars(taken), weights=weights, left=left)


Part = tuple[Ints, Records, Ints, Floats, Ints]  # the clicks, and their lessons' contexts, labels and so on


def _part(clicks: Ints, contexts: Records, labels: Ints, weights: Floats) -> Part:
    return clicks, contexts, labels, weights, np.full(len(clicks), UNLISTED)


def _looks(examples: Examples, weight: float) -> Part:
    """Each hotel opened on the way to a plain log's click was a choice too, and a small log needs them all.

    The hotel just left is out of the running: the other lessons tell whether a visitor stays with a hotel,
    and these tell where they go if not. A journal has the lists as they really were, and needs none.
    """
    plain = np.flatnonzero(~examples.journaled)
    opened = openings(examples.lists.take(plain))
    is_before_browsing = (opened["left"] == UNLISTED) & (
        opened["position"] == examples.labels[plain[opened["list"]]]
    )
    opened = opened[~is_before_browsing]
    clicks = plain[opened["list"]]
    contexts = contexts_before(examples.lists.take(clicks), opened["event"])
    return clicks, contexts, opened["position"], np.full(len(clicks), weight, np.float32), opened["left"]
