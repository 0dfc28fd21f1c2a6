"""Fit what a click is worth: how often it is booked, times what a booking brings.

Bookings are few and noisy beside clicks, and any error here reorders every list. So a feature gets a say
only as far as the log clearly shows that it matters. Both parts are Poisson regressions, whose fitted
values add up to what was earned, and in which a recent click simply counts as a fraction of an old one.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from ranker.arrays import Array, Doubles, Floats, Ints, Records
from ranker.bundle.encoding import Encoding
from ranker.bundle.payoff import Goal, Payoff, log_prices

CLEAR = 2.5  # standard errors
PASSES = 3  # each takes its standard errors from the residuals of the one before
PRICE_LEEWAY = 3.0  # how far beyond the usual prices one is still believed
VALUE_LEEWAY = 10.0  # and a booking's value


class Clicked(NamedTuple):
    """A row for each click, of the hotel that was clicked."""

    gauss: Floats
    codes: Ints
    prices: Floats  # one column, or none if the price is no feature
    booked: Records  # BOOKED
    weights: Doubles  # how many clicks it stands for
    maturity: Doubles


class _Part(NamedTuple):
    """A fitted logarithm. Those of the two parts add up."""

    base: float
    slopes: Doubles
    effects: Doubles


def fit_payoff(clicked: Clicked, encoding: Encoding, price_columns: Ints, goal: Goal) -> Payoff:
    price_range, price_count = _price_range(clicked.prices), len(price_columns)
    numbers = np.c_[log_prices(clicked.prices, price_range), clicked.gauss].astype(np.float32)
    table_rows = int(encoding.code_ends.max(initial=0)) + 1
    bookings = clicked.weights * clicked.booked["count"]
    parts = [_regress(numbers, clicked.codes, bookings, clicked.weights * clicked.maturity, table_rows)]
    if goal == "value" and len(valued := np.flatnonzero(clicked.booked["value"] > 0)):
        known = np.flatnonzero((bookings > 0) & ~np.isnan(clicked.booked["value"]))
        most = VALUE_LEEWAY * np.quantile(clicked.booked["value"][valued], 0.99, method="lower")
        earned = clicked.weights[known] * clicked.booked["value"][known].clip(0, most)
        parts.append(
            _regress(numbers[known], clicked.codes[known], earned, bookings[known], table_rows, price_count)
        )
    base, slopes, effects = (np.sum(both, axis=0) for both in zip(*parts, strict=True))
    elasticity, weights = slopes[:price_count], slopes[price_count:]
    used = np.flatnonzero(weights)
    ranges = zip(encoding.code_starts, encoding.code_ends + 1, strict=True)
    categories = np.flatnonzero([effects[start:stop].any() for start, stop in ranges])
    return Payoff(base, used, weights[used], categories, effects, price_columns, elasticity, price_range)


def _price_range(prices: Floats) -> Doubles:
    if not (prices > 0).any():
        return np.ones(3)
    return np.asarray(np.quantile(prices[prices > 0], [0.01, 0.5, 0.99]) * PRICE_LEEWAY ** np.arange(-1, 2))


def _regress(
    numbers: Floats, codes: Ints, earned: Doubles, exposure: Doubles, table_rows: int, certain: int = 0
) -> _Part:
    """`earned` is expected to be `exposure * exp(the part)`. The first `certain` numbers need no proof."""
    slopes, effects = np.zeros(numbers.shape[1]), np.zeros(table_rows)
    if not earned.any():
        return _Part(0.0, slopes, effects)

    def unscaled() -> Doubles:
        return np.asarray(exposure * np.exp(numbers @ slopes + effects[codes].sum(axis=1)))

    def fitted() -> Doubles:
        return np.asarray((shares := unscaled()) * earned.sum() / shares.sum())

    centred = numbers - numbers.mean(axis=0)
    for _ in range(PASSES):
        errors = np.sqrt(((earned - fitted()) ** 2).astype(np.float32) @ centred**2)
        penalties = CLEAR * errors * (np.arange(len(slopes)) >= certain)
        slopes = _lasso(centred, earned, exposure * np.exp(effects[codes].sum(axis=1)), penalties, slopes)
        for category in codes.T:
            effects[category] = 0
            effects += _category_effects(category, earned, fitted(), table_rows)
    return _Part(float(np.log(earned.sum() / unscaled().sum())), slopes, effects)


def _lasso(centred: Floats, earned: Doubles, exposure: Doubles, penalties: Array, start: Doubles) -> Doubles:
    """The likeliest slopes, less `penalties` for their sizes. Each is sought as a rise minus a fall."""
    if not (count := len(start)):
        return start
    shares, costs = earned / earned.sum(), np.tile(penalties / earned.sum(), 2)

    def cost(parts: Doubles) -> tuple[float, Doubles]:
        margins = (centred @ (parts[:count] - parts[count:]).astype(np.float32)).astype(np.float64)
        scale = logsumexp(margins, b=exposure)
        gradient = (exposure * np.exp(margins - scale) - shares).astype(np.float32) @ centred
        return scale - shares @ margins + costs @ parts, np.r_[gradient, -gradient] + costs

    parts = minimize(cost, np.r_[start, -start].clip(0), jac=True, bounds=[(0, None)] * 2 * count).x
    return np.asarray(parts[:count] - parts[count:])


def _category_effects(codes: Ints, earned: Doubles, fitted: Doubles, table_rows: int) -> Doubles:
    """Each code's rate against the fitted one, shrunk by how much the codes truly differ.

    They differ as far as two clicks with one code err alike. Unless that is clear, none has an effect.
    """

    def over_pairs(values: Doubles) -> float:
        return float((np.bincount(codes, values) ** 2).sum() - values @ values)

    residuals = earned - fitted
    alike, noise = over_pairs(residuals), np.sqrt(2 * abs(over_pairs(residuals**2)))
    if alike <= CLEAR * noise or np.bincount(codes).max() < 2:
        return np.zeros(table_rows)
    prior = (residuals @ residuals / fitted.sum()) / (alike / over_pairs(fitted))
    observed, expected = (np.bincount(codes, values, table_rows) for values in (earned, fitted))
    return np.asarray(np.log((observed + prior) / (expected + prior)))
