"""`aha compare`"""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import aha
from aha.cli.options import Changes, Json, Models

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
Goal = Annotated[
    Literal["clicks", "bookings", "value"] | None,
    typer.Option(help="What decides. By default the live bundle's goal, or bookings if there are enough."),
]


def compare(
    journal: Journal,
    since: Since = None,
    by: By = None,
    html: Html = None,
    goal: Goal = None,
    models: Models = Path("models"),
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Give each model's clicks, bookings and value a user from the journal, and say which is better."""
    comparison = aha.compare(
        journal, since=since, by=by, html=html, goal=goal, models=models, changes=changes or ()
    )
    print(json.dumps(comparison.to_dict(), indent=2) if as_json else comparison)
    if html:
        print(f"Wrote {html}.", file=sys.stderr)
