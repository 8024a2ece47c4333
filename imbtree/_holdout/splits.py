"""Training and held-out rows: from a `cv` parameter, from groups, or in time order."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imbtree._data import TableLike, Targets
from imbtree._holdout.folds import NO_FOLD, assign_folds, read_groups
from imbtree._holdout.strays import find_strays
from imbtree._utils import params

CV = params.integer(2) | params.Allowed(
    lambda value: not isinstance(value, str) and (hasattr(value, "split") or np.iterable(value)),
    "a splitter or a list of (train, test) rows",
)

Split = tuple[np.ndarray, np.ndarray]


def spare_strays(splits: list[Split], targets: Targets, groups: np.ndarray | None) -> list[Split]:
    """Move the rows of stray classes, with their groups, to the training side of every split."""
    is_spared = find_strays(targets)[targets.codes]
    if not is_spared.any():
        return splits
    if groups is not None:
        is_spared = np.isin(groups, groups[is_spared])
    spared = np.flatnonzero(is_spared)
    splits = [(np.union1d(train, spared), test[~is_spared[test]]) for train, test in splits]
    return [(train, test) for train, test in splits if len(test)]


def split_rows(
    cv: Any, X: TableLike, y: ArrayLike, groups: ArrayLike | None, targets: Targets, seed: int
) -> list[Split]:
    """Return each fold's training and held-out rows, counted among those of positive weight.

    Every class is in every training part, and no group is on both sides. A number as `cv` gives
    no folds unless two classes can be held out.
    """
    group_codes = read_groups(groups, targets)
    if isinstance(cv, params.INTEGERS):
        folds = assign_folds(targets.codes, int(cv), np.random.default_rng(seed), group_codes)
        splits = spare_strays(fold_splits(folds), targets, group_codes)
        return splits if _has_two_classes(splits, targets) else []

    from sklearn.model_selection import check_cv  # slow to import, and no prediction needs it

    position = np.full(targets.n_rows, -1)
    position[slice(None) if targets.rows is None else targets.rows] = range(len(targets.codes))
    splits = []
    for parts in check_cv(cv).split(X, y, *([] if groups is None else [groups])):
        train, test = (rows[rows >= 0] for rows in (position[part] for part in parts))
        if len(test):
            splits.append((train, test))
    splits = spare_strays(splits, targets, group_codes)
    # In time order, the first folds may end before the first row of a rare class.
    is_complete = [np.isin(range(len(targets.classes)), targets.codes[t]).all() for t, _ in splits]
    first = int(np.argmax(is_complete)) if splits else 0
    for k, (train, test) in enumerate(splits := splits[first:], first):
        if len(absent := np.delete(targets.classes, targets.codes[train])):
            raise ValueError(f"Fold {k} of cv has no training row of the class {absent.item(0)!r}.")
        if group_codes is not None and np.isin(group_codes[test], group_codes[train]).any():
            raise ValueError(
                f"Fold {k} of cv has rows of one group on both sides. Give a number of folds, or "
                "a splitter that heeds groups, such as StratifiedGroupKFold."
            )
    if not _has_two_classes(splits, targets):
        raise ValueError("cv must hold out rows of at least two classes.")
    return splits


def fold_splits(folds: np.ndarray) -> list[Split]:
    """Return a split for each fold that `assign_folds` gave a row."""
    used = np.unique(folds[folds != NO_FOLD])
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in used]


def time_splits(times: np.ndarray, n_folds: int, groups: np.ndarray | None = None) -> list[Split]:
    """Cut the rows into `n_folds` + 1 periods, and predict each from all those before it.

    Rows of one time share a period. A group that is held out is left out of that fold's training.
    """
    _, moments, sizes = np.unique(times, return_inverse=True, return_counts=True)
    periods = ((sizes.cumsum() - sizes / 2) * (n_folds + 1) / len(times)).astype(np.intp)[moments]
    splits = []
    for period in np.unique(periods)[1:]:
        is_train, test = periods < period, np.flatnonzero(periods == period)
        if groups is not None:
            is_train &= ~np.isin(groups, groups[test])
        splits.append((np.flatnonzero(is_train), test))
    return splits


def held_out_rows(splits: list[Split]) -> np.ndarray:
    """Return the held-out rows of all folds, in the order that their predictions are pooled."""
    return np.concatenate([test for _, test in splits])


def _has_two_classes(splits: list[Split], targets: Targets) -> bool:
    return bool(splits) and np.ptp(targets.codes[held_out_rows(splits)]) > 0
