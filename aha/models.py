"""`aha models`"""

import sys
from pathlib import Path

import typer

from aha.options import Models
from ranker import registry
from ranker.errors import AhaError, BundleError

models_cli = typer.Typer(help="Choose the live bundle and the candidate.", no_args_is_help=True)


@models_cli.command("list")
def list_bundles(models: Models = Path("models")) -> None:
    """List the bundles, oldest first, with a * before the current one and a + before the candidate."""
    registry.check_folder(models)
    versions, current = registry.versions(models), registry.current_version(models)
    marks = {registry.candidate_version(models): "+", current: "*"}
    for version in versions:
        print(marks.get(version, " "), version)
    if not versions:
        print(
            f"{models} has no bundles, so the rule ranks. Run `aha train` or `aha retrain`.", file=sys.stderr
        )
    elif current not in versions:
        print("None of these is current. Run `aha models promote VERSION`.", file=sys.stderr)


@models_cli.command()
def promote(version: str, models: Models = Path("models")) -> None:
    """Check a bundle and make it current. Running services follow within seconds."""
    version = version.rstrip("/")  # as a shell completes it
    _check(models, version)
    registry.set_current(models, version)
    print(f"{version} is now current.")
    if registry.candidate_version(models) == version:
        registry.set_candidate(models, None)
        print("It is no longer the candidate.")


@models_cli.command()
def stage(version: str, models: Models = Path("models")) -> None:
    """Check a bundle and make it the candidate, which ranks the requests that ask for it."""
    version = version.rstrip("/")
    _check(models, version)
    registry.set_candidate(models, version)
    print(f'{version} is now the candidate. Send "model": "candidate" to /rank to use it.')


@models_cli.command()
def unstage(models: Models = Path("models")) -> None:
    """Have no candidate. Requests that ask for one get the current bundle."""
    registry.check_folder(models)
    version = registry.candidate_version(models)
    registry.set_candidate(models, None)
    print(f"{version} is no longer the candidate." if version else "There was no candidate.")


@models_cli.command()
def rollback(models: Models = Path("models")) -> None:
    """Go back to the bundle that was current before this one. Repeat it to go further."""
    registry.check_folder(models)
    for version in registry.earlier_versions(models):
        try:
            _check(models, version)
        except BundleError as error:
            print(f"Skipping {version}: {error}", file=sys.stderr)
            continue
        registry.return_to(models, version)
        print(f"{version} is current again.")
        return
    raise AhaError(f"{models} has no earlier bundle to go back to. Choose one with `aha models promote`.")


def _check(models: Path, version: str) -> None:
    path = registry.bundle_path(models, version)
    from ranker.bundle import load_bundle

    load_bundle(path, "cpu")
