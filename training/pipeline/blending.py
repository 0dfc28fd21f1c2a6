"""The weights of the three models' margins in the blend, fitted to the validation lists."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from ranker.arrays import Doubles
from ranker.bundle.blend import MODELS
from ranker.bundle.bundle import Scorers
from training.dataset.choices import Choices
from training.dataset.shards import Shard, take_lists

SCALES = 0.01, 10.0  # beyond these, a model knows nothing, or the log leaves no doubt
EVEN_SHARES = 300.0  # how firmly the shares are held to a third each: about as much as by 2,000 lists
BATCH = 250  # lists


def fit_weights(bundle: Path, validation: Sequence[Shard]) -> dict[str, float]:
    scorers, margins = Scorers(bundle, "cpu"), []
    for features in map(Shard.features, validation):
        lists = np.arange(len(features.lengths))
        for start in lists[::BATCH]:
            batch, _ = take_lists(features, lists[start : start + BATCH])
            margins.append(np.array(scorers.margins(batch), np.float64))
    choices = Choices.joined([shard.choices() for shard in validation])
    return dict(zip(MODELS, weights_for(np.hstack(margins), choices).tolist(), strict=True))


def weights_for(margins: Doubles, choices: Choices) -> Doubles:
    """`margins` has a row for each model.

    Each is first brought to the scale at which it is calibrated, so that none counts for more by being
    sure of itself. They then share evenly, but for what the lists clearly say against that.
    """
    scales = np.concatenate([_likeliest(model[None], choices, firmness=0) for model in margins])
    shares = _likeliest(margins * scales[:, None], choices, EVEN_SHARES)
    return np.asarray(scales * shares).round(4)


def _likeliest(margins: Doubles, choices: Choices, firmness: float) -> Doubles:
    lists = float(choices.weights.sum())

    def cost(weights: Doubles) -> tuple[float, Doubles]:
        blended, uneven = weights @ margins, weights - weights.mean()
        slopes = margins @ choices.gradients(blended)[0] + firmness * uneven
        return choices.loss(blended) + firmness / 2 * float(uneven @ uneven) / lists, slopes / lists

    even = np.full(len(margins), 1 / len(margins))
    return np.asarray(minimize(cost, even, jac=True, bounds=[SCALES] * len(margins)).x)
