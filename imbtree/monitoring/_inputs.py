"""Drift in the rows that a model's rules cover, and in the gaps and levels of its columns."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from imbtree import _tree
from imbtree._data import TableLike, count_gaps, encode_columns
from imbtree.export import name_text, node_rules
from imbtree.monitoring._checks import Check
from imbtree.tree import Kind, Tree

MOST_RULES = 200  # of one tree
TOP_DEPTH = 2  # down to which a tree's tests are checked too, since its leaves may all be small
MOST_MEMBERS, MOST_COLUMNS = 200, 30  # of an ensemble, whose early tests are checked
THINNING = 4  # the rows that one stands for in a boosted tree's counts
FITTED_ROWS = 2  # by which a level or a leaf may overstate its training rows' share


class Inputs:
    """A table, encoded in the columns that a learner uses. `copies` are weights that count rows."""

    def __init__(
        self, learner: Any, features: np.ndarray, X: TableLike, copies: np.ndarray | None = None
    ) -> None:
        self.schema, self.copies = learner.schema_, copies
        needed = np.isin(np.arange(len(self.schema)), features)
        self.columns: Any = encode_columns(X, self.schema, needed, type(learner).__name__)
        self.table = _tree.open_table(self.columns, self.schema)
        if isinstance(self.columns, np.ndarray) and self.schema.types:  # as a few rows are encoded
            self.columns = list(self.columns.T)
        self.n_rows = self.table.n_rows if copies is None else copies.sum()
        self.gaps = count_gaps(self.columns, self.schema.n_levels, copies)

    def unlisted(self, j: int) -> float:
        """Return the share of the rows whose level in a nominal column the model does not know."""
        return float(np.average(self.columns[j] == self.schema.n_levels[j], weights=self.copies))

    def coverage(self, tree: Tree) -> np.ndarray:
        """Return the share of the rows that passes each node."""
        rows, leaves, parts = _tree.reach(tree.score_forest, self.table)
        parts = parts if self.copies is None else parts * self.copies[rows]
        sizes = np.bincount(leaves, parts, tree.node_count)
        for level in np.split(np.arange(len(sizes)), np.diff(tree.depth).nonzero()[0] + 1)[:0:-1]:
            np.add.at(sizes, tree.parent[level], sizes[level])
        return sizes / self.n_rows


def column_checks(features: np.ndarray, now: Inputs, before: Inputs | None) -> Iterator[Check]:
    """Compare the gaps and unknown levels of each column that has any, or had any."""
    schema, profile = now.schema, now.schema.profile
    for j in features.tolist():
        name, observed = name_text(schema[j].name), now.gaps.get(j, 0) / now.n_rows
        gaps = n_rows = math.nan
        if before:
            gaps, n_rows = before.gaps.get(j, 0) / before.n_rows, before.n_rows
        elif profile:
            gaps, n_rows = profile.gaps.get(j, 0), profile.n_rows
        if observed or gaps > 0:
            yield Check("gaps", f"{name} is missing", observed, gaps, n_rows)
        if schema.n_levels[j] > 0 and (observed := now.unlisted(j)):
            # A model's levels are those that its training rows happened to have, or to repeat.
            n_fitted = profile.n_rows if profile else now.n_rows
            bias = FITTED_ROWS * schema.n_levels[j] / n_fitted
            expected = 1 - schema.origin_of(j).listed_share  # at most
            if before:
                expected = before.unlisted(j)
            elif profile and j in profile.unlisted:
                expected, n_rows = profile.unlisted[j], profile.n_sampled
            n_rows = n_fitted if math.isnan(n_rows) else n_rows
            yield Check("levels", f"{name} is an unknown level", observed, expected, n_rows, bias)


def rule_checks(
    learner: Any, rates: np.ndarray | None, now: Inputs, before: Inputs | None
) -> Iterator[Check]:
    """Compare the coverage of a tree's rules, or of an ensemble's early test of each column.

    `rates` are the classes' shares in training, which a vote's members do not see.
    """
    trees, profile = learner.get_trees(), learner.schema_.profile
    is_single, is_vote = hasattr(learner, "tree_"), learner.get_vote() is not None
    for tree, nodes in [(trees[0], None)] if is_single else _even_tests(trees):
        observed, totals = now.coverage(tree), tree.counts[0]
        expected, n_rows = tree.n_node_samples / totals.sum(), totals.sum()
        if before:
            expected, n_rows = before.coverage(tree), before.n_rows
        elif (profile and profile.is_weighted) or (is_vote and rates is None):
            expected = np.full(tree.node_count, np.nan)
        elif is_vote:
            worths = rates / np.where(totals > 0, totals, np.inf)
            expected, n_rows = tree.counts @ worths, 1 / (rates @ worths)
        elif not is_single:
            n_rows /= THINNING

        n_fitted = totals.sum() if before else min(n_rows, totals.sum())
        if nodes is None:
            nodes = np.flatnonzero((tree.kind == Kind.LEAF) | (tree.depth <= TOP_DEPTH))[1:]
            sizes = np.fmax(observed, expected)[nodes]
            nodes = np.sort(nodes[np.argsort(-sizes, kind="stable")[:MOST_RULES]])
        for node, rule in zip(nodes, node_rules(learner, tree, nodes.tolist()), strict=True):
            bias = _level_bias(tree, node) / n_fitted
            yield Check("rule", rule, observed[node], expected[node], n_rows, bias)


def _even_tests(trees: list[Tree]) -> list[tuple[Tree, Any]]:
    """Return for each column the branches of the early test that parts the most rows evenly."""
    found = []
    for tree in trees[:MOST_MEMBERS]:
        sizes = tree.n_node_samples
        for node in np.flatnonzero((tree.kind != Kind.LEAF) & (tree.depth <= TOP_DEPTH)).tolist():
            branches = np.array(tree.children(node))
            lesser = (sizes[node] - sizes[branches].max()) / sizes[0]
            found.append((lesser, int(tree.feature[node]), tree, branches[:2]))
    best: dict[int, tuple[Tree, Any]] = {}
    for _, feature, tree, branches in sorted(found, key=lambda test: -test[0]):
        best.setdefault(feature, (tree, branches))
    return list(best.values())[:MOST_COLUMNS]


def _level_bias(tree: Tree, node: int) -> float:
    """Return the rows that may go another way when new, for the levels listed above a node."""
    n_listed = 0
    while node:
        node = tree.parent[node]
        n_listed += tree.n_listed[node]
    return FITTED_ROWS * float(n_listed)
