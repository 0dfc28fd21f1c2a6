"""The stages of a run, each kept on disk once it is finished so that a crash does not lose it."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ranker.disk import flush, replace_text
from training.progress import console

LIBRARIES = ("numpy", "numba", "pandas", "pyarrow", "torch", "lightgbm")


@dataclass(frozen=True)
class Checkpoints:
    """A stage is a folder, and beside it a record of its result and files that is written last."""

    folder: Path

    def run(self, name: str, work: Callable[[Path], Any]) -> Any:
        """What `work` returns, as JSON has it, once it has filled the stage's folder: now, or before."""
        folder, record = self.folder / name, self.folder / f"{name}.json"
        if self.is_done(name):
            console.print(f"Resuming: {self.folder.name}/{name} is already done.")
            return json.loads(record.read_bytes())["result"]
        self.discard(name)
        folder.mkdir(parents=True)
        text = json.dumps({"result": work(folder), "files": _sizes(folder)})
        flush(*folder.rglob("*"), folder)
        replace_text(record, text)
        return json.loads(text)["result"]

    def is_done(self, name: str) -> bool:
        record = self.folder / f"{name}.json"
        return record.exists() and json.loads(record.read_bytes())["files"] == _sizes(self.folder / name)

    def discard(self, name: str) -> None:
        (self.folder / f"{name}.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder / name, ignore_errors=True)


def _sizes(folder: Path) -> dict[str, int]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def digest(*parts: object) -> str:
    """SHA-256 of arrays' bytes, and of how anything else prints."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(repr(part.shape).encode())
            hashed.update(np.ascontiguousarray(part).view(np.uint8).data)
        else:
            hashed.update(repr(part).encode())
    return hashed.hexdigest()


def code_digest() -> str:
    """Stands for the code that makes a stage, and so for the stages' format too."""
    import xgboost  # its distribution has several names

    root = Path(__file__).parents[2]
    sources = sorted(path for package in ("ranker", "training") for path in (root / package).rglob("*.py"))
    return digest(*(path.read_bytes() for path in sources), *map(version, LIBRARIES), xgboost.__version__)
