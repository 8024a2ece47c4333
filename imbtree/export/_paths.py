"""The paths through a tree as tables: every leaf's rule, and the rules that given rows meet."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from imbtree._data import Column, TableLike, read_targets
from imbtree.export._conditions import Condition
from imbtree.export._merging import merge_rules
from imbtree.export._regions import Regions
from imbtree.export._view import ClassNames, FeatureNames, TreeView
from imbtree.export._words import name_text, value_text
from imbtree.tree import Kind, Tree, tested_features

Rule = dict[int, Condition]  # by column, in the order of first test


def rules(
    model: BaseEstimator,
    X: TableLike | None = None,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    merge: bool = False,
    pos_label: Hashable = None,
    feature_names: FeatureNames = None,
    class_names: ClassNames = None,
) -> pd.DataFrame:
    """Return a table with a rule for each leaf, and how it did on the training rows or on others.

    Rules that predict the positive class come first, from the one that finds most of it.

    Parameters
    ----------
    model : estimator
        A fitted tree, or a pipeline or search that ends in one.
    X : array, sparse matrix or frame of shape (n_samples, n_features), optional
        Rows to score the rules on, in place of the training rows.
    y : array-like of shape (n_samples,), optional
        Their classes.
    sample_weight : array-like of shape (n_samples,), optional
        How many rows each of them counts as.
    merge : bool, default=False
        Merge the rules into the fewest that make the same decisions. Those of one class may
        overlap. In a large or tangled tree they are few, but need not be the fewest.
    pos_label : object, optional
        The positive class. By default the model's `pos_label_`.
    feature_names : sequence of str, optional
        Names to show in place of the training table's.
    class_names : sequence of str or mapping, optional
        Names to show for the classes, in the order of `classes_` or by class.

    Returns
    -------
    DataFrame
        `leaf` (as `apply` numbers it), `rule`, `prediction`, `coverage` (rows), `positives`,
        and for the positive class `precision`, `recall`, `lift` and `probability`.
        Merged rules have `leaves` for `leaf`, no `probability`, and figures only given `X` and `y`.

    See Also
    --------
    explain : The rules that given rows meet.

    Examples
    --------
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> export.rules(model)[["rule", "prediction", "recall"]]
               rule prediction  recall
    0  income <= 30        bad     1.0
    1   income > 30       good     0.0
    """
    view = TreeView(model, feature_names, class_names)
    tree, positive = view.tree, view.position(pos_label)
    if (X is None) != (y is None) or (X is None and sample_weight is not None):
        raise ValueError("To score the rules on rows, pass both X and y.")
    counts = np.column_stack([tree.n_node_samples, tree.counts[:, positive]])
    rows = None
    if X is not None:
        rows = _row_counts(view, positive, y, sample_weight)
        X = view.transform(X)
        shares = view.model.leaf_shares(X)
        if shares.shape[0] != len(rows):
            raise ValueError(f"X has {shares.shape[0]:,} rows, but y has {len(rows):,}.")

    table: dict[str, Any]
    if merge:
        regions = Regions(view)
        areas, labels, groups = map(list, zip(*merge_rules(regions), strict=True))
        table = {"leaves": groups, "rule": [_rule_text(view, regions.rule(x)) for x in areas]}
        table["prediction"] = view.labels[labels]
        trained = np.array([counts[list(leaves)].sum(axis=0) for leaves in groups])
        if rows is not None:
            met = np.array([is_in @ rows for is_in in regions.select(areas, X, len(rows))])
            table |= _figures(met, rows.sum(axis=0))
    else:
        paths = dict(_leaf_rules(view, np.ones(tree.node_count, bool)))
        leaves = list(paths)
        labels, trained = tree.label[leaves].tolist(), counts[leaves]
        table = {"leaf": leaves, "rule": [_rule_text(view, rule) for rule in paths.values()]}
        table["prediction"] = view.labels[labels]
        if rows is None:
            table |= _figures(trained, counts[0])
        else:
            table |= _figures((shares.T @ rows)[leaves], rows.sum(axis=0))
        table["probability"] = tree.probabilities[leaves, positive]
    order = np.lexsort((*-trained.T, np.not_equal(labels, positive)))
    return pd.DataFrame(table).iloc[order].reset_index(drop=True)


def _row_counts(view: TreeView, positive: int, y: Any, sample_weight: Any) -> np.ndarray:
    """Return what each row adds to a rule's coverage and to its positives."""
    targets, label = read_targets(y, sample_weight, "frequency"), view.classes[positive]
    found = targets.classes.tolist()
    if label not in found and (unknown := [x for x in found if x not in view.classes]):
        raise ValueError(f"y has {unknown[0]!r}, but the model's classes are {view.classes}.")
    is_positive = np.array([x == label for x in found])[targets.codes]
    counts, rows = np.zeros((targets.n_rows, 2)), targets.rows
    weights = np.ones(len(is_positive)) if targets.weights is None else targets.weights
    counts[slice(None) if rows is None else rows] = np.c_[weights, weights * is_positive]
    return counts


def _figures(counts: np.ndarray, totals: np.ndarray) -> dict[str, np.ndarray]:
    coverage, positives = counts.T
    with np.errstate(invalid="ignore"):  # a rule without rows has no precision
        precision = positives / coverage
        return {
            "coverage": coverage,
            "positives": positives,
            "precision": precision,
            "recall": positives / totals[1],
            "lift": precision / (totals[1] / totals[0]),
        }


def explain(
    model: BaseEstimator,
    X: TableLike,
    *,
    feature_names: FeatureNames = None,
    class_names: ClassNames = None,
) -> pd.DataFrame:
    """Return why each row gets its answer: a line for each leaf that it reaches, largest first.

    A row reaches one leaf, unless a missing value or an unseen level splits it among several.

    Parameters
    ----------
    model : estimator
        A fitted tree, or a pipeline or search that ends in one.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows, as `predict` takes them.
    feature_names : sequence of str, optional
        Names to show in place of the training table's.
    class_names : sequence of str or mapping, optional
        Names to show for the classes, in the order of `classes_` or by class.

    Returns
    -------
    DataFrame
        `row` (its position in `X`), `prediction` (of the whole row), `leaf`, `share` (of the row),
        `rule`, `facts` (the row's values that meet it), `missing` (the columns that it lacks),
        and the leaf's `coverage` and `p_<class>`. Over a row's lines, `share` x `p_<class>` sums
        to `predict_proba`.

    See Also
    --------
    shap_values : Each column's contribution, also for an ensemble.

    Examples
    --------
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> export.explain(model, X[:1])[["prediction", "rule", "facts"]]
      prediction          rule        facts
    0        bad  income <= 30  income = 20
    """
    view = TreeView(model, feature_names, class_names)
    predicted = np.searchsorted(view.model.classes_, model.predict(X))
    tree, X = view.tree, view.transform(X)
    reached = view.model.leaf_shares(X).tocoo()
    order = np.lexsort((-reached.data, reached.row))
    rows, leaves = reached.row[order], reached.col[order]
    merged = dict(_leaf_rules(view, _on_paths_to(tree, leaves)))
    texts = {leaf: _rule_text(view, rule) for leaf, rule in merged.items()}
    features = tested_features([tree])
    values = dict(zip(features, view.encode(X, features), strict=True))
    columns = {feature: view.column(feature) for feature in features}
    facts, missing = [], []
    for row, leaf in zip(rows, leaves, strict=True):
        met, unmet = [], []
        for feature, condition in merged[leaf].items():
            column, value = columns[feature], float(values[feature][row])
            is_whole = condition.holds(value, column)
            if is_whole:
                met.append(_fact(column, value))
            if math.isnan(value) or (not is_whole and value == len(column.levels)):
                unmet.append(name_text(column.name))
            elif not is_whole:
                unmet.append(f"{_fact(column, value)} (not listed at this test)")
        facts.append(", ".join(met))
        missing.append(", ".join(unmet))
    return pd.DataFrame(
        {
            "row": rows,
            "prediction": view.labels[predicted[rows]],
            "leaf": leaves,
            "share": reached.data[order],
            "rule": [texts[leaf] for leaf in leaves],
            "facts": facts,
            "missing": missing,
            "coverage": tree.n_node_samples[leaves],
        }
        | {f"p_{name}": tree.probabilities[leaves, c] for c, name in enumerate(view.class_names)}
    )


def _leaf_rules(view: TreeView, wanted: np.ndarray) -> Iterator[tuple[int, Rule]]:
    """Return the leaves that `wanted` nodes lead to, each with one condition per tested column."""
    tree = view.tree
    stack: list[tuple[int, Rule]] = [(0, {})]
    while stack:
        node, rule = stack.pop()
        if tree.kind[node] == Kind.LEAF:
            yield node, rule
        feature = int(tree.feature[node])
        for child in reversed(tree.children(node)):
            if wanted[child]:
                condition = view.condition(child)
                merged = rule[feature].merge(condition) if feature in rule else condition
                stack.append((child, rule | {feature: merged}))


def _on_paths_to(tree: Tree, leaves: np.ndarray) -> np.ndarray:
    on_path = np.zeros(tree.node_count, bool)
    for node in np.unique(leaves):
        while node >= 0 and not on_path[node]:
            on_path[node], node = True, tree.parent[node]
    return on_path


def _rule_text(view: TreeView, rule: Rule) -> str:
    texts = []
    for feature, condition in rule.items():
        text = condition.text(view.column(feature))
        texts.append(f"({text})" if condition.admits_gap and len(rule) > 1 else text)
    return " and ".join(texts) or "all rows"


def _fact(column: Column, value: float) -> str:
    name = name_text(column.name)
    if math.isnan(value):
        return f"{name} is missing"
    if column.kind != "nominal":
        return f"{name} = {value_text(value, column.kind)}"
    if value == len(column.levels):
        return f"{name} is another level"
    return f"{name} = {name_text(column.levels[int(value)])}"
