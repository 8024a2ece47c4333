"""Finds columns that would make held-out scores too good: leaks, repeated keys and timestamps."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy import sparse
from scipy.special import pdtrc

from imbtree._data import Column, Columns, Schema, encode_columns
from imbtree._holdout import find_copies
from imbtree.model_selection._results import Finding

ROWS_OF_A_CLASS = 1000  # that a column is judged on
MOST_COLUMNS = 2000  # that are looked at
LEAK = 0.95  # the balanced accuracy of one column
LEAST_ROWS = 8  # of either class, or some column would part them by chance
MOST_LEAKS = 5
FEW_VALUES = 20  # so many numbers may be codes, and so few values are no key
ROWS_OF_A_KEY = 100  # on average, at most
KEY_ROWS = 20_000  # that a key is judged on
AGREEMENT, CHANCE = 0.15, 1e-5  # of the labels within a key: their correlation, and its p-value

_KEY_WORDS = {"id", "key", "uuid", "guid"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "at", "year", "month", "period"}
_BIRTH_WORDS = {"birth", "born", "dob", "birthday", "birthdate"}
# Years, 202401, 20240131, and the seconds or milliseconds since 1970.
_TIME_RANGES = [(1950, 2100), (195001, 210012), (19500101, 21001231), (6e8, 4e9), (6e11, 4e12)]


def find_hazards(
    schema: Schema,
    columns: Columns,
    is_positive: np.ndarray,
    groups: np.ndarray | None,
    keys: bool,
    times: bool,
) -> list[Finding]:
    """Name the leaks and, if asked, the likeliest key and the first timestamp."""
    rng = np.random.default_rng(0)
    sides = [np.flatnonzero(is_positive), np.flatnonzero(~is_positive)]
    rows = np.concatenate(
        [rng.choice(side, min(len(side), ROWS_OF_A_CLASS), replace=False) for side in sides]
    )
    leaks, stamps, repeats = [], [], []
    for j, sample in _sampled_columns(columns, rows):
        column = schema[j]
        if column.kind == "nominal":
            sample[sample < 0] = np.nan
        if _is_timestamp(column, sample):
            stamps.append(Finding("time", column.name, f"{column.name!r} looks like a timestamp"))
        elif keys and not sparse.issparse(columns) and _may_be_key(sample, len(is_positive)):
            values: Any = columns[j] if isinstance(columns, list) else columns[:, j]
            if rank := _rank_as_key(column, values, is_positive):
                repeats.append((rank, column.name))
                continue
        if min(map(len, sides)) >= LEAST_ROWS:
            if groups is not None and column.kind == "nominal":
                # A level that only one group has tells nothing about the groups that are held out.
                n_groups = pd.Series(groups[rows]).groupby(sample).transform("nunique")
                sample[n_groups.to_numpy() == 1] = -1
            accuracy = _accuracy_alone(sample, is_positive[rows], column.kind == "nominal")
            leaks += [(accuracy, column.name)] * bool(accuracy >= LEAK)
    findings = [
        Finding("leak", name, f"{name!r} alone nearly gives the label ({accuracy:.0%} right)")
        for accuracy, name in sorted(leaks, key=lambda leak: -leak[0])[:MOST_LEAKS]
    ]
    if repeats:
        name = max(repeats)[1]
        problem = f"{name!r} looks like a key that several rows share, or something fixed by one"
        findings.append(Finding("key", name, problem))
    return findings + stamps[:times]


def find_overlap(schema: Schema, columns: Columns, test: Any) -> list[Finding]:
    """Say how many rows of a test table are copies of training rows, if any are."""
    theirs: Any = encode_columns(test, schema)
    if sparse.issparse(columns) or sparse.issparse(theirs):
        both = sparse.vstack([_as_sparse(columns), _as_sparse(theirs)], "csr")
        n_rows = both.shape[0]
    else:
        each = (table if isinstance(table, list) else table.T for table in (columns, theirs))
        both = [np.concatenate(pair) for pair in zip(*each, strict=True)]
        n_rows = len(both[0])
    originals, n_own = find_copies(both, n_rows), n_rows - test.shape[0]
    n_copies = 0 if originals is None else np.count_nonzero(originals[n_own:] < n_own)
    problem = f"{n_copies:,} of the {test.shape[0]:,} test rows are also training rows"
    return [Finding("overlap", None, problem)] if n_copies else []


def _as_sparse(columns: Any) -> sparse.csr_array:
    return sparse.csr_array(np.column_stack(columns) if isinstance(columns, list) else columns)


def _sampled_columns(columns: Any, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    if isinstance(columns, list):
        part, chosen = [column[rows] for column in columns[:MOST_COLUMNS]], range(MOST_COLUMNS)
    elif sparse.issparse(columns):
        # A column that nearly gives the label is filled in for nearly all of one class.
        filled, counts = np.unique(columns[rows].indices, return_counts=True)
        chosen = filled[np.argsort(-counts, kind="stable")[:MOST_COLUMNS]].tolist()
        part = columns[rows][:, chosen].toarray().T
    else:
        part, chosen = columns[rows, :MOST_COLUMNS].T, range(MOST_COLUMNS)
    return zip(chosen, (column.astype(float) for column in part), strict=False)


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _is_timestamp(column: Column, sample: np.ndarray) -> bool:
    words, known = _words(column.name), sample[np.isfinite(sample)]
    if words & _BIRTH_WORDS or not len(known) or not np.ptp(known):
        return False
    if column.kind == "nominal":
        levels = column.levels[:FEW_VALUES]
        return all(re.match(r"(19|20)\d\d-[01]\d\b", str(level)) for level in levels)
    is_in_range = any(low <= known.min() and known.max() <= high for low, high in _TIME_RANGES)
    return column.kind == "datetime" or (is_in_range and bool(words & _TIME_WORDS))


def _accuracy_alone(sample: np.ndarray, is_positive: np.ndarray, is_nominal: bool) -> float:
    """Return the balanced accuracy of the best cut, or of a vote of the other rows of a value."""
    values, codes = np.unique(sample, return_inverse=True)  # gaps come last, as one value
    others, positives = (np.bincount(codes, is_positive == side) for side in (False, True))
    gains = positives / positives.sum() - others / others.sum()
    best = 0.0
    if not is_nominal:
        below, gap = gains.cumsum(), gains[-1] * np.isnan(values[-1])
        best = max(abs(below).max(), abs(below[:-1] + gap).max(initial=0))
    if is_nominal or len(values) <= FEW_VALUES:
        found = positives @ (gains > 1 / positives.sum()) / positives.sum()
        best = max(best, found - others @ (gains + 1 / others.sum() > 1e-12) / others.sum())
    return (1 + best) / 2


def _may_be_key(sample: np.ndarray, n_rows: int) -> bool:
    known = sample[np.isfinite(sample)]
    least = max(FEW_VALUES, min(n_rows / ROWS_OF_A_KEY, len(sample)) / 4)
    return bool((known == known.round()).all()) and len(pd.unique(known)) > least


def _rank_as_key(
    column: Column, values: np.ndarray, is_positive: np.ndarray
) -> tuple[bool, int] | None:
    """Return None unless a column repeats as a key does, and is named as one or binds the labels.

    A measurement binds them too, but then nearby values agree as much as equal ones.
    """
    is_kept = values >= 0 if column.kind == "nominal" else np.isfinite(values)
    if (step := len(values) // KEY_ROWS) > 1:  # all the rows of some of the values
        is_kept &= hash_array(np.ascontiguousarray(values)) < np.uint64(2**64 // step)
    rows = np.flatnonzero(is_kept)
    rows = rows[np.argsort(values[rows], kind="stable")]
    values, labels = values[rows], is_positive[rows]
    is_repeat = values[1:] == values[:-1]
    sizes = np.diff(np.flatnonzero(np.r_[True, ~is_repeat, True]))
    if len(sizes) <= FEW_VALUES or not 1.1 < sizes.mean() <= ROWS_OF_A_KEY:
        return None
    if _words(column.name) & _KEY_WORDS:
        return True, len(sizes)
    if sizes.max() > len(rows) / 10:  # such as the zeros among amounts
        return None
    # A value's rows are paired among themselves, and with those of the values beside it.
    starts = sizes.cumsum() - sizes
    positives = np.add.reduceat(labels.astype(float), starts)
    has_pairs, rates = sizes > 1, positives / sizes
    pairs = (positives * (positives - 1))[has_pairs] @ (1 / (sizes[has_pairs] - 1))
    nearby = (np.roll(rates, 1) + np.roll(rates, -1)) / 2
    n_paired = positives[has_pairs].sum()
    expected = max(positives[has_pairs] @ nearby[has_pairs], n_paired * labels.mean())
    is_bound = pairs - expected > AGREEMENT * n_paired and pdtrc(pairs - 1, expected) < CHANCE
    return (False, len(sizes)) if is_bound else None
