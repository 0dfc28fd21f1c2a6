"""What a journaled click weighs: one over the chance that its hotel was seen where it was served.

Visitors click what is on top, so unweighted clicks would teach a model the order that produced them. This is
inverse-propensity weighting under the position-based click model, clipped to bound its variance.
"""

from typing import NamedTuple

import numpy as np

from ranker.arrays import Doubles, Floats, Ints
from training.settings import Settings

CONTRADICTED = 5.0  # a log-likelihood ratio that chance reaches in about one journal in a thousand


class Weighting(NamedTuple):
    position_bias: float = Settings.model_fields["position_bias"].default
    weight_clip: float = Settings.model_fields["weight_clip"].default

    @classmethod
    def of(cls, settings: dict[str, float]) -> "Weighting":
        return cls(*(settings[name] for name in cls._fields))

    def within(self, ranks: Ints, lengths: Ints) -> "Weighting":
        """Lower the bias to what these clicks allow, if they clearly contradict it.

        Clicks fall off at least as fast as attention does. Where they do not, the weights would overshoot,
        and reward whichever model turns the list upside down.
        """
        if not len(ranks):
            return self
        biases = np.linspace(0, self.position_bias, 71)
        totals = np.cumsum(np.arange(1, lengths.max() + 1) ** -biases[:, None], axis=1)
        likelihoods = -biases * np.log(ranks).sum() - np.log(totals) @ np.bincount(lengths - 1)
        if likelihoods.max() - likelihoods[-1] > CONTRADICTED:
            return self._replace(position_bias=float(biases[likelihoods.argmax()]))
        return self

    def inverse_propensities(self, ranks: Ints) -> Doubles:
        return np.minimum(ranks.astype(np.float64) ** self.position_bias, self.weight_clip)


def click_weights(ranks: Ints, lengths: Ints, weighting: Weighting) -> Floats:
    """A click that we did not serve has rank 0 and weighs 1, which is also the mean of the others."""
    weights, served = np.ones(len(ranks), np.float32), ranks > 0
    if served.any():
        inverse = weighting.within(ranks[served], lengths[served]).inverse_propensities(ranks[served])
        weights[served] = inverse / inverse.mean()
    return weights
