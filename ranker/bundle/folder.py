"""The files of a bundle, and how its arrays are written and read."""

from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ranker.arrays import Array
from ranker.bundle.encoding import Encoding
from ranker.bundle.snapshots import load_snapshot
from ranker.lists import Lists
from ranker.tables import Tables

LIGHTGBM, XGBOOST, NETWORK = "lightgbm.txt", "xgboost.ubj", "network.onnx"
TABLES, ENCODING, PROBES, PROBE_SCORES = "tables", "encoding", "probes", "probes/scores.npy"
SESSIONS = "sessions.npy"  # hashes of the sessions it was trained on

Arrays = TypeVar("Arrays", Tables, Encoding, Lists)


def save_arrays(folder: Path, arrays: Tables | Encoding | Lists) -> None:
    folder.mkdir(exist_ok=True)
    for name, array in arrays._asdict().items():
        if isinstance(array, np.ndarray):  # which a list's catalogue is not
            np.save(folder / f"{name}.npy", array, allow_pickle=False)


def load_arrays(folder: Path, kind: type[Arrays]) -> Arrays:
    """Mapped, for files that nobody changes while they are in use."""
    names = (name for name in kind._fields if name not in kind._field_defaults)
    return kind(*(np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c")) for name in names))


def snapshot_arrays(folder: Path, blank: Arrays) -> Arrays:
    """Safe from any change to the files. A service's workers share one copy.

    An array that an earlier format did not have is taken from `blank`, and a field that it did not have is
    zero. The manifest's checksums tell that from one that was lost.
    """
    paths = {path.stem: path for path in folder.glob("*.npy") if path.stem in blank._fields}
    return blank._replace(
        **{name: _with_fields_of(getattr(blank, name), load_snapshot(path)) for name, path in paths.items()}
    )


def _with_fields_of(blank: Array, array: Array) -> Any:
    if not blank.dtype.names or array.dtype == blank.dtype:
        return array
    widened = np.zeros(array.shape, blank.dtype)
    for name in array.dtype.names or ():
        widened[name] = array[name]
    return widened
