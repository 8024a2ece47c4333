"""A tree as one SQL query.

A node's value is the sum over its branches of

    CASE WHEN the row takes another branch THEN 0 ELSE the branch's value END
    * CASE WHEN the row follows every branch THEN the branch's share ELSE 1 END

Each subtree is written once, and is computed only for the rows that enter it. Engines limit
nesting, so in a deep tree one term spans several tests.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from imbtree.export._dialects import DIALECTS, Dialect
from imbtree.export._levels import Lookup, is_float32
from imbtree.export._view import DECISION_MARGIN, FeatureNames, TreeView
from imbtree.tree import Kind, needed_codes, tested_features

MAX_TESTS = 50_000  # the time to prepare a query grows with their square in DuckDB and SQLite
MAX_COLUMNS = 1600  # PostgreSQL allows 1,664 in a SELECT, and SQLite 2,000
MAX_CLASSES = 100  # each adds a subquery, and engines limit how deep those go
_MAX_NESTING = 6  # SQLite before 3.46 parses with a stack of 100 symbols
_MAX_CHAIN = 32  # a + b + c is nested too, and SQLite and DuckDB stop at a depth of 1,000


def to_sql(
    model: BaseEstimator,
    table: str | Sequence[str] = "data",
    dialect: str = "sqlite",
    *,
    keep: str | Sequence[str] = (),
    feature_names: FeatureNames = None,
) -> str:
    """Return a query that selects `prediction` and each `p_<class>` for every row of a table.

    They equal `predict` and `predict_proba`, also for NULL, NaN and unseen levels.

    Parameters
    ----------
    model : estimator
        A fitted tree, or a search or a pipeline without transformers that ends in one.
    table : str or sequence of str, default="data"
        The name of a table or view, or its parts, such as `("sales", "loans")`.
    dialect : {"sqlite", "duckdb", "postgresql"}, default="sqlite"
        The engine.
    keep : str or sequence of str, optional
        Columns to select too, such as a key. SQL does not promise the order of rows.
    feature_names : sequence of str, optional
        The table's column names, if they are not those of the training table.

    Returns
    -------
    str
        The query.

    See Also
    --------
    to_onnx : An export that also takes the ensemble.

    Examples
    --------
    >>> import sqlite3
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> database = sqlite3.connect(":memory:")
    >>> _ = X[:1].to_sql("loans", database)
    >>> pd.read_sql(export.to_sql(model, "loans"), database)["prediction"].tolist()
    ['bad']
    >>> database.close()
    """
    view = TreeView(model, feature_names)
    view.refuse_transformers("SQL", "Fit the tree on the table's own columns.")
    if (engine := DIALECTS.get(str(dialect).lower())) is None:
        raise ValueError(f"dialect must be 'sqlite', 'duckdb' or 'postgresql', got {dialect!r}.")
    tree, kept = view.tree, [engine.identifier(name) for name in _listed(keep)]
    keys = [f"k{i}" for i in range(len(kept))]
    # The qualifier makes SQLite refuse a column that is not there, and not take it for a string.
    inputs = [f"t.{name} AS {key}" for name, key in zip(kept, keys, strict=True)]
    needed = needed_codes([tree])
    inputs += [f"{_read(view, engine, j, needed[j])} AS x{j}" for j in tested_features([tree])]

    tables = {"p": tree.probabilities}
    if not np.array_equal(tree.scores, tree.probabilities):
        tables["s"] = tree.scores
    _check_size(view, len(tables), len(inputs))
    sums, remainders = _sums(_Terms(view, engine), tables, largest=int(tree.counts[0].argmax()))
    standings, prediction = _decision(view, engine, score=list(tables)[-1])
    outputs = [f"{key} AS {name}" for name, key in zip(kept, keys, strict=True)]
    outputs.append(f"{prediction} AS prediction")
    outputs += [f"p{c} AS {engine.identifier(f'p_{y}')}" for c, y in enumerate(view.class_names)]
    source = ".".join(map(engine.identifier, _listed(table) or [""]))
    stages = [inputs or ["1"], keys + sums or ["1"], ["*", *remainders], *standings]
    return _query(engine, f"{source} AS t", stages, outputs)


def _read(view: TreeView, engine: Dialect, feature: int, needed: set[int]) -> str:
    """Read a column as a number, or as a needed level's code or else -1. NULL is missing."""
    tree, column = view.tree, view.column(feature)
    source = f"t.{engine.identifier(column.name)}"
    if column.kind == "nominal":
        return engine.code(source, column, Lookup(view.schema, feature, needed))
    if column.kind != "numeric":
        return engine.time(source, column.kind, column)
    # Such thresholds come of float32 values that were widened, not printed and read back.
    if all(map(is_float32, tree.threshold[tree.feature == feature].tolist())):
        return engine.widened_number(source)
    return engine.printed_number(source)


class _Terms:
    """The tests that lead from each nested sum to its terms."""

    def __init__(self, view: TreeView, engine: Dialect) -> None:
        self.view, self.engine, tree = view, engine, view.tree
        span = _span(tree.max_depth)
        tests = [("", ""), *map(self._tests, range(1, tree.node_count))]
        parent, depth = tree.parent.tolist(), tree.depth.tolist()
        self.terms = []
        for node in np.flatnonzero((tree.kind == Kind.LEAF) | (tree.depth % span == 0))[::-1]:
            path: list[tuple[str, str]] = []
            top = int(node)
            while top and (not path or depth[top] % span):
                path.append(tests[top])
                top = parent[top]
            if path:
                elsewhere, factors = zip(*reversed(path), strict=True)
                product = _chain([factor for factor in factors if factor], " * ")
                self.terms.append((node, top, _chain(elsewhere, " OR "), product))

    def total(self, values: np.ndarray) -> str:
        """Return the expression that averages `values` over the leaves that a row reaches."""
        tree = self.view.tree
        below: dict[Any, list[str]] = defaultdict(list)
        for node, top, elsewhere, factors in self.terms:  # children before their parents
            margin = "\n    " + "  " * (tree.depth[top] // _span(tree.max_depth))
            if tree.kind[node] == Kind.LEAF and values[node]:
                value = self.engine.double(float(values[node]))
            elif node in below:
                value = _chain(below.pop(node)[::-1], " +")
            else:
                continue
            term = f"{margin}CASE WHEN {elsewhere} THEN 0 ELSE {value} END"
            below[top].append(f"{term} * {factors}" if factors else term)
        return _chain(below[0][::-1], " +").lstrip() or self.engine.double(float(values[0]))

    def _tests(self, node: int) -> tuple[str, str]:
        """Return the test that a row takes another branch, and any factor if it does not."""
        tree, parent = self.view.tree, self.view.tree.parent[node]
        name, is_first = f"x{tree.feature[parent]}", node == tree.first_child[parent]
        if tree.kind[parent] == Kind.MISSING:
            return f"{name} IS {'NULL' if is_first else 'NOT NULL'}", ""
        shares = {f"{name} IS NULL": float(tree.share[node])}
        if tree.kind[parent] == Kind.THRESHOLD:
            bound = self.engine.bound(float(tree.cutoff[parent]), self.view.tested(parent))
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
        tree, parent = self.view.tree, self.view.tree.parent[node]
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


def _sums(
    terms: _Terms, tables: dict[str, np.ndarray], largest: int
) -> tuple[list[str], list[str]]:
    """Return a column for each class but the largest, and what they leave for that one."""
    sums, remainders = [], []
    for letter, table in tables.items():
        others = {f"{letter}{c}": values for c, values in enumerate(table.T) if c != largest}
        sums += [f"{terms.total(values)} AS {name}" for name, values in others.items()]
        # ABS, since rounding could leave a trace below 0.
        remainders.append(f"ABS({' - '.join(['1', *others])}) AS {letter}{largest}")
    return sums, remainders


def _span(depth: int) -> int:
    """Return how many tests one term must span to keep within the nesting."""
    return max(1, -(-depth // _MAX_NESTING))


def _check_size(view: TreeView, n_tables: int, n_inputs: int) -> None:
    tree, span = view.tree, _span(view.tree.max_depth)
    depths = tree.depth[(tree.kind == Kind.LEAF) | (tree.depth % span == 0)]
    n_tests = n_tables * (len(view.classes) - 1) * int(((depths - 1) % span + 1).sum())
    for what, amount, limit in [
        ("classes", len(view.classes), MAX_CLASSES),
        ("columns", n_inputs + 3 * len(view.classes), MAX_COLUMNS),
        ("tests", n_tests, MAX_TESTS),
    ]:
        if amount > limit:
            raise ValueError(
                f"This tree is too large for SQL: its query needs {amount:,} {what}, and engines "
                f"fail or stall above {limit:,}. Fit a smaller tree, or use to_onnx."
            )


def _decision(view: TreeView, engine: Dialect, score: str) -> tuple[list[list[str]], str]:
    """Return the subqueries that track the best cost x score so far, and the winning class."""
    tree, margin = view.tree, engine.double(DECISION_MARGIN)
    standing, standings, wins = "0", [], []
    for c in tree.tie_order:
        gain = f"{engine.double(float(tree.costs[c]))} * {score}{c}"
        overtakes = f"WHEN {gain} - {standing} > {margin} THEN"
        standings.append(["*", f"CASE {overtakes} {gain} ELSE {standing} END AS best{c}"])
        wins.append(f"{overtakes} {_label(view, engine, c)}")
        standing = f"best{c}"
    first = _label(view, engine, tree.tie_order[0])
    cases = " ".join(reversed(wins[1:]))
    return standings[:-1], f"CASE {cases} ELSE {first} END" if cases else first


def _label(view: TreeView, engine: Dialect, c: int) -> str:
    label = view.classes[c]
    return engine.literal(label if isinstance(label, int | float) else str(label))


def _query(engine: Dialect, source: str, stages: list[list[str]], outputs: list[str]) -> str:
    """Chain subqueries, each of which selects a stage's columns from the one before."""
    subqueries = []
    for i, stage in enumerate(stages, start=1):
        columns = ",\n    ".join(stage)
        subqueries.append(
            f"imbtree_{i} AS (\n  SELECT\n    {columns}\n  FROM {source} {engine.fence}\n)"
        )
        source = f"imbtree_{i}"
    columns = ",\n  ".join(outputs)
    return f"WITH {', '.join(subqueries)}\nSELECT\n  {columns}\nFROM {source}\n"


def _chain(parts: Sequence[str], operator: str) -> str:
    """Join parts with an operator, in brackets of brackets if there are many."""
    while len(parts) > _MAX_CHAIN:
        starts = range(0, len(parts), _MAX_CHAIN)
        parts = [f"({operator.join(parts[start : start + _MAX_CHAIN])})" for start in starts]
    return operator.join(parts)


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
