"""Takes out of a table what could name a person, before a tree is fitted for others to read."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from imbtree._data import Column, Schema

MAX_LEVELS = 100  # a column with more common levels than this holds names or codes
RARE_LEVEL = "(rare)"


class Anonymous(NamedTuple):
    """A table, the columns that were blanked in it, and those whose rare levels were pooled."""

    table: Any
    blanked: list[str]
    pooled: list[str]


def anonymize(
    schema: Schema, columns: Any, groups: np.ndarray | None, keys: Collection[str], min_rows: int
) -> Anonymous:
    """Blank the columns of identifiers, and pool the levels that few rows or groups have.

    `columns` are as `learn_columns` gives them. Each keeps its place, so that a tree's settings
    by position still hold.
    """
    if not (keys or schema.named or isinstance(columns, list)):
        return Anonymous(columns, [], [])
    frame, blanked, pooled = {}, [], []
    for column, values in zip(
        schema, columns if isinstance(columns, list) else columns.T, strict=True
    ):
        is_common = _level_sizes(column, values, groups) >= min_rows
        if column.name in keys or (column.levels and not 0 < is_common.sum() <= MAX_LEVELS):
            frame[column.name] = np.zeros(len(values))
            blanked.append(column.name)
        elif column.kind != "nominal":
            frame[column.name] = _decode(column, values)
        elif column.is_ordered or is_common.all():  # an order is a scale, as numbers are
            levels = list(column.levels)
            frame[column.name] = pd.Categorical.from_codes(values, levels, column.is_ordered)
        else:
            names = [
                str(x) if common else RARE_LEVEL
                for x, common in zip(column.levels, is_common, strict=True)
            ]
            frame[column.name] = pd.Categorical([*names, None]).take(values)
            pooled.append(column.name)
    return Anonymous(pd.DataFrame(frame), blanked, pooled)


def _level_sizes(column: Column, codes: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return how many groups, or else rows, have each level."""
    if not (n_levels := len(column.levels)):
        return np.zeros(0)
    is_known = codes >= 0
    known = codes[is_known]
    if groups is not None:
        known = pd.unique(groups[is_known] * n_levels + known) % n_levels
    return np.bincount(known, minlength=n_levels)


def _decode(column: Column, values: np.ndarray) -> np.ndarray:
    """Return numbers as they are, and seconds as dates or durations."""
    if column.kind == "numeric":
        return values
    spans = np.round(values * 1e6).astype("m8[us]")
    return spans if column.kind == "duration" else np.datetime64(0, "us") + spans
