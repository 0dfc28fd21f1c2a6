"""The comparison in words and tables, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ranker.bundle.payoff import GOALS, Goal
from training.dataset.visitors import MOST_CLICKS
from training.evaluation.comparison.estimates import per_user_key
from training.evaluation.figures import SIMULATED, with_interval

Json = dict[str, Any]

LEGEND = (
    "A visitor counts, with all that they did, for the model that served their first list. Brackets are "
    "95% intervals. The figures are fair only if visitors were split at random."
)
LIST_NOTE = "MRR and NDCG describe the lists that were clicked, and decide nothing."
LEFT_OUT = {
    "uncounted_clickouts": "clickouts of visitors who got no list, or of visits begun before --since",
    "uncounted_bookings": "bookings of visitors who got no list, or of visits begun before --since",
    "excess_bookings": f"bookings beyond one visitor's {MOST_CLICKS}, with their share of the value",
    "replayed_lines": "lines that `aha replay` made up",
    "torn_lines": "torn lines",
}


class Cells(NamedTuple):
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def name(group: Json) -> str:
    return printable(group["arm"] if group["arm"] == group["model"] else f"{group['arm']}: {group['model']}")


def printable(text: str) -> str:
    """A caller's text must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _arms_first(figures: Json, key: str) -> list[Json]:
    """An arm that had only one model is the same row in both places."""
    by_model: list[Json] = figures[key]
    return [row for row in figures.get("arms", figures)[key] if row not in by_model] + by_model


def fair_differences(figures: Json) -> list[Json]:
    """Models that followed one another are set against each other only if there is nothing better."""
    differences = _arms_first(figures, "differences")
    fair = [one for one in differences if one["side_by_side"] and one["this"]["arm"] != one["minus"]["arm"]]
    return fair or differences


def has_bookings(report: Json) -> bool:
    return any(row["bookings"] for row in report["models"])


def _goals(report: Json) -> list[Goal]:
    """Those worth showing, the one that decides first."""
    valued = any(row["value_per_user"]["value"] for row in report["models"])
    shown = {"clicks": True, "bookings": has_bookings(report), "value": valued}
    return [report["goal"], *(goal for goal in GOALS if shown[goal] and goal != report["goal"])]


def models_table(report: Json) -> Cells:
    return _models_table(report, _goals(report))


def _models_table(figures: Json, goals: list[Goal]) -> Cells:
    counts = ["visitors", "clickouts"] + ["bookings"] * ("bookings" in goals)
    rows = [
        (
            name(row),
            *(_estimate(row[per_user_key(goal)]) for goal in goals),
            *(f"{row[key]:,}" for key in counts),
        )
        for row in _arms_first(figures, "models")
    ]
    return Cells(("arm: model", *(f"{goal} a user" for goal in goals), *counts), rows)


def lists_table(report: Json) -> Cells:
    rows: list[tuple[str, ...]] = [
        (name(row), _estimate(row["mrr"]), _estimate(row["ndcg"]), f"{row['lists']:,}")
        for row in _arms_first(report, "models")
    ]
    return Cells(("arm: model", "MRR", "NDCG", "lists"), rows)


def verdicts(report: Json) -> Iterator[str]:
    goal, *others = _goals(report)
    for difference in fair_differences(report):
        this, minus, visitors = name(difference["this"]), name(difference["minus"]), difference["visitors"]
        yield (
            f"{this} against {minus}: {_verdict(difference)}. The difference in {goal} a user is "
            f"{_gain(difference, goal)}, over {visitors['this']:,} and {visitors['minus']:,} visitors."
        ) + "".join(
            f" In {one} a user it is {_estimate(difference[per_user_key(one)], '+')}." for one in others
        )


def slices_table(by: Json, goal: Goal) -> Cells:
    """With one model there is no difference to give, so then it has that model's own figure."""
    if not any(part["differences"] for part in by["slices"]):
        tables = [(printable(part["value"]), _models_table(part, [goal])) for part in by["slices"]]
        rows = [(value, *row) for value, table in tables for row in table.rows]
        return Cells((by["field"], *tables[0][1].header), rows)
    rows = [
        (
            printable(part["value"]),
            f"{name(difference['this'])} against {name(difference['minus'])}",
            _gain(difference, goal),
            f"{sum(difference['visitors'].values()):,}",
            _verdict(difference),
        )
        for part in by["slices"]
        for difference in fair_differences(part)
    ]
    return Cells((by["field"], "models", f"difference in {goal} a user", "visitors", "verdict"), rows)


def warnings(report: Json) -> Iterator[str]:
    if mixed := report["users_in_several_arms"]:
        yield (
            f"Warning: {_count(mixed, 'user')} met more than one arm, which makes the arms look more alike "
            "than they are. Keep each user in one arm, and give --since the time at which the test began."
        )
    if not all(difference["side_by_side"] for difference in fair_differences(report)):
        yield "Warning: these models were not served side by side, so time alone may make them differ."
    if report["simulated"]:
        yield SIMULATED


def notes(report: Json) -> Iterator[str]:
    yield LEGEND
    if (to_come := report["bookings_to_come"]) >= 0.01:
        yield f"By the delays seen so far, {to_come:.0%} of these visitors' bookings are still to come."
    if moved := report["users_with_several_models"] - report["users_in_several_arms"]:
        yield f"{_count(moved, 'user')} met several models of one arm. Use --since to judge the last alone."
    if (bounded := report["bounded"])["users"]:
        yield (
            f"{_count(bounded['users'], 'visitor')} made more than {bounded['most_clicks']} clicks. Each is "
            f"bounded to that many, which leaves out {_count(bounded['clickouts_left_out'], 'clickout')}."
        )
    for key, what in LEFT_OUT.items():
        if report[key]:
            yield f"Left out, {what}: {report[key]:,}."


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _estimate(figure: Json, sign: str = "") -> str:
    if figure["interval"]:
        return with_interval(**figure, sign=sign)
    return "unknown" if figure["value"] is None else f"{figure['value']:{sign}.4f} (few users)"


def _gain(difference: Json, goal: Goal) -> str:
    figure, baseline = difference[per_user_key(goal)], difference["baseline"]
    share = f", or {figure['value'] / baseline:+.1%}" if figure["interval"] and baseline else ""
    return _estimate(figure, "+") + share


def _verdict(difference: Json) -> str:
    if needs := difference["needs"]:
        more, sought = needs["more_visitors"], needs["to_show"]
        return f"it needs about {more:,} more visitors to show a difference of {sought:.2g}"
    if difference["verdict"] == "undecided":
        return "it needs more visitors before anything can be said"
    return str(difference["verdict"])
