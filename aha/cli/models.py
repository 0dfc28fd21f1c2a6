"""`aha models`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from aha.cli.options import Models
from ranker.bundle import registry
from ranker.errors import AhaError, BundleError

if TYPE_CHECKING:
    from ranker.bundle.manifest import Manifest

models_cli = typer.Typer(help="Choose the live bundle and the candidate.", no_args_is_help=True)


@models_cli.command("list")
def list_bundles(models: Models = Path("models")) -> None:
    """List the bundles, oldest first, with a * before the current one and a + before the candidate."""
    registry.check_folder(models)
    versions, current = registry.versions(models), registry.current_version(models)
    marks = {registry.candidate_version(models): "+", current: "*"}
    for version in versions:
        print(marks.get(version, " "), version.ljust(max(map(len, versions))), "", _summary(models / version))
    if not versions:
        print(
            f"{models} has no bundles, so the rule ranks. Run `aha train` or `aha retrain`.", file=sys.stderr
        )
    elif current == registry.RULE:
        print("The rule ranks, after a rollback. Run `aha models promote VERSION`.", file=sys.stderr)
    elif current not in versions:
        print("None of these is current. Run `aha models promote VERSION`.", file=sys.stderr)


def _summary(bundle: Path) -> str:
    """From the manifest alone: checking the other files takes seconds."""
    from ranker.bundle.manifest import read_manifest

    try:
        manifest = read_manifest(bundle)
        clicks, validation = manifest.data["clicks"], manifest.validation
        at_click, before = _figures(validation["mrr"]), _figures(validation["before_browsing"]["mrr"])
    except (BundleError, KeyError):
        return "damaged, or in a newer format"
    simulated = "  simulated" if manifest.simulated else ""
    return f"{clicks:>9,} clicks  validation MRR {at_click}  before browsing {before}{simulated}"


def _figures(mrr: dict[str, float]) -> str:
    return f"{mrr['blend']:.4f} (rule {mrr['last_touched']:.4f}, as shown {mrr['as_shown']:.4f})"


@models_cli.command()
def promote(version: str, models: Models = Path("models")) -> None:
    """Check a bundle and make it current. Running services follow within seconds."""
    version = version.rstrip("/")  # as a shell completes it
    manifest = _check(models, version)
    registry.promote(models, version)
    print(f"{version} is now current.")
    if manifest.simulated:
        print("It was trained on simulated data, so it is not for real visitors.")
    if registry.set_candidate(models, None, replacing=version):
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
    """Go back to the bundle, or the rule, that ranked before this one. Repeat it to go further."""
    registry.check_folder(models)
    live = registry.live_version(models)
    for version in registry.way_back(models):
        try:
            if version != registry.RULE:
                _check(models, version)
        except BundleError as error:
            print(f"Skipping {version}: {error}", file=sys.stderr)
            continue
        if not registry.return_to(models, version, replacing=live):
            raise AhaError("Somebody changed the current bundle meanwhile. See `aha models list`.")
        print("The rule ranks again." if version == registry.RULE else f"{version} is current again.")
        return
    raise AhaError("The rule ranks, so there is no earlier bundle. Choose one with `aha models promote`.")


def _check(models: Path, version: str) -> "Manifest":
    path = registry.bundle_path(models, version)
    from ranker.bundle.bundle import load_bundle

    return load_bundle(path, "cpu").manifest
