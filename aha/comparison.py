"""What visitors did under each model, from the service's journal."""

import copy
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from aha.arguments import AnyPath, path_of
from aha.display import Displayed, Table
from aha.errors import fixable
from aha.figures import Estimate, Json
from ranker.disk import replace_text
from ranker.errors import AhaError

if TYPE_CHECKING:
    from ranker.bundle.payoff import Goal

UNIX_DIGITS = 10, 13  # of seconds and of milliseconds, from 2001 to 2286
PER_USER = ("clicks_per_user", "bookings_per_user", "value_per_user")


class Row(NamedTuple):
    arm: str
    model: str
    visitors: int
    clicks_per_user: Estimate
    bookings_per_user: Estimate
    value_per_user: Estimate


class Difference(NamedTuple):
    this: tuple[str, str]  # an arm and a model
    minus: tuple[str, str]
    verdict: str
    clicks_per_user: Estimate
    bookings_per_user: Estimate
    value_per_user: Estimate


class Comparison(Displayed):
    def __init__(self, report: Json, if_empty: str) -> None:
        self._report, self._if_empty = report, if_empty
        self.models = [Row(*_group(row), row["visitors"], *_per_user(row)) for row in report["models"]]
        self.differences = [
            Difference(_group(pair["this"]), _group(pair["minus"]), pair["verdict"], *_per_user(pair))
            for pair in report["differences"]
        ]
        self.goal: Goal = report["goal"]  # that the verdicts follow
        self.simulated: bool = report["simulated"]

    def to_dict(self) -> Json:
        """Everything, as `aha compare --json` prints it."""
        return copy.deepcopy(self._report)

    def _parts(self) -> Iterator[str | Table]:
        from training.evaluation.comparison import wording

        if not self.models:
            yield self._if_empty
            return
        yield Table(*wording.models_table(self._report))
        yield from wording.verdicts(self._report)
        if by := self._report.get("by"):
            yield Table(*wording.slices_table(by, self.goal))
        if wording.has_bookings(self._report):
            yield from (Table(*wording.lists_table(self._report)), wording.LIST_NOTE)
        yield from ("", *wording.warnings(self._report), *wording.notes(self._report))


def _group(row: Json) -> tuple[str, str]:
    return row["arm"], row["model"]


def _per_user(row: Json) -> Iterator[Estimate]:
    return (Estimate.of(row[name]) for name in PER_USER)


@fixable()
def compare(
    journal: AnyPath,
    *,
    since: float | str | date | None = None,
    by: Literal["platform", "device"] | None = None,
    html: AnyPath | None = None,
    goal: "Goal | None" = None,
    models: AnyPath = "models",
    changes: Sequence[str] = (),
    **settings: Any,
) -> Comparison:
    """Each model's clicks, bookings and value a user, and which is better by the goal.

    The goal is by default that of the live model in `models`. `html` names a page to write, with plots.
    """
    from aha.recipes import changes_of
    from ranker.site import NO_SITE
    from training.dataset.attention import Weighting
    from training.evaluation.comparison import figures
    from training.settings import SMALLEST, Recipe

    journal, html = path_of(journal, "journal"), path_of(html, "html") if html else None
    if html and not html.parent.is_dir():
        raise AhaError(f"There is no folder {html.parent} for {html}. Create it, or name another.")
    if by not in (None, "platform", "device"):
        raise AhaError(f"by={by!r}: choose 'platform' or 'device'.")
    chosen = Recipe(changes=changes_of(NO_SITE, changes, settings | {"goal": goal})).settings(SMALLEST)
    goal = _live_goal(path_of(models, "models")) if chosen.goal == "auto" else chosen.goal
    start = _start(str(since or 0))
    traffic = figures.Comparison(journal, Weighting.of(chosen.model_dump()), start, by, goal)
    report = traffic.as_json()
    if html:
        from training.evaluation.comparison.page import page

        replace_text(html, page(traffic, report))
    return Comparison(report, f"{journal} holds no ranked list{f' since {since}' if since else ''}.")


def _live_goal(models: Path) -> "Goal | None":
    """None without a live model, or if it learnt clicks only because its log had too few bookings."""
    from ranker.bundle import registry
    from ranker.bundle.manifest import read_manifest

    version = registry.live_version(models) if models.is_dir() else None
    if version is None or version == registry.RULE:
        return None
    manifest = read_manifest(registry.bundle_path(models, version))
    was_asked_for = "goal=clicks" in (change.replace(" ", "") for change in manifest.settings["changes"])
    return manifest.goal if manifest.goal != "clicks" or was_asked_for else None


def _start(since: str) -> int:
    from ranker.timestamps import to_milliseconds

    try:
        start = to_milliseconds(since)
    except ValueError as error:
        raise AhaError(f"--since {since}: {error}.") from None
    if start and since.strip().isdigit() and len(since.strip()) not in UNIX_DIGITS:
        raise AhaError(f"--since {since} is no recent Unix time. Write a date with its dashes: 2027-01-02.")
    return start
