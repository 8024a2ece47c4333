"""Gives each row its fold. It is quick enough to run inside any fit."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from imbtree._data import Factor, Targets, as_array, factorize, is_missing, read_series, take_rows

NO_FOLD = -1  # of a row that is never held out
LARGE_GROUPS = 4  # for each fold and class; these are placed one by one, and the rest in bulk


def read_groups(groups: ArrayLike | Factor | None, targets: Targets) -> np.ndarray | None:
    """Check the `groups` of a fit, and return a code for each row that `targets` keeps."""
    if groups is None:
        return None
    factor = _read_factor("groups", groups, targets, "Give such a row a group of its own.")
    n_rows = len(factor.codes)
    # Numbered as they first appear, so that the folds do not depend on the type of the column.
    first_row = np.full(len(factor.values), n_rows)
    np.minimum.at(first_row, factor.codes, np.arange(n_rows))
    first_row = first_row[factor.codes]
    return (first_row == np.arange(n_rows)).cumsum()[first_row] - 1


def read_times(times: ArrayLike | Factor | None, targets: Targets) -> np.ndarray | None:
    """Check some dates or numbers, and return the rank in time of each row that `targets` keeps."""
    if times is None:
        return None
    factor = _read_factor("times", times, targets, "Every row needs a time.")
    if factor.is_ordered:
        return factor.codes
    factor = factor.compact()
    moments = pd.Series(factor.values)
    if isinstance(factor.values[0], str):  # other spellings would sort out of order
        moments = pd.to_datetime(moments, format="ISO8601", utc=True, errors="coerce")
        if moments.isna().any():
            raise ValueError(
                f"times has the text {factor.values[moments.isna().argmax()]!r:.60}, but must "
                "hold numbers, dates, or text such as '2024-01-31'."
            )
    return pd.factorize(moments, sort=True)[0][factor.codes]


def _read_factor(name: str, values: Any, targets: Targets, remedy: str) -> Factor:
    if not isinstance(values, Factor):
        if np.shape(values) != (targets.n_rows,):
            shape = np.shape(values)
            raise ValueError(f"{name} has the shape {shape}, expected ({targets.n_rows},).")
        column = read_series(values, nominal=True)
        values = as_array(values) if column is None else column
    factor = factorize(take_rows(values, targets.rows))
    if factor.codes.min() < 0 or any(is_missing(factor.values[i]) for i in factor.present()):
        raise ValueError(f"{name} has a missing value. {remedy}")
    return factor


def rows_by_class(codes: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each class, ascending."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    return np.split(order.astype(np.int32), np.cumsum(np.bincount(codes))[:-1])


def assign_folds(
    codes: np.ndarray,
    n_folds: int,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
    least_rows: int = 2,
) -> np.ndarray:
    """Return the fold that holds out each row, with every class spread evenly over the folds.

    A row of `NO_FOLD` is always in training. Such are the rows of a class of fewer than
    `least_rows`, and as few others as will leave every class in every fold's training rows.
    `groups` are codes from `read_groups`. A group stays whole, so a fold may be left empty.
    """
    class_rows = rows_by_class(codes)
    if groups is not None:
        return _assign_groups(class_rows, n_folds, rng, groups, least_rows)[groups]
    folds = np.full(len(codes), NO_FOLD)
    if shuffled := [rng.permutation(rows) for rows in class_rows if len(rows) >= least_rows]:
        order = np.concatenate(shuffled)
        folds[order] = np.arange(len(order)) % n_folds
    return folds


def _assign_groups(
    class_rows: list[np.ndarray],
    n_folds: int,
    rng: np.random.Generator,
    groups: np.ndarray,
    least_rows: int,
) -> np.ndarray:
    """Return each group's fold. The rarest class places its groups first."""
    folds, is_placed = np.full(groups.max() + 1, NO_FOLD), np.zeros(groups.max() + 1, bool)
    n_placed = np.zeros(n_folds)
    for rows in sorted(filter(len, class_rows), key=len):
        own, sizes = np.unique(groups[rows], return_counts=True)
        if len(rows) >= least_rows:
            loads = np.bincount(folds[own] + 1, sizes, n_folds + 1)[1:]
            free = rng.permutation(np.flatnonzero(~is_placed[own]))
            free = free[np.argsort(-sizes[free], kind="stable")]
            # Of folds that have as much of this class, the one with the fewest groups is next.
            chosen = _level(loads + n_placed / len(folds), sizes[free])
            folds[own[free]] = chosen
            n_placed += np.bincount(chosen, minlength=n_folds)
            if np.ptp(folds[own]) == 0:
                folds[own[sizes.argmin()]] = NO_FOLD
        is_placed[own] = True
    return folds


def _level(loads: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return a fold for each of some descending sizes, so as to even out the folds' loads."""
    folds, n_large = np.empty(len(sizes), np.intp), LARGE_GROUPS * len(loads)
    for i, size in enumerate(sizes[:n_large].tolist()):
        folds[i] = loads.argmin()
        loads[folds[i]] += size
    if len(small := sizes[n_large:]):
        levels = (np.sort(loads).cumsum() + small.sum()) / np.arange(1, len(loads) + 1)
        room = np.maximum(levels.min() - loads, 0)
        # Interleaved, or one fold would get all the larger groups and another all the smallest.
        order = np.argsort(np.arange(len(small)) % len(loads), kind="stable")
        middles = small[order].cumsum() - small[order] / 2
        folds[n_large + order] = np.searchsorted(room.cumsum(), middles)
    return folds
