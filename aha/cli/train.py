"""`aha train`"""

import shlex
import signal
from pathlib import Path
from typing import Annotated

import typer

import aha
from aha.cli.options import Changes, Items, Logs, Models, Preset, Site

Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Train on a Ray cluster: auto, HOST:PORT, or local to start one."),
]


def train(
    logs: Logs,
    items: Items = None,
    models: Models = Path("models"),
    site: Site = None,
    preset: Preset = "default",
    changes: Changes = None,
    ray: Ray = None,
) -> None:
    """Train the three models on a click log, and write a bundle. An interrupted run resumes."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    model = aha.train(logs, items, models, site=site, preset=preset, ray=ray, changes=changes or ())
    print(f"\n{model.validation}")
    for note in model.notes:
        print(note)
    print(f"Wrote {model.path}, with a report in report.html.")
    folder = shlex.quote(str(models))
    promote = f"aha models promote {model.version} --models {folder}"
    if model.is_current:
        with_site = f" --site {shlex.quote(str(site))}" if site else ""
        print(f"It is current. To serve it: aha serve --models {folder}{with_site}")
    elif model.objections:
        print("It was not made current, because it may well cost clicks.", *model.objections, sep="\n")
        print(f"Check the log, or train on a longer one. To serve it all the same: {promote}")
    else:
        print(f"To make it current: {promote}")
