"""`aha evaluate`"""

import json
from pathlib import Path
from typing import Annotated

import typer

import aha
from aha.cli.options import Changes, Device, Items, Json, Logs, Models, Preset, Site

Folds = Annotated[
    int | None,
    typer.Option(min=2, help="Train and test within the log, by --items, --preset and --set; use no bundle."),
]


def evaluate(
    logs: Logs,
    models: Models = Path("models"),
    folds: Folds = None,
    items: Items = None,
    site: Site = None,
    preset: Preset = "default",
    changes: Changes = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Give the MRR and NDCG of each model, the blend and two rules on a log's clickouts."""
    model = None if folds else aha.load(models, "current", device=device)
    on_device = [f"network.device={device}"] if folds and device != "auto" else []
    figures = aha.evaluate(
        model,
        logs,
        folds=folds,
        items=items,
        site=site,
        preset=None if preset == "default" else preset,
        changes=[*on_device, *(changes or ())],
    )
    print(json.dumps(figures.to_dict(), indent=2) if as_json else f"\n{figures}")
