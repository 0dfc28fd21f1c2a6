"""Lay trees out as steps that need no branch.

Leaves are numbered left to right and splits are visited in pre-order. A lane holds the leftmost leaf
that its hotel can still reach. So it is inside a split exactly when it holds that split's first leaf,
and to go right is to jump to the first leaf of the right child.

A tree of more than 64 leaves is cut into pieces, each a run of its leaves with the splits above them.
A hotel that turns away from the run jumps to a spare slot worth zero, so the pieces add up to the tree.
Pieces of like length are stepped in groups, which leaves next to no padding.
"""

from typing import NamedTuple

import numpy as np

from ranker.arrays import Array, Floats, Ints, offsets, spans
from ranker.forest.cuts import COLUMNS_PER_BAND, HIGHEST, Bands, byte_test, deal
from ranker.forest.parse import Trees
from ranker.forest.vectors import COLUMN_UNITS, GROUP, SLOTS, aligned
from ranker.jit import compiled

ELSEWHERE = SLOTS - 1


class Program(NamedTuple):
    """Step `s` of a group has one split of each of its pieces."""

    starts: Ints  # each group's first step, then the number of steps
    addresses: Array  # (steps, GROUP) the split's column, times COLUMN_UNITS
    operands: Array  # (steps, 3, GROUP) the byte to exceed, the slot to be in, the slot to jump to
    values: Floats  # (pieces, SLOTS)


class Lowered(NamedTuple):
    bands: Bands
    program: Program
    tree: Ints  # of each piece
    numbers: Array  # (pieces, SLOTS) the library's number for each leaf, and zero in other slots


def lower(trees: Trees) -> Lowered:
    splits, first, middle, stop, leaves, leaf_counts = _in_order(trees)
    split_tree = np.repeat(np.arange(len(leaf_counts)), leaf_counts - 1)
    run = np.where(leaf_counts > SLOTS, ELSEWHERE, SLOTS)
    piece_counts = -(-leaf_counts // run)
    first_piece = offsets(piece_counts)
    piece_tree = np.repeat(np.arange(len(leaf_counts)), piece_counts)

    # A split belongs to every piece that has a leaf below it. The stable sort keeps pre-order.
    low = first_piece[split_tree] + first // run[split_tree]
    high = first_piece[split_tree] + (stop - 1) // run[split_tree] + 1
    piece = spans(low, high)
    split = np.repeat(np.arange(len(splits)), high - low)[np.argsort(piece, kind="stable")]
    lengths = np.bincount(piece, minlength=len(piece_tree))
    piece = np.repeat(np.arange(len(piece_tree)), lengths)

    piece_run = run[piece_tree]
    first_leaf = (np.arange(len(piece_tree)) - first_piece[piece_tree]) * piece_run
    inside = np.maximum(first[split] - first_leaf[piece], 0)
    jump = middle[split] - first_leaf[piece]
    mirrored = jump <= 0  # the run is all on the right, so those who go left are the ones to jump
    jump = np.where(mirrored, ELSEWHERE, np.minimum(jump, ELSEWHERE))
    bands, band, place = deal(trees.feature[splits], trees.cut[splits])
    column, byte = byte_test(bands, band[split], place[split], trees.missing_left[splits[split]], mirrored)

    longest_first = np.argsort(-lengths, kind="stable")
    seat = np.argsort(longest_first)
    starts = offsets(lengths[longest_first[::GROUP]])
    step = spans(starts[seat // GROUP], starts[seat // GROUP] + lengths)
    member = (seat % GROUP)[piece]
    narrow = COLUMNS_PER_BAND * len(bands.feature) * COLUMN_UNITS <= 2**16
    addresses = np.zeros((starts[-1], GROUP), np.uint16 if narrow else np.uint32)
    addresses[step, member] = column * COLUMN_UNITS
    operands = np.full((starts[-1], 3, GROUP), HIGHEST, np.int8)  # padding, which no byte exceeds
    for row, operand in enumerate((byte, inside, jump)):
        operands[step, row, member] = operand

    piece_leaves = np.minimum(leaf_counts[piece_tree] - first_leaf, piece_run)
    slots = spans(seat * SLOTS, seat * SLOTS + piece_leaves)
    values = aligned(((len(starts) - 1) * GROUP, SLOTS), np.float32)
    numbers = np.zeros((len(seat), SLOTS), np.min_scalar_type(trees.number.max()))
    values.reshape(-1)[slots] = trees.value[leaves]
    numbers.reshape(-1)[slots] = trees.number[leaves]
    return Lowered(bands, Program(starts, addresses, operands, values), piece_tree[longest_first], numbers)


def _in_order(trees: Trees) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The splits in pre-order; the leaves where each starts, divides and stops; the leaves; their counts."""
    order, first, stop = np.empty((3, len(trees.left)), np.int32)
    leaf_counts = np.empty(len(trees.roots) - 1, np.int64)
    stack = np.empty(np.diff(trees.roots).max() + 1, np.int64)
    reachable = _traverse(trees.roots, trees.left, trees.right, stack, order, first, stop, leaf_counts)
    order = order[:reachable]  # XGBoost keeps the nodes that it has pruned
    is_split = trees.left[order] >= 0
    splits, left_children = order[is_split], order[1:][is_split[:-1]]
    return splits, first[splits], stop[left_children], stop[splits], order[~is_split], leaf_counts


@compiled
def _traverse(
    roots: Ints, left: Array, right: Array, stack: Ints, order: Array, first: Array, stop: Array, counts: Ints
) -> int:
    """List the nodes in pre-order, and note the range of leaves below each."""
    seen = 0
    for tree in range(len(counts)):
        root, leaves, depth, earlier = roots[tree], 0, 1, seen
        stack[0] = root
        while depth:
            depth -= 1
            node = stack[depth]
            order[seen], first[node] = node, leaves
            seen += 1
            if left[node] < 0:
                leaves += 1
            else:
                stack[depth], stack[depth + 1] = root + right[node], root + left[node]
                depth += 2
        counts[tree] = leaves
        for index in range(seen - 1, earlier - 1, -1):
            node = order[index]
            stop[node] = first[node] + 1 if left[node] < 0 else stop[root + right[node]]
    return seen
