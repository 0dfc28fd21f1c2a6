"""`aha compare`"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from aha.cli.options import Changes, Json
from ranker.errors import AhaError

Journal = Annotated[Path, typer.Argument(envvar="AHA_JOURNAL", help="The service's journal folder.")]
Since = Annotated[
    str | None, typer.Option(help="Count only what happened from then on: Unix time or ISO 8601.")
]
By = Annotated[
    Literal["platform", "device"] | None, typer.Option(help="Also compare within each platform or device.")
]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write a page with plots over time.")
]

UNIX_DIGITS = 10, 13  # of seconds and of milliseconds, from 2001 to 2286


def compare(
    journal: Journal,
    since: Since = None,
    by: By = None,
    html: Html = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Give each model's clicks a user from the journal, and say which is better."""
    from training.dataset.attention import Weighting
    from training.evaluation.comparison.figures import Comparison
    from training.settings import SMALLEST, Recipe

    if html and not html.parent.is_dir():
        raise AhaError(f"--html {html}: there is no folder {html.parent}. Create it, or name another.")
    weighting = Weighting.of(Recipe(changes=changes or ()).settings(SMALLEST).model_dump())
    comparison = Comparison(journal, weighting, _start(since), by)
    report = comparison.as_json()
    if as_json:
        print(json.dumps(report, indent=2))
    elif not report["models"]:
        print(f"{journal} holds no ranked list{f' since {since}' if since else ''}.")
    else:
        _print(report)
    if html:
        from ranker.disk import replace_text
        from training.evaluation.comparison.page import page

        replace_text(html, page(comparison, report))
        print(f"Wrote {html}.", file=sys.stderr)


def _start(since: str | None) -> int:
    from ranker.timestamps import to_milliseconds

    try:
        start = to_milliseconds(since or 0)
    except ValueError as error:
        raise AhaError(f"--since {since}: {error}.") from None
    if start and since and since.strip().isdigit() and len(since.strip()) not in UNIX_DIGITS:
        raise AhaError(f"--since {since} is no recent Unix time. Write a date with its dashes: 2027-01-02.")
    return start


def _print(report: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from training.evaluation.comparison import wording

    def print_table(cells: wording.Cells) -> None:
        table = Table(*cells.header, box=box.SIMPLE_HEAD, pad_edge=False)
        for row in cells.rows:
            table.add_row(*row)
        Console(highlight=False, markup=False, emoji=False, width=200).print(table)

    print_table(wording.models_table(report))
    for verdict in wording.verdicts(report):
        print(verdict)
    if by := report.get("by"):
        print_table(wording.slices_table(by))
    print("", *wording.warnings(report), *wording.notes(report), sep="\n")
