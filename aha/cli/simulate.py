"""`aha simulate`."""

from pathlib import Path
from typing import Annotated

import typer

import aha


def simulate(
    out: Annotated[Path, typer.Option(help="The folder for train.csv and item_metadata.csv.")],
    sessions: Annotated[int, typer.Option(help="How many. The challenge's log has 910,000.")] = 10_000,
    seed: Annotated[int, typer.Option(help="Another seed gives other visitors to the same hotels.")] = 0,
) -> None:
    """Write a made-up click log and hotel file in trivago's format."""
    print(aha.simulate(out, sessions, seed))
