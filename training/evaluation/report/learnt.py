"""The report's account of what a bundle reads: the site's columns and actions, and what a click is worth."""

from pathlib import Path

import numpy as np

from ranker.bundle.encoding import Encoding
from ranker.bundle.folder import ENCODING, load_arrays
from ranker.bundle.manifest import Manifest
from ranker.bundle.payoff import Payoff
from ranker.schema import Schema
from training.evaluation.report.markup import paragraph, table

SCOPES = {"context": "a search", "fields": "a hotel in one list", "hotel": "a hotel"}


def schema_section(schema: Schema) -> str:
    tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {
        ("column", "kind", "describes"): [(one.label, one.kind, SCOPES[one.scope]) for one in schema.columns],
        ("column left out", "because"): list(schema.left_out.items()),
        ("action", "about a hotel"): [
            (one.name, "yes" if one.about_hotel else "no") for one in schema.actions
        ],
    }
    further = "".join(table(header, rows) for header, rows in tables.items() if rows)
    built_in = "Price, city, platform, device, filters and trivago's ten actions are built in."
    return paragraph(f"{built_in} The log has {'these besides' if further else 'nothing else'}.") + further


def goal_section(manifest: Manifest, bundle: Path) -> str:
    data, goal = manifest.data, manifest.goal
    text = f"The goal is {goal}."
    if logged := data["bookings_logged"]:
        text += f" Of the log's {logged:,} bookings, {data['bookings']:,} follow a click in training."
    if goal == "clicks":
        return paragraph(text)
    payoff, delay = Payoff.load(bundle), _duration(data["booking_delay_ms"])
    text += f" Half of them come within {delay}, allowing for the log's end."
    text += f" A typical click brings {np.exp(payoff.base):.3g} {'of value' if goal == 'value' else goal}."
    rows = _factors(payoff, load_arrays(bundle / ENCODING, Encoding), manifest.features)
    if not rows:
        return paragraph(f"{text} No feature clearly changes that, so the order is the one for clicks.")
    return paragraph(f"{text} These features change that.") + table(("feature", "multiplies it by"), rows)


def _factors(payoff: Payoff, encoding: Encoding, features: list[str]) -> list[tuple[str, str]]:
    rows = [("price", f"{2**power:.2f} for twice the price") for power in payoff.elasticity if power]
    for number, weight in zip(payoff.numbers, payoff.weights, strict=True):
        lowest, highest = np.exp(weight * encoding.gauss[number, [0, -1]])
        text = f"{lowest:.2f} at its lowest, and {highest:.2f} at its highest"
        rows.append((features[encoding.number_columns[number]], text))
    for category in payoff.categories:
        factors = np.exp(payoff.effects[encoding.code_starts[category] : encoding.code_ends[category] + 1])
        rows.append(
            (features[encoding.code_columns[category]], f"{factors.min():.2f} to {factors.max():.2f}")
        )
    return rows


def _duration(milliseconds: float) -> str:
    for unit, size in (("days", 86_400_000), ("hours", 3_600_000), ("minutes", 60_000)):
        if milliseconds >= 2 * size:
            return f"{milliseconds / size:.0f} {unit}"
    return f"{max(2, milliseconds / 1000):.0f} seconds"
