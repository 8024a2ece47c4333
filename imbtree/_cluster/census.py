"""What one pass over a partitioned frame learns: its classes, its column types and its size.

Types travel as a specimen: a few real rows that hold every class and level, and twice if the frame
does. Whatever learns from some of the frame's rows, the specimen's among them, finds the levels
that it would find in the whole frame.
"""

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from imbtree._input.columns import learn_columns
from imbtree._input.targets import read_targets

MAX_LEVELS = 100_000  # of a column; every fold is handed all of them


class Tally(NamedTuple):
    """A partition's number of rows, that of each class, and the bytes of its labelled rows."""

    n_rows: int
    counts: dict[Any, int]
    n_bytes: int


class Census(NamedTuple):
    """Some consecutive partitions. The specimen, if any row has a class, is indexed by position."""

    tallies: list[Tally]
    specimen: pd.DataFrame | None


def take_census(partition: pd.DataFrame, target: Hashable, categorical_features: Any) -> Census:
    labelled = labelled_rows(partition.reset_index(drop=True), target)
    if labelled.empty:
        return Census([Tally(len(partition), {}, 0)], None)
    targets = read_targets(labelled[target])
    counts = dict(zip(targets.classes.tolist(), map(int, targets.totals), strict=True))
    tally = Tally(len(partition), counts, _count_bytes(labelled))
    return Census([tally], _specimen(labelled, target, categorical_features))


def merge_censuses(
    censuses: Sequence[Census], target: Hashable, categorical_features: Any
) -> Census:
    tallies = [tally for census in censuses for tally in census.tallies]
    specimens, start = [], 0
    for own_tallies, specimen in censuses:
        if specimen is not None:
            specimens.append(specimen.set_axis(specimen.index + start))
        start += sum(tally.n_rows for tally in own_tallies)
    if not specimens:
        return Census(tallies, None)
    return Census(tallies, _specimen(_stack(specimens), target, categorical_features))


def labelled_rows(frame: pd.DataFrame, target: Hashable) -> pd.DataFrame:
    has_class = frame[target].notna()
    return frame if has_class.all() else frame[has_class]


def _count_bytes(frame: pd.DataFrame) -> int:
    """Count a narrow cell as the float64 that it may become, and leave out lists of categories."""
    plain = frame.select_dtypes(exclude="category").memory_usage(index=False, deep=True)
    return int(8 * frame.size + (plain - 8 * len(frame)).clip(lower=0).sum())


def _specimen(frame: pd.DataFrame, target: Hashable, categorical_features: Any) -> pd.DataFrame:
    schema, columns = learn_columns(frame.drop(columns=target), categorical_features)
    rows = [np.unique(read_targets(frame[target]).codes, return_index=True)[1]]
    for j, (kind, levels) in schema.types.items():
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"The column {schema.names[j]!r} has over {MAX_LEVELS:,} levels, the limit for a "
                "Dask frame. Drop it if it is an identifier, or group its rare levels."
            )
        if kind == "nominal":
            codes = pd.Series(columns[j])
            rows.append(np.flatnonzero(codes.groupby(codes).cumcount() < 2))
    # A column of objects shows its kind only in a row that has a value.
    rows.append(frame.notna().to_numpy().argmax(axis=0))
    return frame.iloc[np.unique(np.concatenate(rows))]


def _stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    columns = {name: _join([frame[name] for frame in frames]) for name in frames[0].columns}
    return pd.DataFrame(columns, index=np.concatenate([frame.index for frame in frames]))


def _join(pieces: list[pd.Series]) -> pd.Series:
    """Concatenate a column, uniting its categories. Blank pieces get no say in the dtype."""
    pieces = [piece for piece in pieces if piece.notna().any()] or pieces
    if all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in pieces):
        levels = dict.fromkeys(chain.from_iterable(piece.cat.categories for piece in pieces))
        dtype = pd.CategoricalDtype(list(levels), pieces[0].cat.ordered)
        pieces = [piece.astype(dtype) for piece in pieces]
    return pd.concat(pieces)
