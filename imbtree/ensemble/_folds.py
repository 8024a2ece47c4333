"""Folds that hold every row of the rarest class and one part of each larger class."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imbtree._data import rarest

MAX_FOLDS = 10_000  # in a round; past it the folds take more majority rows instead


class Fold(NamedTuple):
    """One member's rows, ascending among those with positive weight, and its `random_state`."""

    rows: np.ndarray
    seed: int


def count_parts(totals: np.ndarray, sizes: list[int], share: float) -> np.ndarray:
    """Return into how many parts to cut each class, given its weight and its number of rows.

    The rarest class stays whole, and comes as near as it can to `share` of itself plus one part.
    """
    rare = totals.min()
    fewer = np.maximum(np.floor(totals / rare * share / (1 - share)), 1)
    miss_fewer, miss_more = (abs(rare / (rare + totals / n) - share) for n in (fewer, fewer + 1))
    n_parts = np.minimum(fewer + (miss_more < miss_fewer), np.minimum(sizes, MAX_FOLDS))
    n_parts[rarest(totals)] = 1
    return n_parts.astype(np.intp)


def deal_folds(
    class_rows: list[np.ndarray], n_parts: np.ndarray, n_folds: int, rng: np.random.Generator
) -> list[Fold]:
    """Each class hands out its parts in turn, and is shuffled and cut afresh when they run out."""
    dealers = [_deal_parts(rows, n, rng) for rows, n in zip(class_rows, n_parts, strict=True)]
    return [
        Fold(np.sort(np.concatenate([next(dealer) for dealer in dealers])), seed)
        for seed in rng.integers(2**31, size=n_folds).tolist()
    ]


def _deal_parts(rows: np.ndarray, n_parts: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        shuffled = rng.permutation(rows) if n_parts > 1 else rows
        for part in range(n_parts):
            yield shuffled[part::n_parts]
