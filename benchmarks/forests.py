"""Time the forest kernel beside LightGBM's, XGBoost's and ONNX Runtime's own predictors, on one thread.

    python benchmarks/forests.py                                  # forests trained on made-up rows
    python benchmarks/forests.py --bundle DIR --rows FILE.npy     # a bundle's forests, on its features

It exits with 1 if a ratio misses its target.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import onnxruntime
import xgboost
from llvmlite import binding
from onnx import TensorProto, helper, numpy_helper

from ranker.arrays import Array, Bools, Floats
from ranker.forest import Forest
from ranker.forest.parse import Trees, parse_lightgbm, parse_xgboost

HOTELS, FEATURES = 25, 110
ROUNDS, SECONDS_PER_TURN = 10, 0.04
AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt"}

Predictor = Callable[[Floats], Any]


class Case(NamedTuple):
    name: str
    hotels: int
    ours: Predictor
    theirs: Predictor
    target: int


def made_up(lists: int, seed: int) -> tuple[Floats, Bools]:
    """Rows and clicks: measures, small counts, features that a whole list shares, and gaps."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(lists * HOTELS, FEATURES)).astype(np.float32)
    rows[:, 40:70] = rng.poisson(0.5, size=(len(rows), 30))
    rows[:, 80:] = rows[::HOTELS, 80:].repeat(HOTELS, axis=0)
    weights = np.random.default_rng(0).normal(size=FEATURES) / np.sqrt(1 + np.arange(FEATURES) % 40)
    clicks = rows @ weights + rows[:, 0] * rows[:, 80] + 2 * rng.normal(size=len(rows)) > 4
    gappy = rows[:, ::4]
    gappy[rng.random(gappy.shape) < 0.2] = np.nan
    return rows, clicks


def trained(trees: int, leaves: int) -> Path:
    """A folder with both forests, which is kept for the next run."""
    folder = Path(tempfile.gettempdir()) / f"aha-forests-{trees}x{leaves}"
    if folder.exists():
        return folder
    print(f"Training {trees} trees of {leaves} leaves, once, into {folder}", file=sys.stderr)
    draft, (rows, clicks) = Path(tempfile.mkdtemp()), made_up(320, seed=1)
    # Slow learning and tiny leaves keep every tree growing to its full size.
    both = {"eta": 0.003, "max_leaves": leaves, "colsample_bytree": 0.2, "nthread": 1}
    light = {"objective": "binary", "min_data_in_leaf": 5, "verbose": -1}
    lightgbm.train(both | light, lightgbm.Dataset(rows, clicks), trees).save_model(draft / "lightgbm.txt")
    x = {"objective": "binary:logistic", "grow_policy": "lossguide", "max_depth": 0, "min_child_weight": 0.1}
    xgboost.train(both | x, xgboost.DMatrix(rows, clicks), trees).save_model(draft / "xgboost.ubj")
    return draft.rename(folder)


def libraries(folder: Path) -> Iterator[tuple[str, Trees, Predictor]]:
    light = lightgbm.Booster(model_file=folder / "lightgbm.txt")
    yield (
        "LightGBM",
        parse_lightgbm(folder / "lightgbm.txt"),
        lambda rows: light.predict(rows, raw_score=True, num_threads=1),
    )
    x = xgboost.Booster({"nthread": 1}, model_file=folder / "xgboost.ubj")
    yield (
        "XGBoost",
        parse_xgboost(folder / "xgboost.ubj"),
        lambda rows: x.inplace_predict(rows, predict_type="margin", validate_features=False),
    )


def tree_ensemble(trees: Trees) -> Predictor:
    """The same trees in ONNX Runtime's operator, which numbers splits and leaves apart."""
    is_leaf, roots = trees.left < 0, trees.roots[:-1]
    number = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
    root = roots.repeat(np.diff(trees.roots))
    left, right = (root + trees.left)[~is_leaf], (root + trees.right)[~is_leaf]
    cuts: Array = np.copysign(np.abs(trees.cut).view(np.float32), trees.cut, dtype=np.float32)
    operator = helper.make_node(
        "TreeEnsemble",
        ["rows"],
        ["sums"],
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=number[roots[~is_leaf[roots]]].tolist(),
        nodes_featureids=trees.feature[~is_leaf].tolist(),
        nodes_modes=numpy_helper.from_array(np.zeros(len(left), np.uint8)),  # <=
        nodes_splits=numpy_helper.from_array(cuts[~is_leaf]),
        nodes_missing_value_tracks_true=trees.missing_left[~is_leaf].astype(int).tolist(),
        nodes_truenodeids=number[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=number[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=[0] * int(is_leaf.sum()),
        leaf_weights=numpy_helper.from_array(trees.value[is_leaf]),
    )
    graph = helper.make_graph(
        [operator],
        "forest",
        [helper.make_tensor_value_info("rows", TensorProto.FLOAT, [None, trees.feature_count])],
        [helper.make_tensor_value_info("sums", TensorProto.FLOAT, [None, 1])],
    )
    versions = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 5)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    constant = trees.base_margin + trees.value[roots[is_leaf[roots]]].sum()
    return lambda rows: session.run(None, {"rows": rows})[0][:, 0] + constant


def cases(bundle: Path | None, avx2_only: bool) -> Iterator[Case]:
    for name, trees, library in libraries(bundle or trained(2000, 64)):
        ours = Forest(trees).margins
        if avx2_only:
            yield Case(f"{name}, kernel held to AVX2", HOTELS, ours, library, 20)
            continue
        yield Case(name, HOTELS, ours, library, 30)
        yield Case(f"{name} in ONNX Runtime", HOTELS, ours, tree_ensemble(trees), 10)
        yield from (Case(name, hotels, ours, library, 1) for hotels in (1, 5, 100, 1000))
    if not (bundle or avx2_only):
        for name, trees, library in libraries(trained(500, 350)):
            ours = Forest(trees).margins
            yield from (Case(f"{name}, 500 trees of 350 leaves", n, ours, library, 1) for n in (1, HOTELS))


def median_microseconds(case: Case, rows: Floats) -> list[float]:
    """Ours and theirs. They take turns, so that both meet the same noise, and each call has a new list."""
    rows = np.resize(rows, (max(len(rows) // case.hotels, 2), case.hotels, rows.shape[1]))
    np.testing.assert_allclose(case.ours(rows[0]), case.theirs(rows[0]), rtol=0, atol=1e-4)
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(ROUNDS):
        for predict, taken in zip((case.ours, case.theirs), times, strict=True):
            deadline = time.perf_counter() + SECONDS_PER_TURN
            while (start := time.perf_counter()) < deadline:
                predict(rows[len(taken) % len(rows)])
                taken.append(time.perf_counter() - start)
    return [1e6 * float(np.median(taken)) for taken in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bundle", type=Path, help="a folder with lightgbm.txt and xgboost.ubj")
    parser.add_argument("--rows", type=Path, help="a .npy matrix of that bundle's features, list by list")
    parser.add_argument("--avx2-only", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if bool(options.bundle) != bool(options.rows):
        parser.error("--bundle and --rows go together")
    rows = np.load(options.rows).astype(np.float32) if options.rows else made_up(400, seed=2)[0]

    if not options.avx2_only:
        print("| forest | hotels | theirs, µs | kernel, µs | ratio | target |\n|---|--:|--:|--:|--:|---|")
    missed = False
    for case in cases(options.bundle, options.avx2_only):
        ours, theirs = median_microseconds(case, rows)
        met = theirs / ours >= case.target
        missed |= not met
        figures = f"{case.hotels:,} | {theirs:,.0f} | {ours:,.0f} | {theirs / ours:.1f}x | {case.target}x"
        print(f"| {case.name} | {figures}{'' if met else ', missed'} |", flush=True)
    if not options.avx2_only and binding.get_host_cpu_features().get("avx2"):
        # Numba chooses its CPU once per process.
        again = subprocess.run([sys.executable, *sys.argv, "--avx2-only"], env=os.environ | AVX2_ONLY)
        missed |= again.returncode != 0
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
