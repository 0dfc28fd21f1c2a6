"""A trained bundle: one immutable folder that scores lists."""

from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ranker.arrays import Doubles, Floats
from ranker.bundle.blend import BLENDS, MODELS, Scores
from ranker.bundle.encoding import Inputs, empty_encoding, encode
from ranker.bundle.folder import (
    ENCODING,
    LIGHTGBM,
    NETWORK,
    PROBE_SCORES,
    PROBES,
    TABLES,
    XGBOOST,
    snapshot_arrays,
)
from ranker.bundle.manifest import Manifest, damaged, read_manifest, verify_files
from ranker.bundle.network import Device, Network
from ranker.bundle.payoff import Payoff, follow_goal
from ranker.errors import AhaError, BundleError
from ranker.features import Features, columns_of, compute, features_of
from ranker.forest import Forest
from ranker.lists import ColumnError, Lists, Sent, one_list
from ranker.schema import ACCEPTED, EXPECTED
from ranker.tables import empty_tables
from ranker.values import forms_of

TOLERANCE = 1e-4

Margins = tuple[Floats, Doubles, Doubles]  # in the order of MODELS

_for_the_gpu = ThreadPoolExecutor(1, "cuda")  # its thread starts on first use


class Scorers:
    """The three models of a bundle."""

    def __init__(self, folder: Path, device: Device) -> None:
        self.network = Network(folder / NETWORK, device)
        self.device = self.network.device
        self.lightgbm = Forest.from_lightgbm(folder / LIGHTGBM)
        self.xgboost = Forest.from_xgboost(folder / XGBOOST)
        self.encoding = snapshot_arrays(folder / ENCODING, empty_encoding())

    def margins(self, features: Features) -> Margins:
        return self._run(features, None)[1]

    def _run(self, features: Features, beside: Executor | None) -> tuple[Inputs, Margins]:
        beside = _for_the_gpu if self.device == "cuda" else beside
        running = beside.submit(self._run_network, features) if beside else None
        forests = self.lightgbm.margins(features.matrix), self.xgboost.margins(features.matrix)
        inputs, network = running.result() if running else self._run_network(features)
        return inputs, (network, *forests)

    def _run_network(self, features: Features) -> tuple[Inputs, Floats]:
        inputs = encode(features, self.encoding)
        return inputs, self.network.margins(inputs)


class Bundle(Scorers):
    def __init__(self, folder: Path, manifest: Manifest, device: Device) -> None:
        super().__init__(folder, device)
        self.folder = folder
        self.version = folder.name
        self.manifest = manifest
        self.tables = snapshot_arrays(folder / TABLES, empty_tables())
        self.schema = manifest.site
        features = features_of(self.schema)
        self.features = [features[name] for name in manifest.features]
        self.columns = columns_of(manifest.features, self.schema)
        self._sent_columns = {column.id: column for column in self.schema.columns if column.scope != "hotel"}
        self._blend = BLENDS[manifest.loss]
        self._weights = tuple(manifest.blend[model] for model in MODELS)
        self.payoff = None if manifest.goal == "clicks" else Payoff.load(folder)

    def check(self, sent: Sent) -> None:
        """Refuse a value of another kind than its column had in training. `score` takes one for missing."""
        bits = 1 << forms_of(sent.values)
        forms = np.bitwise_or.reduce(bits, axis=0).tolist()  # by column: a bit for each form that occurs
        for sent_id, occurring in zip(sent.columns.tolist(), forms, strict=True):
            if (column := self._sent_columns.get(sent_id)) and occurring & ~ACCEPTED[column.kind]:
                raise ColumnError(column.scope, column.name, f"it should be {EXPECTED[column.kind]}, or null")

    def score(self, lists: Lists, beside: Executor | None = None) -> Scores:
        """`beside` is a thread that may run the network while this one runs the forests."""
        features = compute(lists, self.tables, self.columns, self.manifest.clock)
        if not len(features.matrix):
            return Scores._make([*np.empty((4, 0)), features.known])
        inputs, margins = self._run(features, beside)
        scores = self._blend(*margins, self._weights, features.lengths)
        if self.payoff:
            per_click = self.payoff.per_click(features.matrix, inputs)
            scores = follow_goal(scores, per_click, features.lengths, self.manifest.goal)
        return Scores(scores[0], scores[1], scores[2], scores[3], features.known)


def load_bundle(path: Path, device: Device = "auto") -> Bundle:
    """Load a bundle, and prove that it scores as it did in training. That also warms it."""
    if not path.is_dir():
        raise BundleError(f"There is no bundle {path.name} in {path.parent}. See `aha models list`.")
    manifest = read_manifest(path)
    verify_files(path, manifest)
    known = features_of(manifest.site)
    if unknown := [name for name in manifest.features if name not in known]:
        raise BundleError(f"Bundle {path.name} needs newer features ({', '.join(unknown)}). Upgrade aha.")
    try:
        bundle = Bundle(path, manifest, device)
        scores = bundle.score(snapshot_arrays(path / PROBES, one_list([], [])))
        expected = np.load(path / PROBE_SCORES)
    except AhaError:
        raise
    except Exception as error:  # each of the three libraries has exceptions of its own
        raise damaged(path, f"it does not load ({error})") from error
    for name, ours, theirs in zip((*MODELS, "blend"), scores, expected, strict=False):
        if not (gap := np.abs(ours - theirs).max()) <= TOLERANCE * max(1, theirs.max()):
            raise BundleError(
                f"Bundle {path.name} does not reproduce its probes: the {name} scores are off by {gap:.2g}. "
                "Use the library versions in constraints.txt, or train a new bundle."
            )
    return bundle
