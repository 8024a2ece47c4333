"""One tree as an SQL expression of the columns x0, x1 and so on.

A binary tree that sends each row to one leaf is a CASE of CASEs. In any other, a node's value is
the sum over its branches of

    CASE WHEN the row takes another branch THEN 0 ELSE the branch's value END
    * CASE WHEN the row follows every branch THEN the branch's share ELSE 1 END

Each subtree is written once, and is computed only for the rows that enter it. Engines limit
nesting, so in a deep tree one term spans several tests.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from imbtree._data import Column
from imbtree.export._dialects import Dialect
from imbtree.export._query import chain, check_size
from imbtree.export._view import splits_rows
from imbtree.tree import Kind, Tree

MAX_TREE_TESTS = 50_000  # DuckDB's time to prepare one expression grows faster than its size
# SQLite before 3.46 parses with a stack of 100 symbols.
_MAX_NESTED_SUMS, _MAX_NESTED_CASES = 6, 10


class TreeWriter:
    """Writes the mean of a value over the leaves that a row reaches.

    `is_large` says that the query has thousands of thresholds.
    """

    def __init__(
        self, tree: Tree, engine: Dialect, column: Callable[[int], Column], is_large: bool
    ) -> None:
        self.tree, self.engine, self.column, self.is_large = tree, engine, column, is_large
        self.tests = np.flatnonzero(tree.kind != Kind.LEAF)[::-1].tolist()  # children first
        self.features = set(tree.feature[self.tests].tolist())
        self._first, self._parent = tree.first_child.tolist(), tree.parent.tolist()
        self._nesting, self._entries = [0] * tree.node_count, dict[int, str]()
        self.is_nested = tree.n_children.max() <= 2 and not splits_rows(tree)
        for node in self.tests if self.is_nested else ():
            low, high = sorted(self._nesting[self._first[node] : self._first[node] + 2])
            self._nesting[node] = max(low + 1, high)
        self.is_nested &= self._nesting[0] <= _MAX_NESTED_CASES
        self._span = max(1, -(-tree.max_depth // _MAX_NESTED_SUMS))
        self._ends = np.flatnonzero((tree.kind == Kind.LEAF) | (tree.depth % self._span == 0))[1:]
        in_terms = int(((tree.depth[self._ends] - 1) % self._span + 1).sum())
        self.n_tests = len(self.tests) if self.is_nested else in_terms
        check_size("tests for one tree", self.n_tests, MAX_TREE_TESTS, "Fit a smaller tree")

    def write(self, values: np.ndarray, feature: int | None = None) -> tuple[str, int]:
        """Return the expression and its number of tests.

        Given a `feature`, the values change from a node to its child only at a test of that column.
        """
        if not self.is_nested:
            return self._sum(values)
        return self._cases(values, self.tests if feature is None else self._tests_above(feature))

    def _tests_above(self, feature: int) -> list[int]:
        found: set[int] = set()
        for node in np.flatnonzero(self.tree.feature == feature).tolist():
            while node >= 0 and node not in found:
                found.add(node)
                node = self._parent[node]
        return sorted(found, reverse=True)

    def _cases(self, values: np.ndarray, tests: list[int]) -> tuple[str, int]:
        """The more deeply nested branch of a test goes on in the same CASE, as its ELSE."""
        written: dict[int, list[str]] = {}  # the ELSE, and then the WHENs from last to first

        def take(node: int) -> list[str]:
            return written.pop(node, None) or [self.engine.double(float(values[node]))]

        def close(parts: list[str]) -> str:
            return f"CASE {' '.join(parts[:0:-1])} ELSE {parts[0]} END" if parts[1:] else parts[0]

        n_tests = 0
        for node in tests:
            inner, outer = self._first[node], self._first[node] + 1
            if self._nesting[inner] > self._nesting[outer]:
                inner, outer = outer, inner
            value, parts = close(take(inner)), take(outer)
            if parts != [value]:
                if inner not in self._entries:
                    self._entries[inner] = self._tests(outer)[0]
                parts.append(f"WHEN {self._entries[inner]} THEN {value}")
                n_tests += 1
            written[node] = parts
        return close(take(0)), n_tests

    @cached_property
    def _terms(self) -> list[tuple[int, int, str, str, int]]:
        """The tests that lead from each nested sum to its terms."""
        tests = [("", ""), *map(self._tests, range(1, self.tree.node_count))]
        depth, terms = self.tree.depth.tolist(), []
        for node in self._ends[::-1].tolist():
            top, path = self._parent[node], [tests[node]]
            while depth[top] % self._span:
                path.append(tests[top])
                top = self._parent[top]
            elsewhere, factors = zip(*reversed(path), strict=True)
            product = chain([factor for factor in factors if factor], " * ")
            terms.append((node, top, chain(elsewhere, " OR "), product, len(path)))
        return terms

    def _sum(self, values: np.ndarray) -> tuple[str, int]:
        tree, n_tests = self.tree, 0
        below: dict[Any, list[str]] = defaultdict(list)
        for node, top, elsewhere, factors, length in self._terms:  # children before their parents
            margin = "\n    " + "  " * (tree.depth[top] // self._span)
            if tree.kind[node] == Kind.LEAF and values[node]:
                value = self.engine.double(float(values[node]))
            elif node in below:
                value = chain(below.pop(node)[::-1], " +")
            else:
                continue
            term = f"{margin}CASE WHEN {elsewhere} THEN 0 ELSE {value} END"
            below[top].append(f"{term} * {factors}" if factors else term)
            n_tests += length
        root = self.engine.double(0.0 if self.tests else float(values[0]))
        return chain(below[0][::-1], " +").lstrip() or root, n_tests

    def _tests(self, node: int) -> tuple[str, str]:
        """Return the test that a row takes another branch, and any factor if it does not."""
        tree, parent = self.tree, self.tree.parent[node]
        name, is_first = f"x{tree.feature[parent]}", node == tree.first_child[parent]
        if tree.kind[parent] == Kind.MISSING:
            return f"{name} IS {'NULL' if is_first else 'NOT NULL'}", ""
        shares = {f"{name} IS NULL": float(tree.share[node])}
        if tree.kind[parent] == Kind.THRESHOLD:
            bound = self.engine.bound(float(tree.cutoff[parent]), self.column(tree.feature[parent]))
            bound = self.engine.unpooled(bound, name) if self.is_large else bound
            elsewhere = f"{name} {'>' if is_first else '<='} {bound}"
        else:
            elsewhere, unlisted = self._level_tests(name, node)
            shares[unlisted] = float(tree.unlisted_share[node])
        if tree.share[node] == 0:
            elsewhere += f" OR {name} IS NULL"
        if all(share in (0, 1) for share in shares.values()):
            return elsewhere, ""
        cases = (f"WHEN {test} THEN {self.engine.double(share)}" for test, share in shares.items())
        return elsewhere, f"CASE {' '.join(cases)} ELSE 1 END"

    def _level_tests(self, name: str, node: int) -> tuple[str, str]:
        """Return the test that a level takes another branch, and then that it is unlisted.

        The levels of a branch that also gets all unlisted ones have no codes in the query.
        """
        tree, parent = self.tree, self.tree.parent[node]
        branch, takes_unlisted = node - tree.first_child[parent], tree.unlisted_share[node] > 0
        if tree.kind[parent] == Kind.SUBSET:
            listed = tree.branch_levels(parent)
            unlisted = f"({self.engine.among(name, listed[branch].tolist())}) IS NOT TRUE"
            if takes_unlisted:
                return self.engine.among(name, listed[1 - branch].tolist()), unlisted
            return f"{name} IS NOT NULL AND {unlisted}", unlisted
        is_equals, unlisted = tree.kind[parent] == Kind.EQUALS, f"{name} < 0"
        code = int(tree.threshold[parent]) if is_equals else branch
        elsewhere = f"{name} {'=' if is_equals and branch else '<>'} {code}"
        return elsewhere + (f" AND {name} >= 0" if takes_unlisted else f" OR {unlisted}"), unlisted
