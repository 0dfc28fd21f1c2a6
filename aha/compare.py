"""`aha compare`"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from aha.options import Changes, Json
from ranker.errors import AhaError

Journal = Annotated[Path, typer.Argument(envvar="AHA_JOURNAL", help="The service's journal folder.")]
Since = Annotated[
    str | None, typer.Option(help="Count only the lists served from then on: Unix time or ISO 8601.")
]

UNIX_DIGITS = 10, 13  # of seconds and of milliseconds, from 2001 to 2286
HEADINGS = {"ctr": "click-through rate", "mrr": "MRR", "weighted_mrr": "weighted MRR"}
LEGEND = (
    "Brackets are 95% intervals over users. Click-through rate and MRR are of the lists as served.\n"
    "Only weighted MRR is weighted: the lower a hotel was served, the more its click counts.\n"
    "Rows compare fairly only if they were served side by side, to users split at random; see --since."
)


def compare(journal: Journal, since: Since = None, changes: Changes = None, as_json: Json = False) -> None:
    """Give each model's lists, click-through rate and MRR, as served, from the journal."""
    from ranker.timestamps import to_milliseconds
    from training.journal.compare import compare
    from training.journal.weights import Weighting
    from training.settings import SMALLEST, Recipe

    try:
        start = to_milliseconds(since or 0)
    except ValueError as error:
        raise AhaError(f"--since {since}: {error}.") from None
    if start and since and since.strip().isdigit() and len(since.strip()) not in UNIX_DIGITS:
        raise AhaError(f"--since {since} is no recent Unix time. Write a date with its dashes: 2027-01-02.")
    weighting = Weighting.of(Recipe(changes=changes or ()).settings(SMALLEST).model_dump())
    report = compare(journal, weighting, start)
    if as_json:
        print(json.dumps(report, indent=2))
    elif not report["models"]:
        print(f"{journal} holds no ranked list{f' since {since}' if since else ''}.")
    else:
        _print(report)


def _print(report: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from training.evaluation.figures import SIMULATED, with_interval

    def name(row: dict[str, Any]) -> str:
        return str(row["arm"]) if row["arm"] == row["model"] else f"{row['arm']}: {row['model']}"

    def figures(row: dict[str, Any], sign: str = "") -> Iterable[str]:
        for own in map(row.get, HEADINGS):
            if own and own["interval"]:
                yield with_interval(**own, sign=sign)
            else:
                yield (
                    f"{own['value']:{sign}.4f} (few users)"
                    if own and own["value"] is not None
                    else "no clicks"
                )

    counts = "lists", "clicks", "users"
    models = Table("arm: model", *counts, *HEADINGS.values(), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in report["models"]:
        models.add_row(name(row), *(f"{row[count]:,}" for count in counts), *figures(row))
    differences = Table("this", "minus that", *HEADINGS.values(), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in report["differences"]:
        differences.add_row(name(row["this"]), name(row["minus"]), *figures(row, "+"))
    console = Console(highlight=False, markup=False, width=160)
    console.print(models, *([differences] if report["differences"] else []))
    console.print(LEGEND)
    if report["unjoined_clickouts"] or report["torn_lines"]:
        console.print(
            f"Left out: {report['unjoined_clickouts']:,} clickouts on no journaled list, and "
            f"{report['torn_lines']:,} torn lines."
        )
    if report["simulated"]:
        console.print(SIMULATED)
