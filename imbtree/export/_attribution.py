"""SHAP values."""

import numpy as np
from sklearn.base import BaseEstimator

from imbtree._data import TableLike
from imbtree._tree import add_shapley_values
from imbtree._utils.threads import count_threads
from imbtree.export._view import ForestView
from imbtree.tree import Tree, tested_features


def shap_values(model: BaseEstimator, X: TableLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the exact Shapley value of each column for each row and class.

    Where a column is absent from a coalition, a row divides as the training rows did, which is how
    C4.5 treats a missing value. So the base is the mean answer to the training rows, and a missing
    value gets 0 from a test that divides it so. A gap that picks a branch gets its credit.

    Parameters
    ----------
    model : estimator
        A fitted tree or `FoldVotingClassifier`, or a pipeline or search that ends in one. Its
        `n_jobs` sets the threads.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows, as `predict` takes them.

    Returns
    -------
    values : ndarray of shape (n_samples, n_features, n_classes)
        The features are the columns that the model itself gets, in the order of its training table.
    base : ndarray of shape (n_classes,)
        For a tree, `base + values.sum(axis=1)` is `predict_proba(X)`. For the ensemble it is
        `vote(X)`, the members' mean before the correction to the base rate. Under hard voting a row
        that a missing value splits counts as a part of a vote in each of its leaves.

    See Also
    --------
    explain : The rule that a row meets.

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
    features, n_classes = tested_features(view.trees), len(view.classes)
    columns = view.encode(view.transform(X), features)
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
    values = np.zeros((columns.shape[1], view.schema.n_features, n_classes))
    values[:, features, :-1] = parts[:, : n_classes - 1].transpose(2, 0, 1)
    values[:, :, -1] -= values[:, :, :-1].sum(axis=2)
    return values, base / len(view.trees)


def _leaf_covers(tree: Tree) -> np.ndarray:
    """Return the part of a row that ends in each node when every column is absent."""
    reach = tree.cover.tolist()
    for node, parent in enumerate(tree.parent[1:].tolist(), start=1):
        reach[node] *= reach[parent]
    return reach * (tree.n_children == 0)
