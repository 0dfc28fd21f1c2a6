"""The report's text and tables."""

import json
from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from ranker.arrays import Bools
from ranker.bundle.manifest import Manifest
from ranker.features import features_of
from training.dataset.attention import Weighting
from training.dataset.visitors import bound_note
from training.evaluation.figures import (
    FEWEST_USERS,
    HITS,
    SIMULATED,
    TITLES,
    WEIGHTED,
    Bootstrap,
    click_weights,
    reciprocal,
    with_interval,
)
from training.evaluation.gate import RIVALS, objections
from training.evaluation.outcomes import MOMENTS, Outcomes
from training.evaluation.report.markup import document, table
from training.evaluation.report.plots import importance_plot, learning_curves, mrr_plot
from training.models.job import Trained

HISTORIES = {"none": (0, 0), "1 to 4": (1, 4), "5 to 19": (5, 19), "20 or more": (20, np.inf)}
LARGEST_SLICES = 8


def write_report(
    path: Path,
    manifest: Manifest,
    outcomes: Outcomes,
    models: Mapping[str, Trained],
    names: Mapping[int, str],
) -> None:
    """`names` spells out the hashes of devices and platforms."""
    figures, data = manifest.validation, manifest.data
    moments = {"at the click": figures, "before browsing": figures["before_browsing"]}
    parts = [
        f'<p class="warning">{SIMULATED}</p>' if manifest.simulated else "",
        f"<p>The log has {data['events']:,} events and {data['clicks']:,} usable clicks. The figures are for "
        f"{figures['clicks']:,} validation clicks by {figures['users']:,} users. They also stopped the "
        "forests and set the blend's weights, which flatters those a little. Brackets are 95% bootstrap "
        "intervals over users.",
        bound_note(data["bounded_users"]) if data["bounded_users"] else "",
        WEIGHTED if figures["weighted"] else "",
        "The bundle's models were then trained again, on every click." if manifest.settings["refit"] else "",
        "</p><h2>The gate</h2>",
        _gate(figures["gate"]),
        "<h2>Ranking quality</h2><p><i>At the click</i> uses every earlier event. <i>Before browsing</i> "
        "leaves out the trailing interactions with listed hotels, as when a list is first shown.</p>",
        mrr_plot(moments),
        *(_quality(moment, own) for moment, own in moments.items()),
        "<h2>Paired differences in MRR</h2><p>Taken click by click. An interval that holds zero shows no "
        "difference.</p>",
        _differences(moments),
        "<h2>Slices, at the click</h2>",
        _slices(outcomes, names, Weighting.of(manifest.settings)),
        "<h2>Learning curves</h2><p>The dotted line marks the model that was kept.</p>",
        learning_curves(models),
        "<h2>Feature importance</h2>",
        _importance(manifest, models),
        "<h2>Rows dropped</h2>",
        table(
            ("reason", "rows"),
            [(why, f"{rows:,}") for why, rows in data["dropped"].items()] or [("none", "0")],
        ),
        f"<h2>Settings</h2><div><pre>{escape(json.dumps(manifest.settings, indent=2))}</pre></div>",
    ]
    path.write_text(document("Training report", parts), encoding="utf-8")


def _gate(contests: Mapping[str, Any]) -> str:
    verdict = " ".join(objections(dict(contests))) or "It is behind neither rule, at either moment."
    rows = (
        (RIVALS[rule], *(with_interval(**own[moment]["difference"], sign="+") for moment in MOMENTS))
        for rule, own in contests.items()
    )
    return (
        f'<p class="verdict">{escape(verdict)}</p><p>Here every click is weighted by the place shown.</p>'
        + table(("the blend's MRR, minus that of", *MOMENTS.values()), rows)
    )


def _quality(moment: str, figures: Mapping[str, Any]) -> str:
    rows = (
        (
            title,
            with_interval(figures["mrr"][ranker], figures["intervals"][ranker]),
            *(with_interval(**hit) for hit in figures["hits"][ranker].values()),
        )
        for ranker, title in TITLES.items()
    )
    return table((moment, "MRR", *(f"hit rate at {k}" for k in HITS)), rows)


def _differences(moments: Mapping[str, Any]) -> str:
    tables = [figures["differences"] for figures in moments.values()]
    rows = (
        (
            TITLES[first],
            TITLES[second],
            *(with_interval(**own[first][second], sign="+") for own in tables),
        )
        for first, seconds in tables[0].items()
        for second in seconds
    )
    return table(("this", "minus that", *moments), rows)


def _masks(outcomes: Outcomes, names: Mapping[int, str]) -> Iterator[tuple[str, Bools]]:
    for field in ("device", "platform"):
        values, counts = np.unique(outcomes[field], return_counts=True)
        largest = values[np.argsort(-counts, kind="stable")[:LARGEST_SLICES]]
        for value in largest:
            yield f"{field}: {names.get(value, 'not given')}", outcomes[field] == value
        yield f"{field}: all others", ~np.isin(outcomes[field], largest)
    for name, (fewest, most) in HISTORIES.items():
        yield f"earlier events: {name}", (fewest <= outcomes["events"]) & (outcomes["events"] <= most)
    yield "clicked hotel: seen in training", outcomes["known"]
    yield "clicked hotel: unseen", ~outcomes["known"]


def _slices(outcomes: Outcomes, names: Mapping[int, str], weighting: Weighting) -> str:
    rows, weights = [], click_weights(outcomes, "at_click", weighting)
    for name, mask in _masks(outcomes, names):
        if len(own := outcomes[mask]):
            blend, rule = (reciprocal(own["at_click"][ranker]) for ranker in ("blend", "last_touched"))
            bootstrap = Bootstrap(own["owner"], weights[mask])
            gain = f"{bootstrap.mean(blend - rule):+.4f} (too few users for an interval)"
            if len(np.unique(own["owner"])) >= FEWEST_USERS:
                gain = with_interval(**bootstrap.estimate(blend - rule), sign="+")
            rows.append(
                (name, f"{len(own):,}", f"{bootstrap.mean(blend):.4f}", f"{bootstrap.mean(rule):.4f}", gain)
            )
    return table(("slice", "clicks", "blend", "last touched first", "difference"), rows)


def _importance(manifest: Manifest, models: Mapping[str, Trained]) -> str:
    features, known = manifest.features, features_of(manifest.site)
    lightgbm, xgboost = (
        dict(zip(features, np.divide(models[name].gains, sum(models[name].gains) or 1), strict=True))
        for name in ("lightgbm", "xgboost")
    )
    ranked = sorted(features, key=lambda name: -lightgbm[name])
    rows = ((name, f"{lightgbm[name]:.1%}", f"{xgboost[name]:.1%}", known[name].meaning) for name in ranked)
    return (
        importance_plot({name: lightgbm[name] for name in ranked[:15]})
        + "<details><summary>Every feature's share of the gain</summary>"
        + table(("feature", "LightGBM", "XGBoost", "meaning"), rows)
        + "</details>"
    )
