"""Trees that send each row to one leaf, as ONNX's standard `TreeEnsembleRegressor`.

Its successor `TreeEnsemble` is missing from onnxruntime 1.19, and gives a leaf only one output.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imbtree.export._graph import Graph, onnx
from imbtree.export._onnx_comparisons import Comparisons, Matrix
from imbtree.export._view import splits_rows
from imbtree.tree import Tree

MAX_DEPTH = 250  # onnxruntime recurses as it loads a tree
_FLOAT32_BITS, _SUM_BITS = 24, 48
_BYTES_PER_NODE, _BYTES_PER_WEIGHT = 44, 16
_SORTING_TREES = 4
_MIN_TREES_TO_SORT = 64  # with fewer, sorting the rows costs about what it saves


class Outputs(NamedTuple):
    """What a tree adds up: a row that ends in node i adds `values[i, j]` to `targets[i, j]`."""

    values: np.ndarray
    targets: np.ndarray | int


def suits_operator(tree: Tree) -> bool:
    """Tell whether the standard operator can hold a tree."""
    return not splits_rows(tree) and tree.max_depth <= MAX_DEPTH


def find_leaves(g: Graph, tree: Tree, X: Matrix) -> str:
    """Return the node that each row ends in."""
    return g.cast(_number_leaves(g, [tree], [1.0], X), np.int64)


def sum_leaves(
    g: Graph, trees: Sequence[Tree], outputs: Sequence[Outputs], width: int, X: Matrix
) -> str:
    """Return the sum of the trees' outputs, as rows x `width` in float64."""
    if len(trees) < _MIN_TREES_TO_SORT:
        return _sum_leaves(g, trees, outputs, width, X)
    # A runtime spends its time on branches that the processor guessed wrong. Those are fewer when
    # rows that share their leaves in a few trees come one after another.
    few = trees[:: len(trees) // _SORTING_TREES][:_SORTING_TREES]
    scales = np.cumprod([1 / tree.node_count for tree in few]).tolist()
    keys = _number_leaves(g, few, scales, X)
    order = g.add("TopK", [keys, g.Shape(keys)], 2)[1]
    places = g.ScatterElements(order, order, g.Range(0, g.Size(order), 1))
    X = X._replace(name=g.Gather(X.name, order))
    return g.Gather(_sum_leaves(g, trees, outputs, width, X), places)


def _number_leaves(g: Graph, trees: Sequence[Tree], scales: Sequence[float], X: Matrix) -> str:
    """Return for each row the sum over the trees of its leaf's number x the tree's scale."""
    numbers = [np.arange(tree.node_count)[:, None] for tree in trees]
    outputs = [Outputs(own * scale, 0) for own, scale in zip(numbers, scales, strict=True)]
    return g.Reshape(_sum_leaves(g, trees, outputs, 1, X), [-1])


def _sum_leaves(
    g: Graph, trees: Sequence[Tree], outputs: Sequence[Outputs], width: int, X: Matrix
) -> str:
    nodes = Comparisons(trees, X.codes)
    targets = np.concatenate([np.broadcast_to(own.targets, own.values.shape) for own in outputs])
    values = np.concatenate([own.values for own in outputs])[nodes.leaves]
    bound = sum(abs(own.values).max() for own in outputs)
    digits, units = _to_digits(values, bound, len(trees))
    is_listed = digits != 0
    is_listed[:, 0, 0] |= ~is_listed.any(axis=(1, 2))  # runtimes expect a weight at a leaf
    g.reserve(_BYTES_PER_NODE * len(nodes.tree) + _BYTES_PER_WEIGHT * int(is_listed.sum()))
    leaves, output, place = is_listed.nonzero()
    leaves = nodes.leaves[leaves]

    # The nodes are listed tree by tree, and numbered from 0 in each.
    order, is_test = nodes.tree.argsort(kind="stable"), nodes.if_true >= 0
    numbers = order.argsort() - nodes.tree[order].searchsorted(nodes.tree)
    sums = g.TreeEnsembleRegressor(
        X.name,
        domain="ai.onnx.ml",
        n_targets=width * len(units),
        nodes_treeids=nodes.tree[order].tolist(),
        nodes_nodeids=numbers[order].tolist(),
        nodes_modes=np.where(is_test, b"BRANCH_LEQ", b"LEAF")[order].tolist(),
        nodes_featureids=(X.features.searchsorted(nodes.feature) * is_test)[order].tolist(),
        nodes_values_as_tensor=onnx().numpy_helper.from_array(nodes.cutoff[order]),
        nodes_truenodeids=(numbers[nodes.if_true] * is_test)[order].tolist(),
        nodes_falsenodeids=(numbers[nodes.if_false] * is_test)[order].tolist(),
        nodes_missing_value_tracks_true=nodes.gap_is_true[order].tolist(),
        target_treeids=nodes.tree[leaves].tolist(),
        target_nodeids=numbers[leaves].tolist(),
        target_ids=(targets[leaves, output] * len(units) + place).tolist(),
        target_weights=digits[is_listed].tolist(),
    )
    sums = g.Mul(g.Reshape(g.cast(sums, np.float64), [-1, width, len(units)]), units)
    return g.ReduceSum(sums, [2], keepdims=0)


def _to_digits(values: np.ndarray, bound: float, n_trees: int) -> tuple[np.ndarray, np.ndarray]:
    """Write values as digits x units, along a new last axis. No sum of them exceeds `bound`.

    The operator holds and returns float32. The digits are whole numbers, so small that it holds
    their sum over the trees exactly. Only the last digit keeps a fraction.
    """
    bits_per_digit = max(1, _FLOAT32_BITS - n_trees.bit_length())
    n_digits = 1 + math.ceil((_SUM_BITS - _FLOAT32_BITS) / bits_per_digit)
    top = math.frexp(max(bound, 1))[1] - _FLOAT32_BITS
    units, digits = 2.0 ** (top - bits_per_digit * np.arange(n_digits)), []
    for unit in units:
        digits.append(values / unit if unit == units[-1] else np.trunc(values / unit))
        if not (values := values - digits[-1] * unit).any():
            break
    return np.stack(digits, axis=-1), units[: len(digits)]
