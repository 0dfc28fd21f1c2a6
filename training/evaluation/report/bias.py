"""The report's section on position bias."""

import numpy as np
from matplotlib.figure import Figure

from ranker.bundle.manifest import Manifest
from training.evaluation.figures import with_interval
from training.evaluation.position_bias import Json, describe
from training.evaluation.report.markup import image, paragraph, table


def bias_section(manifest: Manifest) -> str:
    """Only a retraining measures it."""
    if not (measured := manifest.data.get("exploration")):
        return ""
    section = "<h2>Position bias</h2>" + paragraph(describe(manifest))
    if not (curve := measured["curve"]):
        return section
    rows = ((str(point["place"]), with_interval(point["value"], point["interval"])) for point in curve)
    return section + _plot(measured) + table(("place", _label(measured)), rows)


def _label(measured: Json) -> str:
    return f"clicks, against place {measured['top']}"


def _plot(measured: Json) -> str:
    curve, bias = measured["curve"], measured["bias"]
    places, figure = [point["place"] for point in curve], Figure((9, 3), layout="constrained")
    axes, between = figure.subplots(), np.geomspace(min(places), max(places))
    line, low, high = ((between / measured["top"]) ** -b for b in (bias["value"], *bias["interval"]))
    axes.plot(between, line, label=f"place to the minus {bias['value']:.2f}, with 95% interval")
    axes.fill_between(between, low, high, alpha=0.2, linewidth=0)
    axes.plot(places, [point["value"] for point in curve], "ko", label="each shuffled place")
    axes.vlines(places, *np.transpose([point["interval"] for point in curve]), color="black")
    axes.set(xlabel="place shown", ylabel=_label(measured), xticks=places, ylim=(0, None))
    axes.legend(frameon=False)
    return image(figure, "The clicks that the same hotels get at each place")
