"""Prints a hash of the trees of many models, for `diff` to compare between builds and platforms.

The tables use only exact arithmetic, so that they are the same everywhere.
"""

import hashlib
from dataclasses import fields
from itertools import product

import numpy as np
import pandas as pd
from sklearn.base import clone

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from tests.paths import forced

MODELS = [
    C45Classifier(),
    C45Classifier(confidence=0.03, binary_splits=True),
    C45Classifier(pruning="reduced_error"),
    ImbTreeClassifier(),
    ImbTreeClassifier(objective="f2", confidence=0.4, balance=0.6),
    ImbTreeClassifier(objective="f1", criterion="gain_ratio", missing="fractional"),
    ImbTreeClassifier(splitter="random", pruning=None, random_state=0),
    ImbTreeClassifier(max_leaf_nodes=9, criterion="entropy"),
    FoldVotingClassifier(n_rounds=2, random_state=0),
]


def draw_table(n_classes, is_weighted):
    """Continuous, tied, 32-bit and nominal columns with gaps, and noisy classes of uneven size."""
    rng, n_rows = np.random.default_rng(n_classes), 2500
    a, b, c, d, noise = rng.random((5, n_rows))
    levels = rng.integers(12, size=n_rows)
    X = pd.DataFrame(
        {
            "a": a * 1e6,
            "b": np.floor(b * 40),
            "c": c.astype(np.float32),
            "d": np.floor(d * 900) / 1000,
            "level": pd.Categorical(levels),
        }
    )
    risk = a * b + c * d + levels % 3 / 8 + noise / 2
    y = np.searchsorted(np.sort(risk)[-200 * np.arange(n_classes - 1, 0, -1)], risk)
    weights = 0.1 + rng.random(n_rows) if is_weighted else None
    return X.mask(rng.random(X.shape) < [0, 0.1, 0.1, 0, 0.05]), y, weights


def fingerprint(model, X):
    """Hash every array of every tree, and a single tree's predictions."""
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    arrays = [getattr(tree, field.name) for tree in trees for field in fields(tree)]
    if hasattr(model, "tree_"):
        arrays += [model.predict_proba(X), model.predict(X)]
    # As text, since the bits of NaN and the width of an integer may differ.
    text = repr([array.tolist() for array in arrays])
    return sum(tree.node_count for tree in trees), hashlib.sha256(text.encode()).hexdigest()[:20]


if __name__ == "__main__":
    for n_classes, is_weighted in product([2, 5], [False, True]):
        X, y, weights = draw_table(n_classes, is_weighted)
        for (index, model), path in product(enumerate(MODELS), ["default", "sorted portably"]):
            with forced(path):
                fitted = clone(model).fit(X, y, weights)
                print(n_classes, is_weighted, index, path, *fingerprint(fitted, X))
