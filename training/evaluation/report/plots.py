"""The report's plots, as images that need no other file."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from training.evaluation.figures import TITLES
from training.evaluation.report.markup import image
from training.models.job import Trained


def mrr_plot(moments: Mapping[str, Any], titles: Mapping[str, str]) -> str:
    figure = Figure((9, 2.8), layout="constrained")
    axes = figure.subplots()
    for shift, (moment, figures) in zip((-0.12, 0.12), moments.items(), strict=True):
        places = [place + shift for place in range(len(titles))]
        (dots,) = axes.plot([figures["mrr"][ranker] for ranker in titles], places, "o", label=moment)
        lows, highs = zip(*(figures["intervals"][ranker] for ranker in titles), strict=True)
        axes.hlines(places, lows, highs, color=dots.get_color())
    axes.set_yticks(range(len(titles)), list(titles.values()))
    axes.invert_yaxis()
    axes.set_xlabel("MRR, with 95% interval")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return image(figure, "MRR of each ranker")


def learning_curves(models: Mapping[str, Trained]) -> str:
    figure = Figure((9, 2.6), layout="constrained")
    for axes, (name, model) in zip(figure.subplots(1, len(models)), models.items(), strict=True):
        axes.plot(*zip(*model.curve, strict=True))
        axes.axvline(model.steps, color="grey", linestyle=":")
        axes.set(title=TITLES[name], xlabel="updates" if name == "network" else "trees")
    figure.axes[0].set_ylabel("validation log loss")
    return image(figure, "Validation loss during training")


def importance_plot(shares: Mapping[str, float]) -> str:
    figure = Figure((9, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.barh(list(shares), [100 * share for share in shares.values()])
    axes.invert_yaxis()
    axes.set_xlabel("% of LightGBM's total gain")
    return image(figure, "The most important features")
