"""The few figures of a training table against which later rows are checked for drift."""

import math
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from imbtree._data.targets import Targets

# Levels are counted on evenly spaced rows. Primes seldom keep step with a pattern in their order.
STRIDES, LEAST_SAMPLED = (5, 11, 53, 251), 500
MOST_LEVELS = 10_000  # of a column whose levels are counted


class Profile(NamedTuple):
    """Shares of the training rows, by column. A column that `gaps` does not list has none.

    Attributes
    ----------
    n_rows : float
        The rows, or their weight if weights count rows.
    is_weighted : bool
        Whether relative weights make the model's shares differ from shares of rows.
    gaps : dict of float
        The share that is missing.
    unlisted : dict of float
        The share whose level is not listed, where a stored model has dropped some.
    levels : dict of ndarray
        The share of each level and then of any other, from which that follows. It is never stored.
    """

    n_rows: float
    is_weighted: bool
    gaps: dict[int, float]
    unlisted: dict[int, float]
    levels: dict[int, np.ndarray]

    @property
    def n_sampled(self) -> float:
        """The rows behind the shares of levels."""
        return self.n_rows / _stride(self.n_rows)

    def keeping(self, kept: dict[int, np.ndarray]) -> "Profile":
        """Return the profile for a schema in which some columns keep only a mask of levels."""
        unlisted = {
            j: round(float(self.levels[j] @ np.append(~mask, True)), 4)
            for j, mask in kept.items()
            if j in self.levels
        }
        return self._replace(unlisted=self.unlisted | unlisted, levels={})

    def to_dict(self) -> dict[str, Any]:
        pairs = {key: sorted(map(list, getattr(self, key).items())) for key in ("gaps", "unlisted")}
        return {"n_rows": self.n_rows, "weighted": self.is_weighted} | pairs

    @classmethod
    def from_dict(cls, data: Any, n_features: int) -> "Profile | None":
        """Undo `to_dict`, or return None if the data is malformed."""
        try:
            profile = cls(
                data["n_rows"], data["weighted"], dict(data["gaps"]), dict(data["unlisted"]), {}
            )
        except (KeyError, TypeError, ValueError):
            return None
        is_sound = type(profile.n_rows) is float and 0 < profile.n_rows < math.inf
        for j, share in [*profile.gaps.items(), *profile.unlisted.items()]:
            is_sound &= type(j) is int and 0 <= j < n_features
            is_sound &= type(share) is float and 0 <= share <= 1
        return profile if is_sound and type(profile.is_weighted) is bool else None


def take_profile(columns: Any, n_levels: np.ndarray, targets: Targets) -> Profile:
    """Measure an encoded table. It must cost next to nothing beside a tree's fit."""
    copies = None if targets.is_relative else targets.weights
    n_rows = float(len(targets.codes) if copies is None else copies.sum())
    counts = count_gaps(columns, n_levels, copies)
    gaps = {j: round(count / n_rows, 6) for j, count in counts.items()}
    levels = _share_levels(columns, n_levels, copies) if isinstance(columns, list) else {}
    is_even = targets.weights is None and targets.class_scales is None
    return Profile(n_rows, targets.is_relative and not is_even, gaps, {}, levels)


def count_gaps(columns: Any, n_levels: np.ndarray, weights: np.ndarray | None) -> dict[int, float]:
    """Return the rows or the weight that is missing, for each encoded column that has gaps."""
    if isinstance(columns, list):
        count: Any = np.count_nonzero if weights is None else weights.dot
        counts = [
            0 if column is None else count(np.isnan(column) if size < 0 else column < 0)
            for column, size in zip(columns, n_levels.tolist(), strict=True)
        ]
        return {j: float(count) for j, count in enumerate(counts) if count}
    if sparse.issparse(columns):
        cells = np.flatnonzero(np.isnan(columns.data))
        rows, places = np.searchsorted(columns.indptr, cells, "right") - 1, columns.indices[cells]
    elif columns.dtype.kind == "f" and np.isnan(columns.min()):
        order: Any = "F" if columns.flags.f_contiguous else "C"
        cells = np.isnan(columns).ravel(order).nonzero()[0]
        rows, places = np.unravel_index(cells, columns.shape, order)
    else:
        return {}
    sums = np.bincount(places, None if weights is None else weights[rows])
    return {j: float(sums[j]) for j in sums.nonzero()[0].tolist()}


def _share_levels(
    columns: list[np.ndarray], n_levels: np.ndarray, copies: np.ndarray | None
) -> dict[int, np.ndarray]:
    """Count all the nominal columns at once, with their codes laid end to end."""
    sizes = {j: size + 2 for j, size in enumerate(n_levels.tolist()) if 0 < size <= MOST_LEVELS}
    if not sizes:
        return {}
    rows = slice(None, None, _stride(len(columns[0])))
    codes = np.array([columns[j][rows] for j in sizes], np.intp)
    starts = list(accumulate(sizes.values(), initial=1))
    codes += np.array(starts[:-1])[:, None]
    weights = None if copies is None else np.tile(copies[rows], len(sizes))
    total = codes.shape[1] if copies is None else copies[rows].sum()
    shares = np.bincount(codes.ravel(), weights, starts[-1]) / total
    return {j: shares[a : b - 1] for j, (a, b) in zip(sizes, pairwise(starts), strict=True)}


def _stride(n_rows: float) -> int:
    return max((stride for stride in STRIDES if n_rows >= stride * LEAST_SAMPLED), default=1)
