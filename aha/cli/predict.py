"""`aha predict`"""

from pathlib import Path
from typing import Annotated

import typer

import aha
from aha.cli.options import Device, Items, Logs, Models, Site


def predict(
    logs: Logs,
    out: Annotated[Path, typer.Option(help="The submission file to write.")],
    models: Models = Path("models"),
    items: Items = None,
    site: Site = None,
    device: Device = "auto",
) -> None:
    """Write a submission for the clickouts whose reference is empty."""
    count = aha.predict(aha.load(models, "current", items=items, site=site, device=device), logs, out)
    print(f"Wrote {count:,} ranked lists to {out}.")
