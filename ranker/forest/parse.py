"""Read either library's model file, through Treelite, into trees that follow one rule.

The rule: a hotel goes right when the `ordinal` of its value is above the split's cut.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import treelite

from ranker.arrays import Array, Bools, Floats, Ints, offsets
from ranker.errors import BundleError
from ranker.jit import compiled

LIGHTGBM_ZERO = float(np.float32(1e-35))  # LightGBM reads a value this close to zero as zero


class Trees(NamedTuple):
    """The nodes of every tree, end to end. Each tree's root comes first."""

    feature_count: int
    base_margin: float
    roots: Ints  # where each tree starts, then where the last one stops
    left: Array  # counted from the root; -1 in a leaf
    right: Array
    feature: Array
    cut: Array
    missing_left: Bools
    value: Floats
    number: Array  # what the library calls this leaf
    cover: Floats  # how much of the training data came here, by the measure of the library's own TreeSHAP


def ordinal(values: Floats) -> Array:
    """Integers in the order of the floats, one apart for neighbours, and the same for both zeros."""
    bits = values.view(np.int32)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)


def parse_xgboost(path: Path) -> Trees:
    # Right of `value < threshold` is whatever lies above the float before the threshold.
    with _reading(path):
        trees = _trees(
            treelite.frontend.load_xgboost_model(path, format_choice="ubjson"), _float_before, "sum_hess"
        )
        _check(trees)
        return trees


def parse_lightgbm(path: Path) -> Trees:
    with _reading(path):
        left_child, right_child = _scan_lightgbm(path)
        trees = _trees(treelite.frontend.load_lightgbm_model(path), _last_float_left, "data_count")
        _check(trees)
        _number_as_lightgbm(trees.roots, trees.left, trees.right, left_child, right_child, trees.number)
        return trees


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, treelite.TreeliteError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise BundleError(f"Cannot score {path}: {cause}. Train the bundle with `aha train`.") from error


def _float_before(threshold: Array) -> Array:
    return ordinal(threshold) - 1


def _last_float_left(threshold: Array) -> Array:
    """The largest float32 for which LightGBM finds `value <= threshold`, in float64."""
    near_zero = np.where(threshold >= 0, LIGHTGBM_ZERO, np.nextafter(-LIGHTGBM_ZERO, -1))
    threshold = np.where(np.abs(threshold) <= LIGHTGBM_ZERO, near_zero, threshold)
    with np.errstate(over="ignore"):
        rounded = threshold.astype(np.float32)
    cut: Array = ordinal(rounded) - (rounded > threshold)
    return cut


def _trees(model: Any, to_cut: Callable[[Array], Array], cover: str) -> Trees:
    header = model.get_header_accessor().get_field
    plain_sum = header("num_target")[0] == 1 and not header("average_tree_output")[0]
    logistic = header("postprocessor") == "sigmoid" and header("sigmoid_alpha")[0] == 1
    if not (plain_sum and (logistic or header("postprocessor") == "identity")):
        raise ValueError("it is not a boosted model whose trees add up to one margin")
    if not model.num_tree:
        raise ValueError("it has no trees")
    trees = [model.get_tree_accessor(index) for index in range(model.num_tree)]
    if any(tree.get_field("has_categorical_split")[0] for tree in trees):
        raise ValueError("it has categorical splits")

    def joined(name: str, dtype: type | None = None) -> Array:
        return np.concatenate([tree.get_field(name) for tree in trees], dtype=dtype)

    sizes = joined("num_nodes")
    roots, covers = offsets(sizes), [tree.get_field(cover) for tree in trees]
    return Trees(
        feature_count=model.num_feature,
        base_margin=float(header("base_scores")[0]),
        roots=roots,
        left=joined("cleft"),
        right=joined("cright"),
        feature=joined("split_index"),
        cut=to_cut(joined("threshold")),
        missing_left=joined("default_left").astype(np.bool_),
        value=joined("leaf_value", np.float32),
        number=(np.arange(roots[-1]) - np.repeat(roots[:-1], sizes)).astype(np.int32),
        cover=np.concatenate(
            [np.resize(one, size) for one, size in zip(covers, sizes, strict=True)], dtype=np.float32
        ),
    )


def _check(trees: Trees) -> None:
    """Treelite lets stray indices through, and compiled code would follow them out of its arrays."""
    splits = np.flatnonzero(trees.left >= 0)
    tree = np.searchsorted(trees.roots, splits, side="right") - 1
    root, stop = trees.roots[tree], trees.roots[tree + 1]
    children = root + np.stack([trees.left[splits], trees.right[splits]])
    if np.any((children <= root) | (children >= stop)) or np.any(np.bincount(children.ravel()) > 1):
        raise ValueError("its nodes do not form trees")
    if np.any((trees.feature[splits] < 0) | (trees.feature[splits] >= trees.feature_count)):
        raise ValueError("it splits on a feature that it does not have")


def _scan_lightgbm(path: Path) -> tuple[Array, Array]:
    """Look at what Treelite drops: the kinds of split and leaf, and the children as LightGBM numbers them."""
    lines = defaultdict(list)
    with path.open("rb") as file:
        for line in file:
            name, _, numbers = line.strip().partition(b"=")
            if name in (b"left_child", b"right_child", b"decision_type", b"is_linear"):
                lines[name].append(np.fromstring(numbers, np.int32, sep=" "))
            elif name == b"end of trees":
                break
        else:
            raise ValueError("it is not a whole LightGBM model")

    def joined(name: bytes) -> Array:
        return np.concatenate([np.empty(0, np.int32), *lines[name]])

    if np.any(joined(b"decision_type") >> 2 == 1):
        raise ValueError("it treats zero as missing")
    if np.any(joined(b"is_linear")):
        raise ValueError("it has linear leaves")
    return joined(b"left_child"), joined(b"right_child")


@compiled
def _number_as_lightgbm(
    roots: Ints, left: Array, right: Array, left_child: Array, right_child: Array, number: Array
) -> None:
    """Follow both numberings down from each root. Treelite puts parents first; LightGBM's leaf n is ~n."""
    for tree in range(len(roots) - 1):
        root = roots[tree]
        earlier_splits = (root - tree) // 2
        for node in range(root, roots[tree + 1]):
            if left[node] >= 0:
                number[root + left[node]] = left_child[earlier_splits + number[node]]
                number[root + right[node]] = right_child[earlier_splits + number[node]]
            elif node > root:
                number[node] = ~number[node]
