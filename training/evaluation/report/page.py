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
from training.evaluation import gate
from training.evaluation.figures import (
    FEW_USERS,
    FEWEST_USERS,
    HITS,
    SIMULATED,
    Bootstrap,
    click_weights,
    key_of,
    measures,
    notes,
    reciprocal,
    titles,
    with_interval,
)
from training.evaluation.outcomes import MOMENTS, Outcomes
from training.evaluation.report.bias import bias_section
from training.evaluation.report.learnt import goal_section, schema_section
from training.evaluation.report.markup import document, paragraph, table
from training.evaluation.report.plots import importance_plot, learning_curves, mrr_plot
from training.evaluation.report.verdict import contests, verdict
from training.models.job import Trained

REPORT = "report.html"
HISTORIES = {"none": (0, 0), "1 to 4": (1, 4), "5 to 19": (5, 19), "20 or more": (20, np.inf)}
LARGEST_SLICES = 8


def write_report(
    bundle: Path,
    version: str,
    manifest: Manifest,
    outcomes: Outcomes,
    models: Mapping[str, Trained],
    names: Mapping[int, str],
) -> None:
    """`names` spells out the hashes of devices and platforms."""
    figures, data = manifest.validation, manifest.data
    moments = {"at the click": figures, "before browsing": figures["before_browsing"]}
    parts = [
        paragraph(verdict(figures, version, manifest.simulated), "verdict"),
        paragraph(SIMULATED, "warning") if manifest.simulated else "",
        *(paragraph(note, "warning" if note == FEW_USERS else "") for note in notes(figures)),
        f"<p>The log has {data['events']:,} events and {data['clicks']:,} usable clicks. The figures are for "
        f"{figures['clicks']:,} validation clicks by {figures['users']:,} users. They also stopped the "
        "forests and set the blend's weights, which flatters those a little. Brackets are 95% bootstrap "
        "intervals over users.",
        f"In training: {bound_note(data['bounded_users'])}" if data["bounded_users"] else "",
        "The bundle's models were then trained again, on every click." if manifest.settings["refit"] else "",
        "</p><h2>The gate</h2>",
        _gate(contests(figures)),
        "<h2>The goal</h2>",
        goal_section(manifest, bundle),
        "<h2>Columns and actions</h2>",
        schema_section(manifest.site),
        bias_section(manifest),
        "<h2>Ranking quality</h2><p><i>At the click</i> uses every earlier event. <i>Before browsing</i> "
        "leaves out the trailing interactions with listed hotels, as when a list is first shown. NDCG is "
        f"for {figures['lists']:,} whole lists, with a gain of 31 for a booking and 1 for a click.</p>",
        mrr_plot(moments, titles(figures)),
        *(_quality(figures, title, moment) for title, moment in moments.items()),
        "<details><summary>Hit rates</summary>",
        *(_hits(figures, title, moment) for title, moment in moments.items()),
        "</details><h2>Paired differences</h2><p>Taken click by click. An interval that holds zero shows no "
        "difference.</p>",
        *(_differences(figures, measure, moments) for measure in measures(figures)),
        "<h2>Slices of MRR, at the click</h2>",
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
        f"<h2>Settings</h2><pre>{escape(json.dumps(manifest.settings, indent=2))}</pre>",
    ]
    (bundle / REPORT).write_text(document("Training report", parts), encoding="utf-8")


def _gate(rivals: Mapping[str, gate.Contest]) -> str:
    first = next(iter(rivals.values()))
    reasons = (reason for rival, contest in rivals.items() for reason in gate.shortfalls(contest, rival))
    rows = (
        (rival, *(with_interval(**contest[moment]["difference"], sign="+") for moment in MOMENTS))
        for rival, contest in rivals.items()
    )
    text = f"The gate goes by {gate.measure(first)}, on {first['clicks']:,} clicks that were not trained on."
    return paragraph(" ".join([text, *reasons])) + table(("the blend, minus", *MOMENTS.values()), rows)


def _quality(figures: Mapping[str, Any], title: str, moment: Mapping[str, Any]) -> str:
    shown = measures(figures)
    rows = (
        (
            name,
            *(with_interval(moment[key][ranker], moment[key_of(key, "intervals")][ranker]) for key in shown),
        )
        for ranker, name in titles(figures).items()
    )
    return table((title, *shown.values()), rows)


def _hits(figures: Mapping[str, Any], title: str, moment: Mapping[str, Any]) -> str:
    rows = (
        (name, *(with_interval(**hit) for hit in moment["hits"][ranker].values()))
        for ranker, name in titles(figures).items()
    )
    return table((title, *(f"hit rate at {k}" for k in HITS)), rows)


def _differences(figures: Mapping[str, Any], measure: str, moments: Mapping[str, Any]) -> str:
    pairs, names = [moment[key_of(measure, "differences")] for moment in moments.values()], titles(figures)
    rows = (
        (names[first], names[second], *(with_interval(**one[first][second], sign="+") for one in pairs))
        for first, seconds in pairs[0].items()
        for second in seconds
    )
    differences = table(("this", "minus that", *moments), rows)
    return f"<details><summary>In {measures(figures)[measure]}</summary>{differences}</details>"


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
        if len(sliced := outcomes[mask]):
            blend, rule = (reciprocal(sliced["at_click"][ranker]) for ranker in ("blend", "last_touched"))
            bootstrap = Bootstrap(sliced["owner"], weights[mask])
            gain = f"{bootstrap.mean(blend - rule):+.4f} (too few users for an interval)"
            if len(np.unique(sliced["owner"])) >= FEWEST_USERS:
                gain = with_interval(**bootstrap.estimate(blend - rule), sign="+")
            rows.append(
                (
                    name,
                    f"{len(sliced):,}",
                    f"{bootstrap.mean(blend):.4f}",
                    f"{bootstrap.mean(rule):.4f}",
                    gain,
                )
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
