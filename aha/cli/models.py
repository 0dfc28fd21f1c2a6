"""`aha models`"""

import sys
from pathlib import Path

import typer

from aha import ModelsFolder
from aha.cli.options import Models
from ranker.bundle.registry import RULE

models_cli = typer.Typer(help="Choose the live bundle and the candidate.", no_args_is_help=True)


@models_cli.command("list")
def list_bundles(models: Models = Path("models")) -> None:
    """List the bundles, oldest first, with a * before the current one and a + before the candidate."""
    folder = ModelsFolder(models)
    bundles, marks = folder.list(), {folder.candidate: "+", folder.current: "*"}
    versions = [bundle.version for bundle in bundles]
    for bundle in bundles:
        print(
            marks.get(bundle.version, " "), bundle.version.ljust(max(map(len, versions))), "", bundle.summary
        )
    if not versions:
        print(
            f"{models} has no bundles, so the rule ranks. Run `aha train` or `aha retrain`.", file=sys.stderr
        )
    elif folder.current == RULE:
        print("The rule ranks, after a rollback. Run `aha models promote VERSION`.", file=sys.stderr)
    elif folder.current not in versions:
        print("None of these is current. Run `aha models promote VERSION`.", file=sys.stderr)


@models_cli.command()
def promote(version: str, models: Models = Path("models")) -> None:
    """Check a bundle and make it current. Running services follow within seconds."""
    promotion = ModelsFolder(models).promote(version.rstrip("/"))  # as a shell completes it
    print(f"{promotion.version} is now current.")
    if promotion.simulated:
        print("It was trained on simulated data, so it is not for real visitors.")
    if promotion.was_candidate:
        print("It is no longer the candidate.")


@models_cli.command()
def stage(version: str, models: Models = Path("models")) -> None:
    """Check a bundle and make it the candidate, which ranks the requests that ask for it."""
    version = version.rstrip("/")
    ModelsFolder(models).stage(version)
    print(f'{version} is now the candidate. Send "model": "candidate" to /rank to use it.')


@models_cli.command()
def unstage(models: Models = Path("models")) -> None:
    """Have no candidate. Requests that ask for one get the current bundle."""
    version = ModelsFolder(models).unstage()
    print(f"{version} is no longer the candidate." if version else "There was no candidate.")


@models_cli.command()
def rollback(models: Models = Path("models")) -> None:
    """Go back to the bundle, or the rule, that ranked before this one. Repeat it to go further."""
    version, skipped = ModelsFolder(models).rollback()
    for name, fault in skipped.items():
        print(f"Skipping {name}: {fault}", file=sys.stderr)
    print("The rule ranks again." if version == RULE else f"{version} is current again.")
