"""SHAP values."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from imbtree._data import TableLike
from imbtree._tree import add_shapley_values
from imbtree._utils.threads import count_threads
from imbtree.export._view import ForestView
from imbtree.tree import Kind, Sum, Tree, tested_features


def shap_values(model: BaseEstimator, X: TableLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the exact Shapley value of each column for each row and class.

    Where a column is absent from a coalition, a row divides as the training rows did, which is how
    C4.5 treats a missing value. So the base is the mean answer to the training rows, and a missing
    value gets 0 from a test that divides it so. A gap that picks a branch gets its credit.

    Parameters
    ----------
    model : estimator
        A fitted tree, `FoldVotingClassifier` or `FoldBoostingClassifier`, or a pipeline or search
        that ends in one. Its `n_jobs` sets the threads.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows, as `predict` takes them.

    Returns
    -------
    values : ndarray of shape (n_samples, n_features, n_classes)
        The features are the columns that the model itself gets, in the order of its training table.
    base : ndarray of shape (n_classes,)
        For a tree, `base + values.sum(axis=1)` is `predict_proba(X)`. For a vote it is
        `vote(X)`, the members' mean before the correction to the base rate. Under hard voting a row
        that a missing value splits counts as a part of a vote in each of its leaves. For a booster
        with two classes it is each class's log-odds, log(p / (1 - p)). With more classes it is
        scores whose softmax is `predict_proba(X)`.

    See Also
    --------
    explain : The rule that a row meets.
    plot_effects : Draws the values against the columns.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> values, base = export.shap_values(model, X[:1])
    >>> values.shape
    (1, 1, 2)
    >>> np.allclose(base + values.sum(axis=1), model.predict_proba(X[:1]))
    True
    """
    view = ForestView(model)
    features = tested_features(view.trees)
    columns = view.encode(view.transform(X), features)
    parts, base = attribute(view, features, columns)
    values = np.zeros((columns.shape[1], view.schema.n_features, len(base)))
    values[:, features] = parts.transpose(2, 1, 0)
    return values, base


def attribute(
    view: ForestView, features: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of the tested columns as classes x columns x rows, and the base."""
    if view.sum:
        return _attribute_sum(view, view.sum, features, columns)
    return _attribute_mean(view, features, columns)


def _attribute_sum(
    view: ForestView, total: Sum, features: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    parts, base = np.zeros((len(view.classes), *columns.shape)), total.intercepts.copy()
    n_threads = count_threads(view.model.n_jobs)
    # The column that picks among the trees is always missing, so it gets no credit.
    features = np.append(features, view.schema.n_features)
    columns = np.vstack([columns, np.full(columns.shape[1], np.nan)])
    for label in np.unique(total.labels):
        own = (total.labels == label).nonzero()[0]
        tree, values = _under_one_root([view.trees[i] for i in own], [total.values[i] for i in own])
        out = np.zeros((len(features), 1, columns.shape[1]))
        add_shapley_values(tree, values[:, None], features, columns, out, n_threads)
        parts[label] = out[:-1, 0]
        base[label] += _leaf_covers(tree) @ values
    if len(base) == 2:
        return parts - parts[::-1], base - base[::-1]
    return parts, base


def _under_one_root(trees: list[Tree], values: list[np.ndarray]) -> tuple[Tree, np.ndarray]:
    """Return one tree that answers as the sum does, since a call for each of thousands is slow.

    Its root tests an extra column, whose gaps it shares equally among the trees.
    """
    if (n := len(trees)) == 1:
        return trees[0], values[0]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    order = joined("depth").argsort(kind="stable")
    root: dict[str, Any] = {"kind": Kind.MULTIWAY, "feature": trees[0].n_features}
    root |= {"n_children": n, "n_listed": 0, "threshold": 0, "cutoff": 0, "impurity": 0}
    root |= {"share": 1, "unlisted_share": 1}
    nodes = {name: np.insert(joined(name)[order], 0, entry) for name, entry in root.items()}
    nodes["share"][1 : n + 1] = nodes["unlisted_share"][1 : n + 1] = 1 / n
    by_node = order.argsort().repeat(joined("n_listed")).argsort(kind="stable")
    nodes |= {name: joined(name)[by_node] for name in ("listed_levels", "listed_branches")}
    firsts = 1 + nodes["n_children"].cumsum() - nodes["n_children"]
    nodes["first_child"] = np.where(nodes["n_children"], firsts, -1).astype(np.int32)
    # Each tree weighs 1, so that an absent column divides a row at the root as a gap does.
    sizes = [tree.n_node_samples / (tree.n_node_samples[0] or 1) for tree in trees]
    weights = np.append(n, np.concatenate(sizes)[order])
    nodes |= dict.fromkeys(["counts", "scores", "probabilities"], weights[:, None] * [0.5, 0.5])
    n_levels = np.insert(trees[0].n_levels, trees[0].n_features, n)
    tree = replace(trees[0], **nodes, weighted_n_node_samples=weights, n_levels=n_levels)
    return tree, np.append(0, n * np.concatenate(values)[order])


def _attribute_mean(
    view: ForestView, features: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_classes = len(view.classes)
    # Probabilities sum to 1, so the last class follows from the others.
    parts = np.zeros((len(features), max(n_classes - 1, 1), columns.shape[1]))
    n_threads = count_threads(view.model.n_jobs)
    base = np.zeros(n_classes)
    for tree in view.trees:
        answers = tree.probabilities
        if view.vote and view.vote.is_hard:
            answers = (tree.label[:, None] == np.arange(n_classes)).astype(float)
        explained = np.ascontiguousarray(answers[:, : parts.shape[1]])
        add_shapley_values(tree, explained, features, columns, parts, n_threads)
        base += _leaf_covers(tree) @ answers
    parts /= len(view.trees)
    others = parts.transpose(1, 0, 2)[: n_classes - 1]
    return np.concatenate([others, 0 - others.sum(axis=0, keepdims=True)]), base / len(view.trees)


def _leaf_covers(tree: Tree) -> np.ndarray:
    """Return the part of a row that ends in each node when every column is absent."""
    reach = tree.cover.tolist()
    for node, parent in enumerate(tree.parent[1:].tolist(), start=1):
        reach[node] *= reach[parent]
    return reach * (tree.n_children == 0)
