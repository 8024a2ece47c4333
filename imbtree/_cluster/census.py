"""What one pass over a partitioned frame learns: its classes, its column types and its size.

Types travel as a specimen: a few real rows that hold every level and class. Whatever learns from
a table with the specimen in it finds the schema that it would find in the whole frame.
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
    """Some consecutive partitions. The specimen is None if they have no labelled row."""

    tallies: list[Tally]
    specimen: pd.DataFrame | None


def take_census(partition: pd.DataFrame, target: Hashable, categorical_features: Any) -> Census:
    labelled = labelled_rows(partition, target)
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
    specimens = [census.specimen for census in censuses if census.specimen is not None]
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
    rows = [_first_rows(read_targets(frame[target]).codes)]
    for j, (kind, levels) in schema.types.items():
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"The column {schema.names[j]!r} has over {MAX_LEVELS:,} levels, the limit for a "
                "Dask frame. Drop it if it is an identifier, or group its rare levels."
            )
        if kind == "nominal":
            rows.append(_first_rows(columns[j]))
    # A column of objects shows its kind only in a row that has a value.
    rows.append(frame.notna().to_numpy().argmax(axis=0))
    return frame.iloc[np.unique(np.concatenate(rows))]


def _first_rows(codes: Any) -> np.ndarray:
    return np.unique(codes, return_index=True)[1]


def _stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    stops = np.cumsum([len(frame) for frame in frames])
    frames = [f.set_axis(range(stop - len(f), stop)) for f, stop in zip(frames, stops, strict=True)]
    columns = {name: _join([frame[name] for frame in frames]) for name in frames[0].columns}
    return pd.DataFrame(columns, index=range(stops[-1]))


def _join(pieces: list[pd.Series]) -> pd.Series:
    """Concatenate a column, uniting its categories. Blank pieces get no say in the dtype."""
    pieces = [piece for piece in pieces if piece.notna().any()] or pieces
    if all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in pieces):
        levels = dict.fromkeys(chain.from_iterable(piece.cat.categories for piece in pieces))
        dtype = pd.CategoricalDtype(list(levels), pieces[0].cat.ordered)
        pieces = [piece.astype(dtype) for piece in pieces]
    return pd.concat(pieces)
