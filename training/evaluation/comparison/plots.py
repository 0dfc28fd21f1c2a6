"""The comparison over time. A visitor's clicks and bookings all count at the time of their first list."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ranker.arrays import Doubles
from training.evaluation.comparison.estimates import Estimate
from training.evaluation.comparison.figures import Comparison
from training.evaluation.comparison.traffic import Group
from training.evaluation.comparison.wording import name
from training.evaluation.report.markup import image

STYLE: Any = {"date.converter": "concise", "text.parse_math": False}  # a model's name may hold a $
TIME = "time of a visitor's first list (UTC)"
PERIODS = 14
MOST_MODELS, MOST_DIFFERENCES = 10, 6  # the latest ones; more would not be legible


@rc_context(STYLE)
def models_plot(comparison: Comparison, models: Sequence[dict[str, Any]]) -> str:
    edges, encounters = _edges(comparison, PERIODS), comparison.encounters
    periods = np.digitize(encounters["first"], edges[1:-1])
    middles = (edges[:-1] + edges[1:]) / 2
    figure = Figure((9, 5), layout="constrained")
    earned, visitors = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    rows, lines = sorted(models, key=lambda row: row["last"], reverse=True)[:MOST_MODELS], []
    for row in rows:
        served = comparison.part(Group(row["arm"], row["model"])) & encounters["arrival"]
        parts = [served & (periods == period) for period in range(PERIODS)]
        estimates = [comparison.estimator.per_user(comparison.goal, part) for part in parts]
        lines.append(_band(earned, middles, estimates))
        visitors.plot(_dates(middles), [part.sum() for part in parts], ".-")
    earned.set_ylabel(f"{comparison.goal} a user")
    visitors.set(ylabel="new visitors", ylim=(0, None))
    visitors.set_xlabel(TIME)
    figure.legend(lines, list(map(name, rows)), loc="outside upper center", ncols=3, frameon=False)
    return image(figure, f"{comparison.goal.title()} a user and new visitors over time, for each model")


@rc_context(STYLE)
def differences_plot(comparison: Comparison, differences: Sequence[dict[str, Any]]) -> str:
    times, first = _edges(comparison, 3 * PERIODS)[1:], comparison.encounters["first"]
    pairs = [(comparison.pair(Group(**one["this"]), Group(**one["minus"])), one) for one in differences]
    pairs.sort(key=lambda pair: first[pair[0].this | pair[0].minus].max(initial=0), reverse=True)
    del pairs[MOST_DIFFERENCES:]
    figure = Figure((9, 0.4 + 2.2 * len(pairs)), layout="constrained")
    panels = figure.subplots(len(pairs), sharex=True, squeeze=False).flat
    for axes, (pair, difference) in zip(panels, pairs, strict=True):
        this, minus = (
            [comparison.estimator.per_user(comparison.goal, side & (first <= time)) for time in times]
            for side in (pair.this, pair.minus)
        )
        _band(axes, times, list(map(Estimate.minus, this, minus)))
        axes.axhline(0, color="grey", linewidth=1)
        axes.set_title(f"{name(difference['this'])} against {name(difference['minus'])}")
        axes.set_ylabel(f"{comparison.goal} a user")
    figure.axes[-1].set_xlabel(TIME)
    return image(figure, f"The difference in {comparison.goal} a user, as visitors came")


def _edges(comparison: Comparison, periods: int) -> Doubles:
    first = comparison.encounters["first"]
    return np.linspace(first.min(), max(first.max(), first.min() + 1000 * PERIODS), periods + 1)


def _dates(milliseconds: Doubles) -> Any:
    return milliseconds.astype(np.int64).astype("datetime64[ms]")


def _band(axes: Axes, times: Doubles, estimates: Sequence[Estimate]) -> Line2D:
    """A point with too few visitors for an interval is left out, or it would set the scale."""
    points = [(one.value, *interval) if (interval := one.interval) else (np.nan,) * 3 for one in estimates]
    values, lows, highs = np.array(points).T
    (line,) = axes.plot(_dates(times), values, ".-")
    axes.fill_between(_dates(times), lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
    return line
