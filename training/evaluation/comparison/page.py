"""The comparison as one page that needs no other file."""

from collections.abc import Iterable
from html import escape
from typing import Any

from training.evaluation.comparison import wording
from training.evaluation.comparison.figures import Comparison
from training.evaluation.comparison.plots import differences_plot, models_plot
from training.evaluation.report.markup import document, table


def page(comparison: Comparison, report: dict[str, Any]) -> str:
    if not report["models"]:
        return document("Live comparison", ["<p>The journal holds no ranked list for this time.</p>"])
    parts = [
        *_paragraphs(wording.warnings(report), '<p class="warning">'),
        table(*wording.models_table(report)),
        *_paragraphs(wording.verdicts(report), '<p class="verdict">'),
        *_paragraphs(wording.notes(report)),
        "<h2>Over time</h2><p>Visitors who came earlier have had longer to come back, so the lines may fall "
        "together. The bands are 95% intervals, and a point needs ten visitors.</p>",
        models_plot(comparison, report["models"]),
    ]
    if differences := wording.fair_differences(report):
        parts += [
            "<h2>The difference as visitors came</h2><p>Each point covers every visitor until then. Chance "
            "alone takes a band off zero now and then, so fix the length of a test before it begins.</p>",
            differences_plot(comparison, differences),
        ]
    if by := report.get("by"):
        parts += [f"<h2>By {by['field']}</h2>", table(*wording.slices_table(by, report["goal"]))]
    parts += ["<h2>The lists</h2>", *_paragraphs([wording.LIST_NOTE]), table(*wording.lists_table(report))]
    return document("Live comparison", parts)


def _paragraphs(texts: Iterable[str], opening: str = "<p>") -> list[str]:
    return [f"{opening}{escape(text)}</p>" for text in texts]
