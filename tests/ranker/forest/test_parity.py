"""The kernel reaches the libraries' leaves and margins, on forests that they trained and on drawn ones."""

import json
import os
import platform
import subprocess
import sys

import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from ranker.forest import Forest
from tests.ranker.forest.models import FEATURES, examples, train_lightgbm, train_xgboost

ZERO, LARGEST = float(np.float32(1e-35)), float(np.finfo(np.float32).max)
EDGES = [0.0, -0.0, ZERO, -ZERO, ZERO / 2, -ZERO / 2, 1e-45, -1e-45, LARGEST, -LARGEST, 1.0, 0.1]
INFINITIES = [np.inf, -np.inf]
PROPERTY = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def rows_around(thresholds, count, rng):
    """Rows of NaNs, edge values, and values on each feature's thresholds or a float to either side."""
    rows = np.empty((count, FEATURES), np.float32)
    with np.errstate(over="ignore"):
        for feature in range(FEATURES):
            on = np.array([*thresholds[feature], *EDGES, *INFINITIES], np.float32)
            rows[:, feature] = rng.choice(
                [*on, *(v for end in INFINITIES for v in np.nextafter(on, end))], count
            )
    rows[rng.random(rows.shape) < 0.05] = np.nan
    rows[rng.random(rows.shape) < 0.02] = -np.nan
    return rows


class LightGBM:
    def __init__(self, path):
        self.booster, self.forest = lightgbm.Booster(model_file=path), Forest.from_lightgbm(path)
        self.thresholds = [[] for _ in range(FEATURES)]
        lines = [line.partition("=") for line in path.read_text().splitlines()]
        features, thresholds = (
            " ".join(text for name, _, text in lines if name == wanted).split()
            for wanted in ("split_feature", "threshold")
        )
        for feature, threshold in zip(features, thresholds, strict=True):
            self.thresholds[int(feature)].append(float(threshold))

    def margins(self, rows):
        return self.booster.predict(rows, raw_score=True, num_threads=1)

    def leaves(self, rows):
        return self.booster.predict(rows, pred_leaf=True, num_threads=1)


class XGBoost:
    def __init__(self, path):
        self.booster = xgboost.Booster({"nthread": 1}, model_file=path)
        self.forest = Forest.from_xgboost(path)
        self.thresholds = [[] for _ in range(FEATURES)]
        for tree in json.loads(self.booster.save_raw("json"))["learner"]["gradient_booster"]["model"][
            "trees"
        ]:
            splits = zip(tree["left_children"], tree["split_indices"], tree["split_conditions"], strict=True)
            for left, feature, threshold in splits:
                if left >= 0:
                    self.thresholds[feature].append(threshold)

    def margins(self, rows):
        return self.booster.inplace_predict(rows, predict_type="margin")

    def leaves(self, rows):
        # A DMatrix refuses infinities, so only the margins are compared on those.
        finite = xgboost.DMatrix(rows, nthread=1)
        return self.booster.predict(finite, pred_leaf=True).reshape(len(rows), -1)


def assert_parity(library, rows):
    np.testing.assert_allclose(library.forest.margins(rows), library.margins(rows), rtol=0, atol=1e-4)
    if isinstance(library, XGBoost):
        rows = rows.clip(-LARGEST, LARGEST)
    np.testing.assert_array_equal(library.forest.leaves(rows), library.leaves(rows))


TRAINED = {
    "lightgbm": {"num_leaves": 64},
    "lightgbm-large": {"num_leaves": 350, "max_bin": 2000},
    "lightgbm-one-leaf": {"min_gain_to_split": 1e9},
    "xgboost": {"max_depth": 6},
    "xgboost-large": {"max_leaves": 350, "max_depth": 0, "grow_policy": "lossguide", "max_bin": 2000},
    "xgboost-pruned": {"max_depth": 9, "tree_method": "exact", "gamma": 3},
    "xgboost-one-leaf": {"gamma": 1e9},
}


@pytest.fixture(scope="module", params=TRAINED)
def trained(request, tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("forest"), TRAINED[request.param]
    if request.param.startswith("lightgbm"):
        return LightGBM(train_lightgbm(folder, **options))
    return XGBoost(train_xgboost(folder, **options))


@PROPERTY
@given(count=st.integers(1, 100), seed=st.integers(0, 2**32))
def test_trained_forests_agree_on_and_beside_their_thresholds(trained, count, seed):
    assert_parity(trained, rows_around(trained.thresholds, count, np.random.default_rng(seed)))


def test_trained_forests_agree_on_their_training_rows(trained):
    assert_parity(trained, examples()[0])


def test_a_margin_does_not_depend_on_the_other_rows(trained):
    rows = examples()[0][:300]
    together = trained.forest.margins(rows)
    for start, stop in [(0, 0), (3, 4), (1, 17), (5, 37), (2, 35), (6, 70), (6, 71), (1, 130), (7, 200)]:
        np.testing.assert_array_equal(trained.forest.margins(rows[start:stop]), together[start:stop])


def grow(leaves, chain, thresholds, rng):
    """A random tree's splits as LightGBM numbers them: split n divides a leaf into itself and leaf n + 1."""
    children = np.zeros((leaves - 1, 2), int)
    parent = {}
    for split in range(leaves - 1):
        leaf = {"left": 0, "right": split}.get(chain, rng.integers(split + 1))
        if split:
            children[parent[leaf]] = split
        children[split] = ~leaf, ~(split + 1)
        parent[leaf], parent[split + 1] = (split, 0), (split, 1)
    return {
        "children": children,
        "feature": rng.integers(FEATURES, size=leaves - 1),
        "threshold": rng.choice(thresholds, leaves - 1),
        "missing_left": rng.integers(2, size=leaves - 1),
        "value": rng.normal(size=leaves),
    }


def write_lightgbm(trees, folder, rng):
    lines = [
        "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\nobjective=binary sigmoid:1",
        f"max_feature_idx={FEATURES - 1}",
        "feature_names=" + " ".join(f"f{n}" for n in range(FEATURES)),
        "feature_infos=" + " ".join(["none"] * FEATURES),
    ]
    for index, tree in enumerate(trees):
        saw_nan = rng.integers(2, size=len(tree["feature"]))
        fields = {
            "split_feature": tree["feature"],
            "threshold": tree["threshold"],
            "decision_type": 2 * tree["missing_left"] + 8 * saw_nan,
            "left_child": tree["children"][:, 0],
            "right_child": tree["children"][:, 1],
            "leaf_value": tree["value"],
        }
        lines += [f"\nTree={index}\nnum_leaves={len(tree['value'])}\nnum_cat=0"]
        lines += [f"{name}={' '.join(map(str, values))}" for name, values in fields.items()]
    path = folder / "lightgbm.txt"
    path.write_text("\n".join([*lines, "\nend of trees\n"]))
    return path


def write_xgboost(trees, folder):
    """Swap these trees into a trained model. Their splits come first, and then their leaves."""
    model = json.loads(
        xgboost.Booster(model_file=train_xgboost(folder, rounds=len(trees), max_depth=1)).save_raw("json")
    )
    for tree, stored in zip(trees, model["learner"]["gradient_booster"]["model"]["trees"], strict=True):
        splits, leaves = len(tree["feature"]), len(tree["value"])
        children = np.where(tree["children"] < 0, splits + ~tree["children"], tree["children"])
        # XGBoost's predictor takes a right child to follow its sibling.
        order = np.array([0, *children.ravel()])
        place = np.argsort(order)
        fields = {
            "left_children": [*place[children[:, 0]], *[-1] * leaves],
            "right_children": [*place[children[:, 1]], *[-1] * leaves],
            "split_indices": [*tree["feature"], *[0] * leaves],
            "split_conditions": [*np.float32(tree["threshold"].clip(-LARGEST, LARGEST)), *tree["value"]],
            "default_left": [*tree["missing_left"], *[0] * leaves],
        }
        stored |= {name: np.array(values)[order].tolist() for name, values in fields.items()}
        stored |= {name: [1.0] * len(order) for name in ("base_weights", "loss_changes", "sum_hessian")}
        stored |= {"parents": [2**31 - 1, *place[:splits].repeat(2).tolist()], "split_type": [0] * len(order)}
        stored["tree_param"]["num_nodes"] = str(len(order))
    path = folder / "xgboost.ubj"
    xgboost.Booster(model_file=bytearray(json.dumps(model).encode())).save_model(path)
    return path


@PROPERTY
@given(
    shapes=st.lists(
        st.tuples(
            st.sampled_from([1, 2, 3, 9, 63, 64, 65, 126, 127, 257, 700]),
            st.sampled_from(["left", "right", None, None]),
        ),
        min_size=1,
        max_size=20,
    ),
    thresholds=st.lists(
        st.sampled_from([*EDGES, *INFINITIES, 1e300, -1e300]) | st.floats(-1e6, 1e6, allow_subnormal=False),
        min_size=1,
    ),
    spread=st.sampled_from([0, 10, 3000]),
    seed=st.integers(0, 2**32),
)
def test_forests_of_any_shape_agree(tmp_path_factory, shapes, thresholds, spread, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("drawn")
    thresholds = [*thresholds, *rng.normal(size=spread)]
    trees = [grow(leaves, chain, thresholds, rng) for leaves, chain in shapes]
    for library in LightGBM(write_lightgbm(trees, folder, rng)), XGBoost(write_xgboost(trees, folder)):
        assert_parity(library, rows_around(library.thresholds, 300, rng))


@pytest.mark.parametrize("chain", ["left", "right"])
def test_every_leaf_of_a_deep_tree_is_reached(tmp_path, chain):
    rng = np.random.default_rng(0)
    tree = grow(600, chain, [0], rng)
    tree["feature"][:], tree["threshold"] = 0, np.arange(599.0)[:: 1 if chain == "right" else -1]
    library = LightGBM(write_lightgbm([tree], tmp_path, rng))
    rows = np.arange(600, dtype=np.float32).repeat(FEATURES).reshape(-1, FEATURES)
    assert len(np.unique(library.forest.leaves(rows))) == 600
    assert_parity(library, rows)


def test_a_million_thresholds_agree(tmp_path):
    rng = np.random.default_rng(0)
    trees = [grow(256, None, [0], rng) for _ in range(16)] * 270
    trees = [tree | {"threshold": rng.normal(size=255), "value": tree["value"] / 100} for tree in trees]
    assert_parity(LightGBM(write_lightgbm(trees, tmp_path, rng)), examples()[0][:40])


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names an x86 CPU")
def test_a_cpu_without_wide_vectors_gives_the_same_margins(tmp_path):
    path, rows = train_lightgbm(tmp_path, num_leaves=100), examples()[0][:150]
    np.save(tmp_path / "rows.npy", rows)
    script = (
        "import numpy as np; from ranker.forest import Forest;"
        "np.save('margins.npy', Forest.from_lightgbm('lightgbm.txt').margins(np.load('rows.npy')))"
    )
    plain_cpu = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=plain_cpu, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "margins.npy"), Forest.from_lightgbm(path).margins(rows))
