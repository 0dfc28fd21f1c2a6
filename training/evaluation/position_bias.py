"""A site's position bias, measured from exploration's random draws alone.

If a hotel at place r is seen with chance r^-b, a click on one of the shuffled hotels falls on place r with
chance r^-b over the sum of the same for all the shuffled places. How good the hotels are drops out. The
estimate is the b under which the clicks are likeliest.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import mode
from typing import Any

import numpy as np

from ranker.bundle.manifest import Manifest
from training.dataset.visitors import bounded_weights
from training.evaluation.figures import Bootstrap, middle
from training.logs.journal.draws import DrawnClick, Draws

Json = dict[str, Any]

BIASES = np.arange(301) / 100
FEWEST_VISITORS = 50  # who clicked a shuffled hotel; with fewer, a bootstrap is too sure of itself
WIDEST_MARGIN = 0.15  # half the 95% interval of a measure that is used

_USED = {  # by the source of the bias
    "measured": "Training used it.",
    "set": "Training used {:.2f}, because `position_bias` was set.",
    "earlier": "Training kept the earlier measure, {:.2f}.",
    "assumed": "Training assumed {:.2f}.",
}


def measure(draws: Draws) -> Json:
    """`bias` and each point of the `curve` have a `value` and an `interval`. Few clicks give none."""
    clicks = draws.clicks
    counts = {"sessions": draws.sessions, "clicks": len(clicks)}
    visitors = np.array([click.visitor for click in clicks], np.int64)
    if len(np.unique(visitors)) < FEWEST_VISITORS:
        return counts | {"bias": None, "top": None, "curve": []}
    bootstrap = Bootstrap(visitors, bounded_weights(visitors))
    top = mode(click.places[0] for click in clicks)  # 1, unless that place is mostly pinned
    return counts | {"bias": _bias(clicks, bootstrap), "top": top, "curve": _curve(clicks, top, bootstrap)}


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


def _curve(clicks: Sequence[DrawnClick], top: int, bootstrap: Bootstrap) -> list[Json]:
    """Each place's clicks over those of the top one, in the lists in which both were shuffled."""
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


def describe(manifest: Manifest) -> str:
    """What a retraining measured, and which bias it used."""
    measured, used = manifest.data["exploration"], manifest.data["position_bias"]["journaled"]
    evidence = "{clicks:,} clicks on shuffled hotels in {sessions:,} explored sessions".format_map(measured)
    if bias := measured["bias"]:
        low, high = bias["interval"]
        found = f"The position bias is {bias['value']:.2f} [{low:.2f}, {high:.2f}], from {evidence}."
        if not is_precise(measured):
            found += f" That is too little evidence: it takes a margin of {WIDEST_MARGIN} or less."
    elif measured["sessions"]:
        found = f"The position bias is unknown: {evidence} are too few."
    else:
        found = "The position bias is unknown: no session was explored (see AHA_EXPLORE)."
    chosen = manifest.settings["position_bias"]
    lowered = f" Clicks as a whole fall off more slowly, which lowered it to {used:.2f}." * (used < chosen)
    return f"{found} {_USED[measured['source']].format(chosen)}{lowered}"
