"""Finds the rows that are copies of each other."""

from dataclasses import replace
from typing import Any

import numpy as np
from pandas.util import hash_array
from scipy import sparse

from imbtree._data import TableLike, Targets, learn_columns, unless_ones


def row_keys(X: TableLike, rows: np.ndarray | None = None, n_rows: int | None = None) -> np.ndarray:
    """Return a 64-bit hash of each row's values. The arguments are as for `learn_columns`."""
    columns: Any = learn_columns(X, "auto", rows, n_rows)[1]
    if sparse.issparse(columns):
        cells = _mix(hash_array(columns.indices.astype(np.int64)), columns.data)
        sums = np.append(np.uint64(0), (cells * (columns.data != 0)).cumsum())
        return np.diff(sums[columns.indptr])
    keys: Any = np.uint64(0)
    for column in columns.T if isinstance(columns, np.ndarray) else columns:
        keys = _mix(keys, column)
    return keys


def merge_copies(
    X: TableLike, targets: Targets, groups: np.ndarray | None
) -> tuple[Targets, np.ndarray | None, np.ndarray]:
    """Keep one of each set of copies, with all their weight, in an order set by values alone.

    A table of counts and its rows then give the same random model. Returns the targets and the
    groups of the kept rows, and for each of the former rows the kept one that stands for it.
    """
    keys = _mix(row_keys(X, targets.rows, targets.n_rows), targets.codes)
    keys = keys if groups is None else _mix(keys, groups)
    _, kept, stand_ins = np.unique(keys, return_index=True, return_inverse=True)
    merged = replace(
        targets,
        codes=targets.codes[kept],
        weights=unless_ones(np.bincount(stand_ins, targets.weights).astype(float)),
        rows=kept if targets.rows is None else targets.rows[kept],
    )
    return merged, None if groups is None else groups[kept], stand_ins


def _mix(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    plain = np.where(values == values, values + 0.0, np.nan)  # one zero, and one NaN
    return hash_array(keys + hash_array(plain.astype(np.float64)))
