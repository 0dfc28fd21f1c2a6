"""`aha simulate`."""

from pathlib import Path
from typing import Annotated

import typer


def simulate(
    out: Annotated[Path, typer.Option(help="The folder for train.csv and item_metadata.csv.")],
    sessions: Annotated[int, typer.Option(help="How many. The challenge's log has 910,000.")] = 10_000,
    seed: Annotated[int, typer.Option(help="Another seed gives other visitors to the same hotels.")] = 0,
) -> None:
    """Write a made-up click log and hotel file in trivago's format."""
    from training import simulator

    summary = simulator.simulate(out, sessions, seed)
    typer.echo(
        f"{out / simulator.LOG_FILE}: {summary.rows:,} rows, {summary.sessions:,} sessions, "
        f"{summary.clickouts:,} clickouts\n"
        f"{out / simulator.HOTELS_FILE}: {summary.hotels:,} hotels\n"
        "This data is simulated: scores on it say nothing of ranking quality."
    )
