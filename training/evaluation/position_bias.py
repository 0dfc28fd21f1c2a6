"""A site's position bias, measured from exploration's random draws alone.

If a hotel at place r is seen with chance r^-b, a click on one of the shuffled hotels falls on place r with
chance r^-b over the sum of the same for all the shuffled places. How good the hotels are drops out. The
estimate is the b under which the clicks are likeliest.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import mode
from typing import Any, Literal

import numpy as np

from training.dataset.visitors import bounded_weights
from training.evaluation.figures import Bootstrap, middle
from training.logs.journal.draws import DrawnClick, Draws

Json = dict[str, Any]
Source = Literal["measured", "set", "earlier", "assumed"]  # of the bias that training used

BIASES = np.linspace(0, 3, 301)
FEWEST_VISITORS = 50  # who clicked a shuffled hotel; with fewer, a bootstrap is too sure of itself
WIDEST_MARGIN = 0.15  # half the 95% interval of a measure that is used

_NOT_USED = {
    "set": "Training used {:.2f}, because `position_bias` was set.",
    "earlier": "Training kept the earlier measure of {:.2f}, since a new one needs a margin within {}.",
    "assumed": "Training assumed {:.2f}, since a measure needs a margin within {}.",
}


def measure(draws: Draws) -> Json:
    """`bias` and each point of the `curve` have a `value` and an `interval`. Few clicks give none."""
    clicks = draws.clicks
    counts = {"sessions": draws.sessions, "clicks": len(clicks)}
    visitors = np.array([click.visitor for click in clicks], np.int64)
    if len(np.unique(visitors)) < FEWEST_VISITORS:
        return counts | {"bias": None, "curve": []}
    bootstrap = Bootstrap(visitors, bounded_weights(visitors))
    return counts | {"bias": _bias(clicks, bootstrap), "curve": _curve(clicks, bootstrap)}


def _bias(clicks: Sequence[DrawnClick], bootstrap: Bootstrap) -> Json:
    numbers: dict[tuple[int, ...], int] = {}  # of the few different sets of places
    sets = np.array([numbers.setdefault(click.places, len(numbers)) for click in clicks])
    totals = np.array([(np.array(places)[:, None] ** -BIASES).sum(axis=0) for places in numbers])
    logs = np.log([click.place for click in clicks])
    means, resampled = [], []
    for bias, total in zip(BIASES, np.log(totals.T), strict=True):
        likelihoods = -bias * logs - total[sets]
        means.append(bootstrap.mean(likelihoods))
        resampled.append(bootstrap.totals(likelihoods))
    return {
        "value": float(BIASES[np.argmax(means)]),
        "interval": middle(BIASES[np.argmax(resampled, axis=0)]),
    }


def _curve(clicks: Sequence[DrawnClick], bootstrap: Bootstrap) -> list[Json]:
    """Each place's clicks over those of the top one, in the lists in which both were shuffled."""
    top = mode(click.places[0] for click in clicks)
    clicked = np.array([click.place for click in clicks])
    beside_top = Counter(place for click in clicks if click.place == top for place in click.places)
    curve = []
    for place in sorted(place for place, count in beside_top.items() if count >= FEWEST_VISITORS / 2):
        both = np.array([top in click.places and place in click.places for click in clicks])
        here, there = both & (clicked == place), both & (clicked == top)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = bootstrap.totals(here) / bootstrap.totals(there)
        value = bootstrap.mean(here) / bootstrap.mean(there)
        curve.append({"place": place, "value": value, "interval": middle(ratios[np.isfinite(ratios)])})
    return curve


def is_precise(measured: Json) -> bool:
    if measured["bias"] is None:
        return False
    low, high = measured["bias"]["interval"]
    return bool(high - low <= 2 * WIDEST_MARGIN and high < BIASES[-1])


def describe(measured: Json, used: float) -> str:
    """`measured` also has the `source` of the bias that was `used`."""
    evidence = (
        f"{measured['clicks']:,} clicks on shuffled hotels in {measured['sessions']:,} explored sessions"
    )
    if bias := measured["bias"]:
        low, high = bias["interval"]
        found = f"Position bias: {bias['value']:.2f} [{low:.2f}, {high:.2f}], from {evidence}."
    elif measured["sessions"]:
        found = f"Position bias: {evidence} are too few to measure it."
    else:
        found = "Position bias: no session was explored, so it was not measured. See AHA_EXPLORE."
    if measured["source"] == "measured":
        return f"{found} Training used it."
    return f"{found} {_NOT_USED[measured['source']].format(used, WIDEST_MARGIN)}"
