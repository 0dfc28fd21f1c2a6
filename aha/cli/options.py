"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Logs = Annotated[
    list[Path], typer.Argument(metavar="LOG...", help="Click logs, or folders of them.", show_default=False)
]
Items = Annotated[
    Path | None, typer.Option(help="The hotel file: item_id, properties and any other columns.")
]
Site = Annotated[
    Path | None, typer.Option(envvar="AHA_SITE", help="The site file: your names for columns and actions.")
]
Models = Annotated[Path, typer.Option(envvar="AHA_MODELS", help="The folder of bundles.")]
Preset = Annotated[
    Literal["default", "paper"], typer.Option(help="Settings sized to the log, or the paper's.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a training setting; see docs/training.md."),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda"], typer.Option(envvar="AHA_DEVICE", help="Where the network runs.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")]
