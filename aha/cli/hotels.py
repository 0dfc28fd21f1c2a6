"""`aha hotels`"""

from pathlib import Path
from typing import Annotated

import typer

import aha
from aha.cli.options import Site

hotels_cli = typer.Typer(help="Change the hotels of a running service.", no_args_is_help=True)


@hotels_cli.command()
def load(
    file: Annotated[Path, typer.Argument(help="A hotel file, as `aha train --items` takes.")],
    url: Annotated[str, typer.Option(help="The running service.")] = "http://127.0.0.1:8000",
    key: Annotated[str | None, typer.Option(envvar="AHA_API_KEY", help="One of its API keys.")] = None,
    site: Site = None,
) -> None:
    """Send a hotel file to the live catalogue. Hotels that it leaves out stay as they are."""
    print(f"Loaded {aha.load_hotels(file, url, key=key, site=site):,} hotels.")
