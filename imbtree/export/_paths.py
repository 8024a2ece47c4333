"""The paths through a tree as tables: every leaf's rule, and the rules that given rows meet."""

import math
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from imbtree._data import Column, TableLike
from imbtree.export._conditions import Condition
from imbtree.export._view import ClassNames, FeatureNames, TreeView
from imbtree.export._words import name_text, value_text
from imbtree.tree import Kind, Tree, tested_features

Rule = dict[int, Condition]  # by column, in the order of first test


def rules(
    model: BaseEstimator,
    *,
    pos_label: Hashable = None,
    feature_names: FeatureNames = None,
    class_names: ClassNames = None,
) -> pd.DataFrame:
    """Return a table with a rule for each leaf, and how it did on the training rows.

    Rules that predict the positive class come first, from the one that finds most of it.

    Parameters
    ----------
    model : estimator
        A fitted tree, or a pipeline or search that ends in one.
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
    0  income <= 35        bad     1.0
    1   income > 35       good     0.0
    """
    view = TreeView(model, feature_names, class_names)
    tree, positive = view.tree, view.position(pos_label)
    texts = {
        leaf: _rule_text(view, rule) for leaf, rule in _merge(view, np.ones(tree.node_count, bool))
    }
    leaves = np.array(list(texts))
    coverage, positives = tree.n_node_samples, tree.counts[:, positive]
    leaves = leaves[
        np.lexsort((-coverage[leaves], -positives[leaves], tree.label[leaves] != positive))
    ]
    with np.errstate(invalid="ignore"):  # an empty leaf has no precision
        precision, recall = positives / coverage, positives / positives[0]
    columns = {
        "prediction": view.labels[tree.label],
        "coverage": coverage,
        "positives": positives,
        "precision": precision,
        "recall": recall,
        "lift": precision / precision[0],
        "probability": tree.probabilities[:, positive],
    }
    return pd.DataFrame(
        {"leaf": leaves, "rule": [texts[leaf] for leaf in leaves]}
        | {name: values[leaves] for name, values in columns.items()}
    )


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
    0        bad  income <= 35  income = 20
    """
    view = TreeView(model, feature_names, class_names)
    tree, X = view.tree, view.transform(X)
    reached = view.model.leaf_shares(X).tocoo()
    order = np.lexsort((-reached.data, reached.row))
    rows, leaves = reached.row[order], reached.col[order]
    merged = dict(_merge(view, _on_paths_to(tree, leaves)))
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
    predicted = np.searchsorted(view.model.classes_, view.model.predict(X))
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


def _merge(view: TreeView, wanted: np.ndarray) -> Iterator[tuple[int, Rule]]:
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
