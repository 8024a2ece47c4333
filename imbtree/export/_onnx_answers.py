"""The part of an ONNX graph that leads from the tested columns to a model's answers."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from imbtree.export._graph import Graph
from imbtree.export._onnx_comparisons import Matrix
from imbtree.export._onnx_operator import Outputs, find_leaves, suits_operator, sum_leaves
from imbtree.export._onnx_traversal import Traversal
from imbtree.export._view import DECISION_MARGIN, ForestView
from imbtree.tree import Sum, Tree, Vote

# The standard operator lists each class of each leaf, in several times the room of a table.
MAX_LISTED_CLASSES = 32


def add_answers(g: Graph, view: ForestView, X: Matrix) -> tuple[str, str]:
    """Return the index of each row's class, and its probabilities."""
    if view.sum is not None:
        return _predict_by_sum(g, view.trees, view.sum, X)
    if view.vote is not None:
        return _predict_by_vote(g, view.trees, view.vote, X)
    return _predict_by_tree(g, view.trees[0], X)


def _predict_by_tree(g: Graph, tree: Tree, X: Matrix) -> tuple[str, str]:
    values, k = tree.scores, len(tree.costs)
    if suits_operator(tree):
        g.reserve(tree.label.nbytes + tree.probabilities.nbytes)
        leaves = find_leaves(g, tree, X)
        return g.Gather(tree.label, leaves), g.Gather(tree.probabilities, leaves)
    if not np.array_equal(tree.probabilities, tree.scores):
        values = np.hstack([tree.probabilities, tree.scores])
    answers = Traversal(g, [tree], [values], X.features).run(g, X.name, _add_trees)
    best = _decide(g, g.Slice(answers, [-k], [2 * k], [1]), tree.costs, tree.tie_order)
    return best, g.Slice(answers, [0], [k], [1])


def _predict_by_vote(g: Graph, trees: list[Tree], vote: Vote, X: Matrix) -> tuple[str, str]:
    k, sums = len(vote.factors), []
    is_listable = vote.is_hard or k <= MAX_LISTED_CLASSES
    standard, others = _partition(trees, lambda tree: is_listable and suits_operator(tree))

    def count_votes(g: Graph, gains: str) -> str:
        votes = g.Unsqueeze(_decide(g, gains, np.ones(k), trees[0].tie_order), [2])
        return _add_trees(g, g.cast(g.Equal(votes, np.arange(k)), np.float64))

    if standard:
        sums.append(_sum_votes(g, [trees[i] for i in standard], vote.is_hard, X))
    if walked := [trees[i] for i in others]:
        values = [t.scores * t.costs if vote.is_hard else t.probabilities for t in walked]
        combine = count_votes if vote.is_hard else _add_trees
        sums.append(Traversal(g, walked, values, X.features).run(g, X.name, combine))
    mean = g.Div(reduce(g.Add, sums), float(len(trees)))
    odds = g.Mul(g.Pow(mean, float(vote.exponent)), vote.factors)
    probabilities = g.Div(odds, g.ReduceSum(odds, [1]))
    return _decide(g, probabilities, vote.costs, vote.tie_order), probabilities


def _sum_votes(g: Graph, trees: list[Tree], is_hard: bool, X: Matrix) -> str:
    k = len(trees[0].costs)
    if is_hard:
        outputs = [Outputs(np.ones((tree.node_count, 1)), tree.label[:, None]) for tree in trees]
        return sum_leaves(g, trees, outputs, k, X)
    if k != 2:
        outputs = [Outputs(tree.probabilities, np.arange(k)) for tree in trees]
        return sum_leaves(g, trees, outputs, k, X)
    outputs = [Outputs(tree.probabilities[:, 1:], 0) for tree in trees]
    second = sum_leaves(g, trees, outputs, 1, X)
    return g.Concat(g.Max(g.Sub(float(len(trees)), second), 0.0), second, axis=1)


def _predict_by_sum(g: Graph, trees: list[Tree], total: Sum, X: Matrix) -> tuple[str, str]:
    k, sums = len(total.intercepts), [g.constant(total.intercepts)]
    standard, others = _partition(trees, suits_operator)

    def add_by_class(g: Graph, answers: str) -> str:
        answers = g.Squeeze(answers, [2])
        scores = g.zeros(g.Concat(g.Shape(answers, end=1), [k], axis=0), np.float64)
        labels = g.Expand(total.labels[others].astype(np.int64), g.Shape(answers))
        return g.ScatterElements(scores, labels, answers, axis=1, reduction="add")

    if standard:
        outputs = [Outputs(total.values[i][:, None], total.labels[i]) for i in standard]
        sums.append(sum_leaves(g, [trees[i] for i in standard], outputs, k, X))
    if others:
        values = [total.values[i][:, None] for i in others]
        traversal = Traversal(g, [trees[i] for i in others], values, X.features)
        sums.append(traversal.run(g, X.name, add_by_class, k))
    probabilities = g.Softmax(reduce(g.Add, sums), axis=1)
    return _decide(g, probabilities, total.costs, total.tie_order), probabilities


def _partition(trees: Sequence[Tree], test: Callable[[Tree], bool]) -> tuple[list[int], list[int]]:
    """Return the positions of the trees that pass a test, and those of the rest."""
    passes = np.array([test(tree) for tree in trees])
    return np.flatnonzero(passes).tolist(), np.flatnonzero(~passes).tolist()


def _add_trees(g: Graph, answers: str) -> str:
    return g.ReduceSum(answers, [1], keepdims=0)


def _decide(g: Graph, scores: str, costs: np.ndarray, tie_order: np.ndarray) -> str:
    """Return what `Tree.decide` does for scores that have the classes on their last axis."""
    gains = g.Mul(scores, costs)
    standing, best = g.constant(0.0), g.constant(np.int64(tie_order[0]))
    for c in tie_order.tolist():
        gain = g.Gather(gains, c, axis=-1)
        overtakes = g.Greater(g.Sub(gain, standing), DECISION_MARGIN)
        standing, best = g.Where(overtakes, gain, standing), g.Where(overtakes, c, best)
    return best
