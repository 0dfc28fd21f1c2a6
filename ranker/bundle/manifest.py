"""`manifest.json`: what a bundle is, and the checksums that prove it whole."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ranker.bundle.blend import Loss
from ranker.bundle.payoff import Goal
from ranker.bundle.registry import MANIFEST
from ranker.errors import BundleError
from ranker.schema import NO_SCHEMA, Schema
from ranker.timestamps import Clock

FORMAT = 3  # 1 had no `loss`, and 2 no `site` or `goal`


class Manifest(BaseModel):
    format: int = FORMAT
    simulated: bool  # trained on simulated data, so its figures say nothing of real visitors
    features: list[str]
    site: Schema = NO_SCHEMA
    clock: Clock
    loss: Loss = "binary"
    goal: Goal = "clicks"
    blend: dict[str, float]  # each model's weight
    settings: dict[str, Any]
    data: dict[str, Any]  # the log's fingerprint and size
    validation: dict[str, Any]
    checksums: dict[str, str] = {}  # SHA-256 by file

    @property
    def given_order(self) -> bool:
        return bool(self.settings.get("given_order", True))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _own_checksum(fields: dict[str, Any]) -> str:
    others = {name: value for name, value in fields["checksums"].items() if name != MANIFEST}
    return hashlib.sha256(json.dumps({**fields, "checksums": others}, sort_keys=True).encode()).hexdigest()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Seal the folder as it now is."""
    fields = manifest.model_dump(mode="json")
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    fields["checksums"] = {path.relative_to(folder).as_posix(): checksum(path) for path in files}
    fields["checksums"][MANIFEST] = _own_checksum(fields)
    (folder / MANIFEST).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise BundleError(
                f"Bundle {folder.name} has format {fields['format']}, which is newer than the format "
                f"{FORMAT} that this version of aha reads. Upgrade aha."
            )
        if fields["checksums"][MANIFEST] != _own_checksum(fields):
            raise damaged(folder, f"{MANIFEST} does not match its checksum")
        return Manifest.model_validate(fields)
    except OSError as error:
        raise damaged(folder, f"{MANIFEST} cannot be read ({error.strerror})") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder, f"{MANIFEST} is cut short or altered") from error


def verify_files(folder: Path, manifest: Manifest) -> None:
    for name, expected in manifest.checksums.items():
        try:
            if name != MANIFEST and checksum(folder / name) != expected:
                raise damaged(folder, f"{name} does not match its checksum, so it is truncated or altered")
        except OSError as error:
            raise damaged(folder, f"{name} cannot be read ({error.strerror})") from error


def damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"Bundle {folder.name} is damaged: {cause}. Copy it again, or train a new one.")
