"""`aha train`"""

import shlex
import signal
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aha.cli.options import Changes, Items, Logs, Models, Preset
from ranker.errors import AhaError

if TYPE_CHECKING:
    from ranker.bundle.manifest import Manifest
    from training.logs.log import Hotels
    from training.settings import Recipe

Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Train on a Ray cluster: auto, HOST:PORT, or local to start one."),
]


def train(
    logs: Logs,
    items: Items = None,
    models: Models = Path("models"),
    preset: Preset = "default",
    changes: Changes = None,
    ray: Ray = None,
) -> None:
    """Train the three models on a click log, and write a bundle. An interrupted run resumes."""
    from aha.cli.inputs import load_hotels, load_log, print_hotels_found
    from aha.cli.results import print_figures
    from ranker.bundle.registry import current_version, refuse_bundle
    from training.dataset.visitors import bound_note
    from training.evaluation.gate import objections
    from training.settings import Recipe

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    recipe = Recipe(preset, changes or ())
    refuse_bundle(models)
    hotels = load_hotels(items)
    if ray is None:
        log = load_log(logs)
        print_hotels_found(log, hotels, items)
        from training.pipeline.train import (
            train,  # torch takes seconds to import, so bad input is refused first
        )

        bundle, manifest = train(log, hotels, recipe, models)
    else:
        bundle, manifest = _on_ray(ray, logs, hotels, recipe, models)
    print_figures("Validation", manifest.validation, manifest.simulated)
    if manifest.settings["refit"]:
        print("The models were then trained again, on these clicks too.")
    if bounded := manifest.data["bounded_users"]:
        print(bound_note(bounded))
    print(f"Wrote {bundle}, with a report in report.html.")
    folder = shlex.quote(str(models))
    promote = f"aha models promote {bundle.name} --models {folder}"
    if current_version(models) == bundle.name:
        print(f"It is current. To serve it: aha serve --models {folder}")
    elif reasons := objections(manifest.validation["gate"]):
        print("It was not made current, because it may well cost clicks.", *reasons, sep="\n")
        print(f"Check the log, or train on a longer one. To serve it all the same: {promote}")
    else:
        print(f"To make it current: {promote}")


def _on_ray(
    ray: str, logs: list[Path], hotels: "Hotels", recipe: "Recipe", models: Path
) -> tuple[Path, "Manifest"]:
    from ranker.cpus import cpu_count
    from training.cluster.inputs import log_files
    from training.cluster.local import local_ray

    if find_spec("ray") is None:
        raise AhaError("--ray needs Ray. In the checkout, run: pip install '.[train,ray]'")
    files = log_files(logs)
    with local_ray([cpu_count()]) if ray == "local" else nullcontext(ray) as address:
        from training.cluster.train import train_on_ray

        return train_on_ray(address, files, hotels, recipe, models)
