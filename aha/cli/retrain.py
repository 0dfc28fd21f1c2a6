"""`aha retrain`"""

import signal
from pathlib import Path
from typing import Annotated

import typer

import aha
from aha.cli.options import Changes, Items, Models, Site

Journal = Annotated[Path, typer.Option(envvar="AHA_JOURNAL", help="The service's journal folder.")]
Keep = Annotated[
    int, typer.Option(min=1, help="Keep this many of the newest bundles, besides those that are in use.")
]


def retrain(
    journal: Journal,
    models: Models = Path("models"),
    items: Items = None,
    site: Site = None,
    changes: Changes = None,
    keep: Keep = 5,
) -> None:
    """Train on the journal with the live bundle's hotels and settings, and promote only a better bundle."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the drafts are removed
    print(aha.retrain(journal, models, items=items, site=site, keep=keep, changes=changes or ()))
