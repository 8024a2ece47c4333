"""How far each column moves a row's risk, on its way from the root of each tree to a leaf."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from imbtree import _tree
from imbtree.export._view import ForestView
from imbtree.tree import Kind, Tree, open_rows

MAX_DENSE_CELLS = 2**24  # nodes x columns; past it, a table of every node's credits is too large
LEAST_CREDIT = 1e-9  # less than this is rounding


class Steps:
    """The change in the mean answer that each branch brings, for all trees end to end.

    A node's mean is that of its leaves over the training rows. A test that divides a row as those
    rows divided therefore moves it by nothing.
    """

    def __init__(self, view: ForestView, positive: int) -> None:
        self.view, trees = view, view.trees
        self.starts = np.cumsum([0, *(tree.node_count for tree in trees)])
        sizes, depth = np.diff(self.starts), _joined(trees, "depth")
        self.parent = _joined(trees, "parent").clip(0) + self.starts[:-1].repeat(sizes)
        self.levels = np.split(depth.argsort(kind="stable"), np.bincount(depth).cumsum())[1:-1]
        self.is_leaf, cover = _joined(trees, "kind") == Kind.LEAF, _joined(trees, "cover")
        means = np.concatenate(leaf_answers(view, positive)) * self.is_leaf
        for nodes in reversed(self.levels):
            np.add.at(means, self.parent[nodes], means[nodes] * cover[nodes])
        if view.sum:
            labels = view.sum.labels
            scores = view.sum.intercepts + np.bincount(
                labels, means[self.starts[:-1]], len(view.classes)
            )
            means *= class_signs(scores, positive)[labels].repeat(sizes)
        self.change = means - means[self.parent]
        self.slot = np.searchsorted(view.features, _joined(trees, "feature")[self.parent])

    def totals(self, slots: np.ndarray) -> list[np.ndarray]:
        """Return for each tree what some tested columns have added on the way to each node."""
        totals = np.zeros((len(self.change), len(slots)))
        for nodes in self.levels:
            own = self.change[nodes, None] * (self.slot[nodes, None] == slots)
            totals[nodes] = totals[self.parent[nodes]] + own
        return np.split(totals, self.starts[1:-1])

    def credits(self, X: Any) -> np.ndarray:
        """Return what each tested column adds for each row."""
        view = self.view
        table = open_rows(X, view.model, np.isin(np.arange(view.schema.n_features), view.features))
        if 0 < len(self.change) * len(view.features) <= MAX_DENSE_CELLS:
            return _tree.average(self._forest, table, view.model.n_jobs)
        credits = np.zeros((table.n_rows, len(view.features)))
        for tree, totals in zip(view.trees, self._sparse_totals, strict=True):
            rows, leaves, shares = _tree.reach(tree.score_forest, table)
            reached = sparse.csr_array((shares, (rows, leaves)), (table.n_rows, tree.node_count))
            own = (reached @ totals).tocoo()
            credits[own.row, own.col] += own.data
        return credits

    @cached_property
    def _forest(self) -> Any:
        totals = self.totals(np.arange(len(self.view.features)))
        return _tree.compile_forest(self.view.trees, totals, self.view.schema.n_levels, True)

    @cached_property
    def _sparse_totals(self) -> list[Any]:
        leaves = nodes = np.flatnonzero(self.is_leaf)
        pairs = []
        while len(nodes):
            goes_on = self.parent[nodes] != nodes
            pairs.append((leaves := leaves[goes_on], nodes[goes_on]))
            nodes = self.parent[nodes[goes_on]]
        leaves, nodes = np.concatenate(pairs, axis=1)
        shape = len(self.change), len(self.view.features)
        totals = sparse.csr_array((self.change[nodes], (leaves, self.slot[nodes])), shape)
        return [totals[a:b] for a, b in zip(self.starts, self.starts[1:], strict=False)]


def leaf_answers(view: ForestView, label: int) -> list[np.ndarray]:
    """Return what each node adds to its class's score in a sum, or else to a class's vote."""
    if view.sum:
        return view.sum.values
    if view.vote and view.vote.is_hard:
        return [(tree.label == label) / len(view.trees) for tree in view.trees]
    return [tree.probabilities[:, label] / len(view.trees) for tree in view.trees]


def class_signs(scores: np.ndarray, positive: int) -> np.ndarray:
    """Return how each class's score moves the positive class's log-odds, near the given scores."""
    is_positive = np.arange(len(scores)) == positive
    if len(scores) == 1:
        return np.zeros(1)
    return is_positive - softmax(np.where(is_positive, -np.inf, scores))


def _joined(trees: list[Tree], name: str) -> np.ndarray:
    return np.concatenate([getattr(tree, name) for tree in trees])
