"""Exact TreeSHAP values for a whole list, in one walk of each tree with a lane for each hotel.

On the way to a leaf, each feature lets through a share z of the training data, and lets the hotel through
(o = 1) or not (o = 0). Write f(t) = z (1 - t) + o t. The leaf gives feature i its value times the integral,
over t from 0 to 1, of (o - z) / f for that feature times the product of every feature's f. That is a
polynomial, which a few Gauss-Legendre points integrate exactly. As in Linear TreeSHAP (Yu et al., 2022),
products are handed down the tree and their sums up, so each branch is visited once.
"""

from typing import NamedTuple

import numpy as np

from ranker.arrays import Array, Doubles, Floats, Ints, Records
from ranker.forest.lanes import at_most, every_lane, load, store
from ranker.forest.parse import Trees
from ranker.forest.vectors import LANES
from ranker.jit import compiled, inner

# The way from a split to one of its children. Each tree's are in depth-first order.
BRANCH = np.dtype(
    [
        ("depth", "<i4"),  # of the child; the root has 0
        ("earlier", "<i4"),  # the depth of the nearest branch above that is on the same feature, or 0
        ("feature", "<i4"),
        ("threshold", "<f4"),  # values up to this go left
        ("missing_left", "<f4"),  # 1 or 0
        ("right", "<f4"),  # 1 or 0
        ("share", "<f4"),  # of the split's training data that came this way
        ("value", "<f4"),  # if the child is a leaf, and else NaN
    ]
)


class _Walk(NamedTuple):
    branches: Records
    starts: Ints  # of each tree's branches, then where the last stop
    points: Ints  # per tree: how many it takes
    depth: int  # the greatest


def _gauss_legendre() -> Floats:
    """For each count up to LANES: the points in (0, 1), then their weights.

    LANES points are exact for twice as many features on one path, and beyond that err less than a float32.
    """
    rules = np.full((LANES + 1, 2, LANES), 0.5, np.float32)
    for count in range(1, LANES + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[count, :, :count] = (points + 1) / 2, weights / 2
    return rules.reshape(-1, LANES)


class Shapley:
    """It never changes, so threads may share it."""

    def __init__(self, trees: Trees) -> None:
        self._feature_count, self._rules = trees.feature_count, _gauss_legendre()
        thresholds = (
            np.where(trees.cut < 0, -trees.cut | -(2**31), trees.cut).astype(np.int32).view(np.float32)
        )
        branches, points = np.empty(len(trees.left), BRANCH), np.empty(len(trees.roots) - 1, np.int64)
        self.mean_margin = trees.base_margin + _list_branches(trees, thresholds, branches, points)
        starts = trees.roots - np.arange(len(trees.roots))  # no branch leads to a root
        self._walk = _Walk(branches, starts, points, int(branches["depth"][: starts[-1]].max(initial=0)))

    def values(self, rows: Floats) -> Doubles:
        """Each feature's contribution to each row's margin. With `mean_margin` they add up to it."""
        if rows.shape[1:] != (self._feature_count,):
            raise ValueError(f"Expected rows of {self._feature_count}, not {rows.shape}")
        contributions = np.zeros(rows.shape)
        for start in range(0, len(rows), LANES):
            some = rows[start : start + LANES]
            columns, sums = (
                np.zeros((self._feature_count, LANES), np.float32),
                np.zeros((rows.shape[1], LANES)),
            )
            columns[:, : len(some)] = some.T
            _add_contributions(self._walk, self._rules, columns, np.isnan(columns).astype(np.float32), sums)
            contributions[start : start + LANES] = sums.T[: len(some)]
        return contributions


@compiled
def _list_branches(trees: Trees, thresholds: Floats, branches: Records, points: Ints) -> float:
    """Fill `branches` and `points`. Returns the trees' mean sum over their training data."""
    mean, count = 0.0, 0
    for tree in range(len(points)):
        root, size = trees.roots[tree], trees.roots[tree + 1] - trees.roots[tree]
        # Along the path, by depth: the node, its children visited, its share of the data, its features.
        nodes, visited = np.empty(size, np.int64), np.empty(size, np.int64)
        reach, distinct = np.empty(size), np.empty(size, np.int64)
        nodes[0], visited[0], reach[0], distinct[0] = root, 0, 1.0, 0
        depth, most = 0, 1
        while depth >= 0:
            node = nodes[depth]
            if trees.left[node] < 0:
                mean += reach[depth] * trees.value[node]
                most = max(most, distinct[depth])
            if trees.left[node] < 0 or visited[depth] == 2:
                depth -= 1
                continue
            child = root + (trees.right[node] if visited[depth] else trees.left[node])
            earlier = depth
            while earlier and trees.feature[nodes[earlier - 1]] != trees.feature[node]:
                earlier -= 1
            branch = branches[count]
            branch["depth"], branch["earlier"], branch["right"] = depth + 1, earlier, visited[depth]
            branch["feature"], branch["threshold"] = trees.feature[node], thresholds[node]
            branch["missing_left"] = trees.missing_left[node]
            branch["share"] = trees.cover[child] / trees.cover[node] if trees.cover[node] > 0 else 0.5
            branch["value"] = trees.value[child] if trees.left[child] < 0 else np.nan
            visited[depth] += 1
            count, depth = count + 1, depth + 1
            nodes[depth], visited[depth] = child, 0
            reach[depth], distinct[depth] = (
                reach[depth - 1] * branch["share"],
                distinct[depth - 1] + (not earlier),
            )
        points[tree] = min((most + 1) // 2, LANES)
    return mean


@inner
def _rows(count: int) -> Array:
    """Zeros, with each row on cache lines of its own."""
    space = np.zeros((count + 1) * LANES, np.float32)
    first = -(np.int64(space.ctypes.data) // 4) % LANES
    return space[first : first + count * LANES].reshape((count, LANES))


@compiled
def _add_contributions(walk: _Walk, rules: Floats, columns: Floats, missing: Floats, totals: Doubles) -> None:
    depths = walk.depth + 1
    # By depth, with a lane for each hotel: did it pass the feature so far, or fail it only at this branch?
    passed, failed = _rows(depths), _rows(depths)
    # By depth and point, with a lane for each hotel: the product of the f, and that summed over the leaves.
    products, sums = _rows(depths * LANES), _rows(depths * LANES)
    # By depth, with a lane for each point: 1 / f for a hotel that passed, and the change in (o - z) / f.
    inverses, gains_passed, gains_failed = _rows(depths), _rows(depths), _rows(depths)
    factors = _rows(2)  # by which the branch changes f, if it is passed and if it is failed
    shares, features = np.ones(depths, np.float32), np.zeros(depths, np.int64)  # z, and whose it is
    contributions, zero, one = _rows(len(columns)), every_lane(0), every_lane(1)
    store(passed, 0, one)
    store(inverses, 0, one)

    for tree in range(len(walk.points)):
        points, stop = walk.points[tree], walk.starts[tree + 1]
        t, weights = load(rules, 2 * points), load(rules, 2 * points + 1)
        gain_of_failing = -1 / (1 - t)
        for point in range(points):
            store(products, point, one)
        for index in range(walk.starts[tree], stop):
            branch = walk.branches[index]
            depth, earlier, feature, share = (
                branch["depth"],
                branch["earlier"],
                branch["feature"],
                branch["share"],
            )
            left = (
                at_most(load(columns, feature), branch["threshold"])
                + load(missing, feature) * branch["missing_left"]
            )
            passed_before = load(passed, earlier)
            passes = passed_before * (left + (1 - left - left) * branch["right"])
            fails, failed_before = passed_before - passes, (1 - passed_before) * share
            store(passed, depth, passes)
            store(failed, depth, fails)

            shares[depth], features[depth] = shares[earlier] * share, feature
            if_failed, inverse_before = (1 - t) * shares[depth], load(inverses, earlier)
            inverse, gain_before = 1 / (if_failed + t), inverse_before * (1 - shares[earlier])
            store(inverses, depth, inverse)
            store(factors, 0, (if_failed + t) * inverse_before)
            store(factors, 1, if_failed * inverse_before)
            store(gains_passed, depth, weights * (inverse * (1 - shares[depth]) - gain_before))
            store(gains_failed, depth, weights * (gain_of_failing - gain_before))

            is_leaf = not np.isnan(branch["value"])
            value = branch["value"] if is_leaf else np.float32(0)
            for point in range(points):
                factor = failed_before + passes * factors[0, point] + fails * factors[1, point]
                product = load(products, (depth - 1) * points + point) * factor
                store(products, depth * points + point, product)
                store(sums, depth * points + point, product * value)

            # Settle every branch below which all leaves have now been summed.
            for done in range(depth, walk.branches[index + 1]["depth"] - 1 if index + 1 < stop else 0, -1):
                if_passed, if_not = zero, zero
                for point in range(points):
                    below, above = load(sums, done * points + point), (done - 1) * points + point
                    if_passed = if_passed + below * gains_passed[done, point]
                    if_not = if_not + below * gains_failed[done, point]
                    store(sums, above, load(sums, above) + below)
                gained = load(passed, done) * if_passed + load(failed, done) * if_not
                store(contributions, features[done], load(contributions, features[done]) + gained)

        if tree % 32 == 31 or tree == len(walk.points) - 1:  # before float32 sums lose digits
            for feature in range(len(columns)):
                for lane in range(LANES):
                    totals[feature, lane] += contributions[feature, lane]
                store(contributions, feature, zero)
