"""What Treelite reads is exact, and what the kernel cannot score exactly is refused."""

import json
import subprocess
import sys

import numpy as np
import pytest
import xgboost

from ranker.errors import BundleError
from ranker.forest import Forest
from ranker.forest.lower import lower
from ranker.forest.parse import parse_lightgbm, parse_xgboost
from tests.ranker.forest.models import FEATURES, examples, train_lightgbm, train_xgboost

LIBRARIES = [(train_lightgbm, Forest.from_lightgbm), (train_xgboost, Forest.from_xgboost)]


def test_lightgbm_leaves_are_the_files_own(tmp_path):
    path = train_lightgbm(tmp_path)
    trees = parse_lightgbm(path)
    lines = [
        line.partition("=")[2] for line in path.read_text().splitlines() if line.startswith("leaf_value=")
    ]
    assert trees.base_margin == 0
    for line, start, stop in zip(lines, trees.roots[:-1], trees.roots[1:], strict=True):
        leaves = start + np.flatnonzero(trees.left[start:stop] < 0)
        stored = np.array(line.split(), np.float64).astype(np.float32)
        np.testing.assert_array_equal(trees.value[leaves], stored[trees.number[leaves]])


def test_xgboost_leaves_and_base_score_are_the_files_own(tmp_path):
    path = train_xgboost(tmp_path, base_score=0.04)
    trees = parse_xgboost(path)
    model = json.loads(xgboost.Booster(model_file=path).save_raw("json"))["learner"]["gradient_booster"][
        "model"
    ]
    stored = np.concatenate([tree["split_conditions"] for tree in model["trees"]], dtype=np.float32)
    np.testing.assert_array_equal(trees.value[trees.left < 0], stored[trees.left < 0])
    assert trees.base_margin == pytest.approx(np.log(0.04 / 0.96), abs=1e-6)


def test_one_large_tree_does_not_pad_the_others(tmp_path):
    trees = parse_xgboost(train_xgboost(tmp_path, rounds=200, max_depth=8, gamma=6, eta=1))
    splits = np.diff(trees.roots) // 2
    assert splits.max() > 10 * splits.mean()
    program = lower(trees).program
    assert program.addresses.size <= splits.sum() + program.addresses.shape[1] * splits.max()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"categorical": [1]}, "categorical splits"),
        ({"zero_as_missing": True}, "zero as missing"),
        ({"linear_tree": True}, "linear leaves"),
        ({"objective": "multiclass", "num_class": 2}, "one margin"),
        ({"objective": "multiclassova", "num_class": 2}, "one margin"),
        ({"objective": "poisson"}, "one margin"),
        ({"sigmoid": 2}, "one margin"),
        ({"boosting": "rf", "feature_fraction": 0.5}, "one margin"),
    ],
)
def test_lightgbm_models_that_would_be_misread_are_refused(tmp_path, options, cause):
    path = train_lightgbm(tmp_path, **options)
    with pytest.raises(BundleError, match=cause):
        Forest.from_lightgbm(path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kinds": ["q", "c", "q", "q", "q"]}, "categorical splits"),
        ({"objective": "multi:softprob", "num_class": 2}, "one margin"),
        ({"objective": "count:poisson"}, "one margin"),
        ({"rounds": 0}, "no trees"),
    ],
)
def test_xgboost_models_that_would_be_misread_are_refused(tmp_path, options, cause):
    path = train_xgboost(tmp_path, **options)
    with pytest.raises(BundleError, match=cause):
        Forest.from_xgboost(path)


@pytest.mark.parametrize(("train", "load"), LIBRARIES)
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_missing_or_cut_off_file_is_refused_by_name(tmp_path, train, load, kept):
    path = train(tmp_path)
    content = path.read_bytes()
    path.unlink()
    if kept is not None:
        path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(BundleError, match=path.name):
        load(path)


@pytest.mark.parametrize(
    ("field", "cause"), [(b"left_children", "do not form trees"), (b"split_indices", "feature")]
)
def test_a_stray_index_is_refused(tmp_path, field, cause):
    path = train_xgboost(tmp_path)
    content = bytearray(path.read_bytes())
    first = content.index(field + b"[$l#L") + len(field + b"[$l#L") + 8  # past the array's length
    content[first : first + 4] = (FEATURES).to_bytes(4)
    path.write_bytes(content)
    with pytest.raises(BundleError, match=cause):
        Forest.from_xgboost(path)


def test_rows_of_another_width_or_type_are_refused(tmp_path):
    forest, rows = Forest.from_lightgbm(train_lightgbm(tmp_path)), examples()[0]
    assert forest.feature_count == FEATURES
    for wrong in rows[:, :-1], rows[0], rows.astype(np.float64):
        with pytest.raises(ValueError, match="float32 rows of 5"):
            forest.margins(wrong)


def test_loading_needs_neither_library(tmp_path):
    train_lightgbm(tmp_path), train_xgboost(tmp_path)
    script = (
        "import sys; sys.modules.update(lightgbm=None, xgboost=None); from ranker.forest import Forest;"
        "print(Forest.from_lightgbm('lightgbm.txt').tree_count);"
        "print(Forest.from_xgboost('xgboost.ubj').tree_count)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [b"20", b"20"]
