"""The folds on which the selector, the per-class classifier and the tuner hold rows out."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from imbtree import _params as params
from imbtree._input.targets import Targets
from imbtree._voting.folds import group_rows

CV = params.integer(2) | params.Allowed(
    lambda value: not isinstance(value, str) and (hasattr(value, "split") or np.iterable(value)),
    "a splitter or a list of (train, test) rows",
)

Split = tuple[np.ndarray, np.ndarray]


def split_rows(cv: Any, X: Any, y: Any, targets: Targets, seed: int) -> list[Split]:
    """Return each fold's training and held-out rows, counted among those of positive weight.

    Every class is in every training part. There are no folds unless two classes can be held out.
    """
    if not isinstance(cv, params.INTEGERS):
        return _given_splits(cv, X, y, targets)
    # StratifiedKFold refuses classes smaller than the number of folds.
    rng = np.random.default_rng(seed)
    dealt = [rng.permutation(rows) for rows in group_rows(targets.codes) if len(rows) > 1]
    if len(dealt) < 2:
        return []
    order, fold_of = np.concatenate(dealt), np.full(len(targets.codes), -1)
    fold_of[order] = np.arange(len(order)) % cv
    folds = range(fold_of.max() + 1)
    return [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in folds]


def held_out_rows(splits: list[Split]) -> np.ndarray:
    """Return the held-out rows of all folds, in the order that their predictions are pooled."""
    return np.concatenate([test for _, test in splits])


def _given_splits(cv: Any, X: Any, y: Any, targets: Targets) -> list[Split]:
    position = np.full(targets.n_rows, -1)
    position[slice(None) if targets.rows is None else targets.rows] = range(len(targets.codes))
    splits = []
    for k, parts in enumerate(check_cv(cv).split(X, y)):
        train, test = (rows[rows >= 0] for rows in (position[part] for part in parts))
        if len(absent := np.delete(targets.classes, targets.codes[train])):
            raise ValueError(f"Fold {k} of cv has no training row of the class {absent.item(0)!r}.")
        if len(test):
            splits.append((train, test))
    if not splits or np.ptp(targets.codes[held_out_rows(splits)]) == 0:
        raise ValueError("cv must hold out rows of at least two classes.")
    return splits
