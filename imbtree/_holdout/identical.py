"""Finds the rows that are copies of each other."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy import sparse

from imbtree._data import TableLike, Targets, learn_columns, unless_ones

BY_CHANCE = 0.01  # the number of times that a table may be expected to hold a copied row


def row_keys(X: TableLike, rows: np.ndarray | None = None, n_rows: int | None = None) -> np.ndarray:
    """Return a 64-bit hash of each row's values. The arguments are as for `learn_columns`."""
    return _hash_rows(learn_columns(X, "auto", rows, n_rows)[1])


def _hash_rows(columns: Any) -> np.ndarray:
    if sparse.issparse(columns):
        cells = _mix(hash_array(columns.indices.astype(np.int64)), columns.data)
        sums = np.append(np.uint64(0), (cells * (columns.data != 0)).cumsum())
        return np.diff(sums[columns.indptr])
    keys: Any = np.uint64(0)
    for column in _each(columns):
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


def find_copies(columns: Any, n_rows: int) -> np.ndarray | None:
    """Return for each row of an encoded table the first row that it copies, or None if none does.

    Equal rows are no copies if their values are so common that chance would bring them together.
    New rows will then repeat them too, and to hold them all out at once would hide what is known.
    """
    rows, keys = _repeated_rows(columns, n_rows)
    if not len(rows):
        return None
    _, first, sets = np.unique(keys, return_index=True, return_inverse=True)
    is_copy = (_log_chances(columns, rows[first]) < np.log(BY_CHANCE / n_rows))[sets]
    if not is_copy.any():
        return None
    originals = np.arange(n_rows)
    originals[rows[is_copy]] = rows[first][sets[is_copy]]
    return originals


def join_groups(groups: np.ndarray | None, originals: np.ndarray) -> np.ndarray:
    """Return codes that the rows of a group share with each other and with their copies."""
    if groups is None:
        return (originals == np.arange(len(originals))).cumsum()[originals] - 1
    from scipy.sparse.csgraph import connected_components  # slow to import, and seldom needed

    links = np.ones(len(groups), bool), (groups, groups[originals])
    graph = sparse.coo_array(links, shape=(groups.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1].astype(np.intp)[groups]


def _repeated_rows(columns: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that equal another, and their keys. A few columns rule most rows out."""
    rows, keys = np.arange(n_rows), np.zeros(n_rows, np.uint64)
    if sparse.issparse(columns):
        keys, columns = _hash_rows(columns), [keys]
    each = _each(columns)
    for j, column in enumerate(each, 1):
        keys = _mix(keys, column[rows])
        if j.bit_count() == 1 or j == len(each):
            ordered = np.sort(keys)
            is_kept = pd.Index(keys, copy=False).isin(ordered[1:][ordered[1:] == ordered[:-1]])
            rows, keys = rows[is_kept], keys[is_kept]
        if not len(rows):
            break
    return rows, keys


def _log_chances(columns: Any, rows: np.ndarray) -> np.ndarray:
    """Return the log of the chance of drawing each of some rows, were the columns independent."""
    if sparse.issparse(columns):
        n_rows, is_filled = columns.shape[0], columns.data != 0
        zeros = np.log((n_rows - np.bincount(columns.indices, is_filled)).clip(1) / n_rows)
        cells = pd.factorize(_mix(hash_array(columns.indices.astype(np.int64)), columns.data))[0]
        changes = (np.log(np.bincount(cells) / n_rows)[cells] - zeros[columns.indices]) * is_filled
        return zeros.sum() + np.diff(np.append(0, changes.cumsum())[columns.indptr])[rows]
    logs = np.zeros(len(rows))
    for column in _each(columns):
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        logs += np.log(np.bincount(codes)[codes[rows]] / len(codes))
    return logs


def _each(columns: Any) -> Any:
    return columns.T if isinstance(columns, np.ndarray) else columns


def _mix(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    plain = np.where(values == values, values + 0.0, np.nan)  # one zero, and one NaN
    return hash_array(keys + hash_array(plain.astype(np.float64)))
