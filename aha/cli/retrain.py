"""`aha retrain`"""

import shlex
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aha.cli.options import Changes, Items, Models

if TYPE_CHECKING:
    from training.pipeline.retrain import Verdict

Journal = Annotated[Path, typer.Option(envvar="AHA_JOURNAL", help="The service's journal folder.")]
Keep = Annotated[
    int, typer.Option(min=1, help="Keep this many of the newest bundles, besides those that are in use.")
]


def retrain(
    journal: Journal,
    models: Models = Path("models"),
    items: Items = None,
    changes: Changes = None,
    keep: Keep = 5,
) -> None:
    """Train on the journal with the live bundle's hotels and settings, and promote only a better bundle."""
    from aha.cli.inputs import load_hotels, load_journal, print_hotels_found
    from ranker.bundle import registry
    from ranker.bundle.bundle import load_bundle
    from ranker.journal.erasures import remove_erased
    from training.dataset.hotels import hotels_of
    from training.evaluation.figures import SIMULATED
    from training.pipeline.retrain import TooFewClicksError, recipe_after, retrain

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the drafts are removed
    removal = remove_erased(journal)  # first, as it is owed whatever becomes of the rest
    if removal.lines:
        print(f"Removed erased visitors from {removal.lines:,} journal lines.")
    if removal.waiting:
        print(f"Open files that still hold erased visitors, until a later run: {removal.waiting:,}.")

    registry.check_folder(models)
    version = registry.live_version(models) or registry.RULE
    live = None if version == registry.RULE else load_bundle(registry.bundle_path(models, version), "cpu")
    recipe = recipe_after(live, changes or ())
    hotels = hotels_of(live.tables, live.schema) if live and not items else load_hotels(items)
    if not len(hotels.ids):
        print("No hotel file: give --items in every run until a bundle that had it is promoted.")
    log = load_journal(journal)
    print_hotels_found(log, hotels, items)
    try:
        verdict = retrain(log, hotels, recipe, models, live)
    except TooFewClicksError as error:
        print(f"Not trained. {error}")
        return
    _print(verdict, models)
    if log.simulated:
        print(SIMULATED)
    if pruned := registry.prune(models, keep):
        print(f"Deleted old bundles: {', '.join(pruned)}.")


def _print(verdict: "Verdict", models: Path) -> None:
    from training.dataset.visitors import bound_note
    from training.evaluation.figures import with_interval
    from training.evaluation.outcomes import MOMENTS

    trial, version = verdict.trial, verdict.bundle.name
    if verdict.bounded_users:
        print(bound_note(verdict.bounded_users))
    print(f"Wrote {verdict.bundle}, with a report in report.html.")
    print(f"Weighted MRR on {trial['clicks']:,} later clicks by {trial['users']:,} users, new to both:")
    columns = {title: trial[moment] for moment, title in MOMENTS.items()} | {"mean": trial}
    rows = [("", *columns)]
    for name, figure, sign in (
        (f"new: {version}", "new", ""),
        (f"live: {trial['against']}", "live", ""),
        ("difference", "difference", "+"),
    ):
        rows.append((name, *(with_interval(**own[figure], sign=sign) for own in columns.values())))
    for cells in rows:
        print(" ", *(f"{cell:<27}" for cell in cells[:-1]), cells[-1])
    if verdict.promoted:
        print(f"Promoted: it is better on the mean, and behind at neither moment. {version} is now current.")
        return
    if verdict.shortfalls:
        print("Not promoted.", *verdict.shortfalls)
    elif verdict.better:
        print("Not promoted: it is better, but somebody changed the current bundle meanwhile.")
    else:
        print("Not promoted: the 95% interval of the mean difference does not lie above zero.")
    print(f"To try it live: aha models stage {version} --models {shlex.quote(str(models))}")
