"""`aha evaluate`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from aha.cli.options import Changes, Device, Items, Json, Logs, Models, Preset
from ranker.errors import AhaError

Folds = Annotated[
    int | None,
    typer.Option(min=2, help="Train and test within the log, by --items, --preset and --set; use no bundle."),
]


def evaluate(
    logs: Logs,
    models: Models = Path("models"),
    folds: Folds = None,
    items: Items = None,
    preset: Preset = "default",
    changes: Changes = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Give the MRR of each model, the blend and two rules on a log's clickouts."""
    from aha.cli.inputs import load_hotels, load_log, print_hotels_found, print_price_shift
    from aha.cli.results import print_figures
    from ranker.bundle.bundle import load_bundle
    from ranker.bundle.registry import current_bundle
    from training.dataset.attention import Weighting
    from training.evaluation.evaluate import evaluate
    from training.evaluation.figures import summarise
    from training.progress import console
    from training.settings import Recipe

    if folds:
        from training.pipeline.folds import cross_validate

        on_device = [] if device == "auto" else [f"network.device={device}"]
        recipe = Recipe(preset, [*on_device, *(changes or ())])
        hotels, log = load_hotels(items), load_log(logs)
        print_hotels_found(log, hotels, items)
        title, simulated = f"{folds} folds by user", log.simulated
        outcomes = cross_validate(log, hotels, recipe, folds)
        weighting = Weighting.of(recipe.settings(len(outcomes)).model_dump())
        figures = {**summarise(outcomes, weighting), "folds": folds}
    elif items or changes or preset != "default":
        raise AhaError("--items, --preset and --set are for training. Add --folds 5, or leave them out.")
    else:
        bundle, log = load_bundle(current_bundle(models), device), load_log(logs)
        title, simulated = f"Bundle {bundle.version}", log.simulated or bundle.manifest.simulated
        print_price_shift(log, bundle.tables)
        figures = evaluate(bundle, log)
    if as_json:
        print(json.dumps({**figures, "simulated": simulated, "dropped": log.dropped}, indent=2))
    else:
        print_figures(title, figures, simulated)
    if figures.get("overlap"):
        console.print(
            f"The log overlaps what the bundle was trained on in {figures['overlap']:,} of its "
            "clicks, so the models' figures are too high. Use a later log, or --folds 5."
        )
