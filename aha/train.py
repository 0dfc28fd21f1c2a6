"""`aha train`"""

import shlex
import signal
from pathlib import Path

from aha.options import Changes, Items, Logs, Models, Preset


def train(
    logs: Logs,
    items: Items = None,
    models: Models = Path("models"),
    preset: Preset = "default",
    changes: Changes = None,
) -> None:
    """Train the three models on a click log, and write a bundle."""
    from aha.inputs import load_hotels, load_log
    from aha.results import print_figures
    from ranker.registry import current_version
    from training.settings import Recipe

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    recipe = Recipe(preset, changes or ())
    hotels, log = load_hotels(items), load_log(logs)

    from training.train import train  # torch takes seconds to import, so bad input is refused first

    bundle, manifest = train(log, hotels, recipe, models)
    print_figures("Validation", manifest.validation, manifest.simulated)
    if manifest.settings["refit"]:
        print("The models were then trained again, on these clicks too.")
    print(f"Wrote {bundle}, with a report in report.html.")
    folder = shlex.quote(str(models))
    if current_version(models) == bundle.name:
        print(f"It is current. To serve it: aha serve --models {folder}")
    else:
        print(f"To make it current: aha models promote {bundle.name} --models {folder}")
