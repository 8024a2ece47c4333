"""What one pass over a partitioned frame learns: its classes, its column types and its size.

Types travel as examples: a few real rows that hold every class and level, and twice if the frame
does. Whatever learns from some of the frame's rows, the examples among them, finds the levels that
it would find in the whole frame.
"""

from collections.abc import Hashable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from imbtree._data import learn_columns, read_targets

MAX_LEVELS = 100_000  # of a column; every fold is handed all of them


class Roles(NamedTuple):
    """The columns that hold the class and the weight, and whether a weight counts rows."""

    target: Hashable
    weight: Hashable | None
    is_frequency: bool
    strays: tuple[Any, ...] = ()  # labels whose rows are left out

    def features(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.drop(columns=[self.target] + [self.weight] * (self.weight is not None))

    def weights(self, frame: pd.DataFrame) -> np.ndarray:
        if self.weight is None:
            return np.ones(len(frame))
        return frame[self.weight].to_numpy(float, na_value=np.nan)

    def copies(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the number of rows that each row stands for."""
        return self.weights(frame) if self.is_frequency else np.ones(len(frame))

    def counted_rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that have a class that is not a stray, and a weight other than 0."""
        counts = frame[self.target].notna() & (self.weights(frame) != 0)
        if self.strays:
            counts &= ~frame[self.target].isin(self.strays)
        return frame if counts.all() else frame[counts]


class PartitionStats(NamedTuple):
    """A partition's numbers of rows, and the sums over those that count."""

    n_rows: int
    n_unlabelled: int
    counts: dict[Any, int]  # by class
    masses: dict[Any, float]  # weight by class
    heaviest: float = 0
    n_values: np.ndarray | int = 0  # by feature, leaving out the gaps
    n_bytes: int = 0


class FrameSummary(NamedTuple):
    """Consecutive partitions. The examples, if any row has a class, are indexed by position."""

    stats: list[PartitionStats]
    examples: pd.DataFrame | None


def summarize_partition(
    partition: pd.DataFrame, roles: Roles, categorical_features: ArrayLike | None
) -> FrameSummary:
    frame = roles.counted_rows(partition.reset_index(drop=True))
    sizes = len(partition), int(partition[roles.target].isna().sum())
    if frame.empty:
        return FrameSummary([PartitionStats(*sizes, {}, {})], None)
    weights = roles.weights(frame)
    if (is_bad := ~np.isfinite(weights) | (weights < 0) | (roles.copies(frame) < 1)).any():
        rule = "0, or at least 1 row" if roles.is_frequency else "finite and not negative"
        raise ValueError(f"A weight in {roles.weight!r} must be {rule}, got {weights[is_bad][0]}.")
    targets = read_targets(frame[roles.target])
    counts, masses = (
        dict(zip(targets.classes.tolist(), np.bincount(targets.codes, w).tolist(), strict=True))
        for w in (None, weights)
    )
    n_values = roles.copies(frame) @ roles.features(frame).notna().to_numpy()
    stats = PartitionStats(*sizes, counts, masses, weights.max(), n_values, _count_bytes(frame))
    return FrameSummary([stats], _pick_examples(frame, roles, categorical_features))


def merge_summaries(
    summaries: Sequence[FrameSummary], roles: Roles, categorical_features: ArrayLike | None
) -> FrameSummary:
    stats = [each for summary in summaries for each in summary.stats]
    found, start = [], 0
    for own_stats, examples in summaries:
        if examples is not None:
            found.append(examples.set_axis(examples.index + start))
        start += sum(each.n_rows for each in own_stats)
    if not found:
        return FrameSummary(stats, None)
    return FrameSummary(stats, _pick_examples(_stack(found), roles, categorical_features))


def _count_bytes(frame: pd.DataFrame) -> int:
    """Count a narrow cell as the float64 that it may become, and leave out lists of categories."""
    plain = frame.select_dtypes(exclude="category").memory_usage(index=False, deep=True)
    return int(8 * frame.size + (plain - 8 * len(frame)).clip(lower=0).sum())


def _pick_examples(
    frame: pd.DataFrame, roles: Roles, categorical_features: ArrayLike | None
) -> pd.DataFrame:
    schema, columns = learn_columns(roles.features(frame), categorical_features)
    rows = [np.unique(read_targets(frame[roles.target]).codes, return_index=True)[1]]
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
        is_ordered = pieces[0].cat.ordered
        dtype = pd.CategoricalDtype(_merge_orders(pieces) if is_ordered else [*levels], is_ordered)
        pieces = [piece.astype(dtype) for piece in pieces]
    return pd.concat(pieces)


def _merge_orders(pieces: list[pd.Series]) -> list[Any]:
    """Return all the pieces' ordered categories, in an order that agrees with each piece's."""
    orders = [piece.cat.categories for piece in pieces]
    sorter: TopologicalSorter[Any] = TopologicalSorter(dict.fromkeys(chain(*orders), ()))
    for lower, higher in chain.from_iterable(map(pairwise, orders)):
        sorter.add(higher, lower)
    try:
        return list(sorter.static_order())
    except CycleError:
        raise ValueError(
            f"The partitions disagree on the order of the categories of {pieces[0].name!r}."
        ) from None
