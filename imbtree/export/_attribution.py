"""SHAP values."""

import numpy as np
from sklearn.base import BaseEstimator

from imbtree._data import TableLike
from imbtree._tree import add_binary_shapley_values, add_shapley_values
from imbtree._utils.threads import count_threads
from imbtree.export._view import ForestView
from imbtree.tree import Sum, Tree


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
    features = view.features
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
    for label in np.unique(total.labels):
        own = (total.labels == label).nonzero()[0]
        trees, values = [view.trees[i] for i in own], [total.values[i][:, None] for i in own]
        base[label] += _add_values(view, trees, values, features, columns, parts[label][:, None])[0]
    if len(base) == 2:
        return parts - parts[::-1], base - base[::-1]
    return parts, base


def _attribute_mean(
    view: ForestView, features: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_classes = len(view.classes)
    # Probabilities sum to 1, so the last class follows from the others.
    parts = np.zeros((len(features), max(n_classes - 1, 1), columns.shape[1]))
    values = []
    for tree in view.trees:
        answers = tree.probabilities
        if view.vote and view.vote.is_hard:
            answers = (tree.label[:, None] == np.arange(n_classes)).astype(float)
        values.append(np.ascontiguousarray(answers[:, : parts.shape[1]]))
    base = _add_values(view, view.trees, values, features, columns, parts) / len(view.trees)
    parts /= len(view.trees)
    others, base = parts.transpose(1, 0, 2)[: n_classes - 1], base[: n_classes - 1]
    parts = np.concatenate([others, 0 - others.sum(axis=0, keepdims=True)])
    return parts, np.append(base, 1 - base.sum())


def _add_values(
    view: ForestView,
    trees: list[Tree],
    values: list[np.ndarray],
    features: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Add the trees' Shapley values to `out`, and return the sum of their bases."""
    rest = features, columns, out, count_threads(view.model.n_jobs)
    base, others = add_binary_shapley_values(trees, values, *rest)
    for i in others:
        add_shapley_values(trees[i], values[i], *rest)
        base += _leaf_covers(trees[i]) @ values[i]
    return base


def _leaf_covers(tree: Tree) -> np.ndarray:
    """Return the part of a row that ends in each node when every column is absent."""
    reach = tree.cover.tolist()
    for node, parent in enumerate(tree.parent[1:].tolist(), start=1):
        reach[node] *= reach[parent]
    return reach * (tree.n_children == 0)
