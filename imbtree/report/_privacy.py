"""Takes out of a table what could name a person, before a tree is fitted for others to read."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from imbtree._data import Column, Pooling, learn_columns
from imbtree._holdout import Sample

MAX_LEVELS = 100  # a column with more common levels than this holds names or codes
RARE_LEVEL = "(rare)"


class Anonymous(NamedTuple):
    """A table, the columns that were blanked in it, and those whose rare levels were pooled."""

    table: Any
    blanked: list[str]
    pooled: list[str]


def anonymize(
    sample: Sample, categorical_features: Any, keys: Collection[str], min_rows: int
) -> Anonymous:
    """Blank the columns of identifiers, and pool the levels that few rows or groups have.

    Each column keeps its place and name, so that a tree's settings for it still hold.
    """
    schema, columns = learn_columns(sample.table, categorical_features, pooling=Pooling())
    if not (keys or (schema.n_levels >= 0).any()):
        return Anonymous(sample.table, [], [])
    frame, blanked, pooled = {}, [], []
    each: Any = columns if isinstance(columns, list) else columns.T
    for column, values in zip(schema, each, strict=True):
        name, is_nominal = column.name, column.kind == "nominal"
        sizes = _level_sizes(column, values, sample.groups) if is_nominal else np.zeros(1)
        is_common = np.append(sizes[:-1] >= min_rows, False)
        if name in keys or (sizes.any() and not 0 < is_common.sum() <= MAX_LEVELS):
            frame[name] = np.zeros(len(values))
            blanked.append(name)
        elif not is_nominal:
            frame[name] = _decode(column, values)
        elif column.is_ordered or (is_common[:-1].all() and not sizes[-1]):  # a scale names nobody
            frame[name] = pd.Categorical.from_codes(values, [*column.levels], column.is_ordered)
        else:
            levels = np.where(is_common, [*map(str, column.levels), ""], RARE_LEVEL)
            frame[name] = pd.Categorical([*levels.tolist(), None]).take(values)
            pooled += [name] * bool(sizes[~is_common].any())
    return Anonymous(pd.DataFrame(frame), blanked, pooled)


def _level_sizes(column: Column, codes: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return how many groups, or else rows, have each level, and last the unlisted one-offs."""
    n_codes, is_known = len(column.levels) + 1, codes >= 0
    known = codes[is_known]
    if groups is not None:
        known = pd.unique(groups[is_known] * n_codes + known) % n_codes
    return np.bincount(known, minlength=n_codes)


def _decode(column: Column, values: np.ndarray) -> np.ndarray:
    """Return numbers as they are, and seconds as dates or durations."""
    if column.kind == "numeric":
        return values
    spans = np.round(values * 1e6).astype("m8[us]")
    return spans if column.kind == "duration" else np.datetime64(0, "us") + spans
