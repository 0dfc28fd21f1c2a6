"""Position bias: visitors click what is on top, whatever it is.

Under the position-based click model, a hotel at place r is seen with chance r to the minus the bias.
Training credits that part of a click to the place, so that a model learns what is left: the hotel's own
appeal. Figures weigh a click by one over that chance, clipped to bound their variance.
"""

from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Array, Doubles, Ints, Records, offsets
from ranker.events import MAX_HOTELS
from training.dataset.examples import Examples
from training.dataset.visitors import bounded_clicks
from training.settings import Settings

CONTRADICTED = 5.0  # a log-likelihood ratio that chance reaches in about one log in a thousand
FAMILIAR_CLICKS = 3.0  # a hotel is half known once its places alone would have brought it so many


def count_places(clicked: Ints, last: Ints) -> Ints:
    """For each place from 1, the clicks on it and the lists that end there. Those of partitions add up."""
    return np.array([np.bincount(places - 1, minlength=MAX_HOTELS) for places in (clicked, last)])


def click_credits(attention: Array, weight_clip: float) -> Array:
    """What a click weighs: the more, the less likely its hotel was to be seen."""
    return np.asarray(np.minimum(1 / attention, weight_clip))


class Weighting(NamedTuple):
    position_bias: float = Settings.model_fields["position_bias"].default
    weight_clip: float = Settings.model_fields["weight_clip"].default

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Weighting":
        return cls(*(settings[name] for name in cls._fields))

    def within(self, counted: Ints) -> "Weighting":
        """Lower the bias to what the clicks of `count_places` allow, if they clearly contradict it.

        Clicks fall off at least as fast as attention does. Where they do not, the weights would overshoot,
        and reward whichever model turns the list upside down.
        """
        clicks, lists = counted
        biases, places = np.linspace(0, self.position_bias, 71), np.arange(1, len(clicks) + 1)
        totals = np.cumsum(places ** -biases[:, None], axis=1)
        likelihoods = -biases * (np.log(places) @ clicks) - np.log(totals) @ lists
        if likelihoods.max() - likelihoods[-1] > CONTRADICTED:
            return self._replace(position_bias=float(biases[likelihoods.argmax()]))
        return self

    def allowed_by(self, owners: Ints, places: Ints, last_places: Ints) -> "Weighting":
        """As `within`, from the clicks themselves, of which no visitor has more than a bounded number."""
        voting = bounded_clicks(owners)
        return self.within(count_places(places[voting], last_places[voting]))

    def inverse_propensities(self, places: Ints) -> Doubles:
        return click_credits(places.astype(np.float64) ** -self.position_bias, self.weight_clip)


class Bias(NamedTuple):
    """The position bias that training allows for, in the two kinds of list."""

    journaled: float = 0
    plain: float = 0
    weight_clip: float = Weighting().weight_clip

    def attention(self, examples: Examples) -> Doubles:
        """Per row, the chance that it was seen, over the mean of its list's hotels that were shown."""
        places, lengths = examples.places[examples.rows()], examples.lists.lengths
        biases = np.where(examples.journaled, self.journaled, self.plain).repeat(lengths)
        chances = np.where(places > 0, np.maximum(places, 1.0) ** -biases, 0)
        starts = offsets(lengths)[:-1]
        means = np.add.reduceat(chances, starts) / np.add.reduceat(places > 0, starts, dtype=np.int64)
        return np.asarray(chances / means.repeat(lengths))


def plain_share(hotels: Records) -> float:
    """The share of the bias to allow for in a plain log, by how well its tallies know the hotels listed.

    Such a log cannot tell the pull of a place from the merit of the site's order, so half is credited to
    each. Of a hotel that the log hardly knows, its place is the best evidence there is, and is left alone.
    """
    evidence, shown = hotels["expected"].astype(np.float64) ** 2, hotels["shown"].astype(np.float64)
    known = shown @ (evidence / (evidence + FAMILIAR_CLICKS**2)) / max(shown.sum(), 1)
    return float(known / 2)
