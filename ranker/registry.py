"""The models folder: its bundles, and the text files that say which one is live."""

import os
from pathlib import Path

from ranker.errors import BundleError

MANIFEST = "manifest.json"
CURRENT = "current"


def versions(models: Path) -> list[str]:
    """The bundles in the folder, oldest first. Unfinished ones are hidden behind a dot."""
    names = (manifest.parent.name for manifest in models.glob(f"*/{MANIFEST}"))
    return sorted(name for name in names if not name.startswith("."))


def current_version(models: Path) -> str | None:
    try:
        return (models / CURRENT).read_text(encoding="utf-8-sig", errors="replace").strip() or None
    except FileNotFoundError:
        return None


def current_bundle(models: Path) -> Path:
    if not models.is_dir():
        raise BundleError(f"There is no folder {models}. Name yours with --models, or run `aha train`.")
    version = current_version(models)
    if version is None:
        raise BundleError(f"No bundle in {models} is current. Run `aha train` or `aha models promote`.")
    return models / version


def set_current(models: Path, version: str) -> None:
    draft = models / f".{CURRENT}.{os.getpid()}"
    draft.write_text(f"{version}\n", encoding="utf-8")
    draft.replace(models / CURRENT)
