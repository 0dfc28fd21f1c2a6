"""What a click on a hotel is worth: its bookings or their value, by a log-linear model.

The three scorers tell which hotel is clicked. For a goal beyond clicks, their scores are multiplied by this.
It reads the inputs that were made for the network anyway, and only those few that were shown to matter.
"""

from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from ranker.arrays import Doubles, Floats, Ints, offsets
from ranker.bundle.encoding import Encoding, Inputs

PAYOFF = "payoff.npz"

Goal = Literal["clicks", "bookings", "value"]
GOALS: tuple[Goal, ...] = get_args(Goal)


class Payoff(NamedTuple):
    base: Doubles  # one number: the logarithm of what a typical click is worth
    numbers: Ints  # places in `Encoding.number_columns`
    weights: Doubles  # of each one's RankGauss
    categories: Ints  # places in `Encoding.code_columns`
    effects: Doubles  # of each row of the embedding table, and so of each hotel
    price_columns: Ints  # the price's column among the features, or none
    elasticity: Doubles  # for each of those: the power of the price
    price_range: Doubles  # the lowest that is believed, the typical, and the highest

    @classmethod
    def load(cls, bundle: Path) -> "Payoff":
        with np.load(bundle / PAYOFF) as arrays:
            return cls(**arrays)

    def save(self, bundle: Path) -> None:
        np.savez(bundle / PAYOFF, **self._asdict())

    def columns(self, encoding: Encoding) -> Ints:
        """The feature behind each of `terms`. A feature may have several."""
        numbers, categories = encoding.number_columns[self.numbers], encoding.code_columns[self.categories]
        return np.concatenate([numbers, categories, self.price_columns])

    def terms(self, matrix: Floats, inputs: Inputs) -> Doubles:
        """A row per hotel, which with `base` adds up to the logarithm of its payoff."""
        numbers = gauss_of(inputs)[:, self.numbers] * self.weights
        prices = log_prices(matrix[:, self.price_columns], self.price_range) * self.elasticity
        return np.concatenate([numbers, self.effects[inputs.codes[:, self.categories]], prices], axis=1)

    def per_click(self, matrix: Floats, inputs: Inputs) -> Doubles:
        return np.asarray(np.exp(self.base + self.terms(matrix, inputs).sum(axis=1)))


def gauss_of(inputs: Inputs) -> Floats:
    return inputs.numbers[:, inputs.numbers.shape[1] // 2 :]


def log_prices(prices: Floats, price_range: Doubles) -> Doubles:
    """Against the typical one, which also stands in for a price that is unknown."""
    lowest, typical, highest = price_range
    return np.asarray(np.log(np.where(prices > 0, prices, typical).clip(lowest, highest) / typical))


def follow_goal(scores: Doubles, per_click: Doubles, lengths: Ints, goal: Goal) -> Doubles:
    """From rows of the chance of a click, to the value expected, or to the chance of being the one booked."""
    expected = scores * per_click
    if goal == "bookings":
        totals = np.add.reduceat(expected, offsets(lengths[lengths > 0])[:-1], axis=1)
        expected /= totals.repeat(lengths[lengths > 0], axis=1)
    return expected
