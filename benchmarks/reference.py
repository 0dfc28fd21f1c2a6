"""The bundles and requests that the serving benchmarks share. They are made once, in the temp folder."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ranker.arrays import Array
from ranker.bundle.bundle import load_bundle
from ranker.bundle.registry import current_bundle, current_version
from ranker.features import compute
from training.dataset.examples import examples_of
from training.logs import read_log
from training.settings import LARGEST, Recipe
from training.simulator import HOTELS_FILE, LOG_FILE, simulate

FOLDER = Path(tempfile.gettempdir(), "aha-benchmarks")
AHA = (sys.executable, "-m", "aha")
SESSIONS = 10_000

Json = dict[str, Any]
Draw = Callable[[np.random.Generator, int], Array]

_KINDS: list[tuple[str, int, Draw]] = [
    ("number", 14, lambda rng, length: rng.uniform(0, 10, length).round(2)),
    ("flag", 3, lambda rng, length: rng.random(length) < 0.3),
    ("category", 3, lambda rng, length: rng.choice(["none", "breakfast", "half board", "all in"], length)),
]
FIELDS = {f"{kind}_{number}": draw for kind, count, draw in _KINDS for number in range(count)}


def simulated(sessions: int, seed: int = 0) -> Path:
    folder = FOLDER / f"log-{sessions}-{seed}"
    if not (folder / LOG_FILE).exists():
        simulate(folder, sessions, seed)
    return folder


def reference_models(trees: int = 2000, leaves: int = 64) -> Path:
    """Full forests, and the network at the size that the default gives it on the largest logs."""
    models, data = FOLDER / f"models-{trees}x{leaves}", simulated(SESSIONS)
    if current_version(models) is None:
        _train(models, [data / LOG_FILE], trees, leaves, forest_rows=100_000, leaf_weight=0.5)
    return models


def models_with_fields() -> Path:
    """The reference bundle's sizes, with FIELDS too. Few rows fill its trees as well, and sooner."""
    models, log, site = FOLDER / "models-fields", FOLDER / "fields.parquet", FOLDER / "fields.toml"
    if current_version(models) is None:
        rows = pd.read_csv(simulated(SESSIONS) / LOG_FILE, dtype=str, nrows=25_000)
        lengths, rng = rows["impressions"].dropna().str.count(r"\|") + 1, np.random.default_rng(0)
        for name, draw in FIELDS.items():
            rows[name] = lengths.map(lambda length, draw=draw: "|".join(map(str, draw(rng, length))))
        rows.to_parquet(log)
        site.write_text(f"[learn]\nfields = {list(FIELDS)}\n")
        _train(models, [log, "--site", site], 2000, 64, forest_rows=8_000, leaf_weight=0.001)
    return models


def _train(
    models: Path, inputs: list[Path | str], trees: int, leaves: int, forest_rows: int, leaf_weight: float
) -> None:
    network = Recipe().settings(LARGEST).network
    forest = {"rounds": trees, "leaves": leaves, "rate": 0.02, "leaf_weight": leaf_weight, "bins": 127}
    changes = [
        f"{model}.{name}={value}" for model in ("lightgbm", "xgboost") for name, value in forest.items()
    ]
    changes += [
        "early_stopping=0",
        "refit=false",
        "threads=1",
        "monotone=false",
        f"forest_rows={forest_rows}",
        "lightgbm.random_cuts=false",
        "network.embed_levels=true",
        "network.epochs=1",
    ]
    changes += [f"network.embedding={network.embedding}", f"network.dense={str(network.dense)[1:-1]}"]
    files = [*inputs, "--items", simulated(SESSIONS) / HOTELS_FILE, "--models", models]
    command = [*AHA, "train", *map(str, files), *(f"--set={change}" for change in changes)]
    subprocess.run(command, check=True, stdout=sys.stderr)


def running_from(checkout: Path) -> dict[str, str]:
    """The variables with which Python imports another checkout's code, and leaves nothing behind in it."""
    return {"PYTHONPATH": str(checkout.resolve()), "PYTHONSAFEPATH": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def reference_models_of(checkout: Path) -> Path:
    """Another version trains its own, because it may not read ours."""
    folder = FOLDER / checkout.resolve().name
    folder.mkdir(parents=True, exist_ok=True)
    script = "from benchmarks.reference import reference_models; print(reference_models())"
    variables = os.environ | running_from(checkout) | {"TMPDIR": str(folder)}
    return Path(subprocess.check_output([sys.executable, "-c", script], env=variables, text=True).strip())


def reference_rows() -> Path:
    """A file with the reference bundle's features for unseen lists of 25 hotels."""
    bundle = load_bundle(current_bundle(reference_models()))
    lists = examples_of(read_log([simulated(SESSIONS, seed=1) / LOG_FILE])).lists
    lists = lists.take(np.flatnonzero(lists.lengths == 25)[:400])
    np.save(FOLDER / "rows.npy", compute(lists, bundle.tables, bundle.columns, bundle.manifest.clock).matrix)
    return FOLDER / "rows.npy"


class Visits:
    """Sessions that the bundles have not seen, cut or stretched to the sizes asked for."""

    def __init__(self) -> None:
        log = read_log([simulated(SESSIONS, seed=1) / LOG_FILE], keep_text=True)
        self._rows, self._rng = log.text.to_pylist(), np.random.default_rng(0)
        at = log.clickouts["event"]
        earlier = at - np.searchsorted(log.sessions, log.sessions[at])
        full = log.clickouts["hotels_stop"] - log.clickouts["hotels_start"] == 25
        self._clicks = self._rng.permutation(at[full & (earlier >= 25)]).tolist()
        self._hotels = sorted({hotel for i in at for hotel in self._rows[i]["impressions"]})

    def with_fields(self, request: Json) -> Json:
        length = len(request["impressions"])
        return request | {"fields": {name: draw(self._rng, length).tolist() for name, draw in FIELDS.items()}}

    def make(self, count: int, hotels: int = 25, events: int = 20) -> list[tuple[list[Json], Json]]:
        """Each visit's events and its request. "20 events" varies from 15 to 25."""
        visits = []
        for number, click in enumerate(self._clicks[:count]):
            row, name = self._rows[click], f"{hotels}-{events}-{number}"
            who = {"session_id": f"session-{name}", "user_id": f"user-{name}"}
            length = int(self._rng.integers(15, 26)) if events == 20 else events
            history = (self._rows[click - 25 : click] * 20)[500 - length :]
            sent = [
                {**{key: value for key, value in event.items() if value}, **who, "step": step}
                for step, event in enumerate(history, 1)
            ]
            more = max(0, hotels - 25)
            request = {
                **who,
                **{key: row[key] for key in ("platform", "city", "device")},
                "impressions": [*row["impressions"], *self._rng.choice(self._hotels, more, False).tolist()][
                    :hotels
                ],
                "prices": [*row["prices"], *self._rng.integers(30, 400, more).tolist()][:hotels],
            }
            visits.append((sent, request))
        return visits
