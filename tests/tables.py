"""Seeded random tables that reach the corners of tree growing: ties, gaps and unused values."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit


class Table(NamedTuple):
    """The arguments of `fit`, in order."""

    X: pd.DataFrame
    y: pd.Series
    sample_weight: np.ndarray | None


def _nominal(rng, codes, n_levels):
    """A categorical column whose declared order is not the sorted one."""
    return pd.Categorical.from_codes(codes, [f"v{level}" for level in rng.permutation(n_levels)])


def _skewed_codes(rng, n_rows, n_levels):
    return rng.choice(n_levels, n_rows, p=rng.dirichlet(np.full(n_levels, 2.0)))


def _continuous(rng, n_rows):
    return rng.normal(size=n_rows) * 10.0 ** rng.integers(-3, 9)


def _tied(rng, n_rows):
    return rng.normal(size=n_rows).round(1)


def _few_valued(rng, n_rows):
    return _skewed_codes(rng, n_rows, rng.integers(1, 6)).astype(float)


def _close(rng, n_rows):
    """Neighbours are under, at and over J48's least gap of 1e-5."""
    return rng.integers(-n_rows, n_rows, n_rows) * 2.5e-6


def _few_levels(rng, n_rows):
    n_used = rng.integers(1, 7)
    return _nominal(rng, _skewed_codes(rng, n_rows, n_used), n_used + rng.integers(3))


def _many_levels(rng, n_rows):
    """On either side of the 30% of the rows at which C4.5 calls an attribute many-valued."""
    n_levels = max(2, round(0.3 * n_rows) + rng.integers(-1, 2))
    return _nominal(rng, rng.integers(rng.integers(1, n_levels) + 1, size=n_rows), n_levels)


def _long_tail(rng, n_rows):
    """A few frequent levels, and many that have one row or a handful."""
    n_levels = rng.choice([12, 30, 100])
    codes = np.where(rng.random(n_rows) < 0.6, rng.integers(4, size=n_rows), -1)
    return _nominal(rng, np.where(codes < 0, rng.integers(n_levels, size=n_rows), codes), n_levels)


NUMERIC = (_continuous, _tied, _few_valued, _close)
NOMINAL = (_few_levels, _few_levels, _many_levels)


def _labels(rng, X, n_classes):
    """Classes of uneven size that follow a few random rules, with noise and unused classes."""
    scores = rng.normal(size=(len(X), n_classes)) * rng.choice([0.0, 0.3, 1.0])
    for _ in range(rng.integers(2, 12)):
        matches = np.ones(len(X), bool)
        for name in rng.choice(X.columns, rng.integers(1, 3)):
            ranks = pd.factorize(X[name], sort=True)[0]
            matches &= (ranks <= rng.choice(ranks)) ^ (rng.random() < 0.5)
        scores[matches] += rng.normal(size=n_classes)
    codes = (scores - scores.mean(axis=0)).argmax(axis=1)
    if rng.random() < 0.3:
        rare = scores[:, 0] >= np.quantile(scores[:, 0], rng.uniform(0.85, 0.98))
        codes = np.where(rare, 0, np.maximum(codes, 1))
    codes[:2] = 0, 1
    declared = [f"c{label}" for label in range(n_classes + rng.choice([0, 0, 0, 1, 2]))]
    y = pd.Categorical(np.array(declared)[codes], rng.permutation(declared))
    return pd.Series(y, name="class")


def blank_cells(X, seed, share=0.25):
    """A copy of X in which about this share of the cells is missing; or a share for each column."""
    return X.mask(np.random.default_rng(seed).random(X.shape) < share)


def random_table(
    seed, *, n_rows=None, n_classes=None, kinds=NUMERIC + NOMINAL, missing=True, weights=None
):
    """Draw a table. What is left as None is drawn too: 5 to 300 rows, and 2 to 6 classes.

    `kinds` are the column makers to draw from. With `missing`, half of the tables have gaps.
    `weights` is None, "integer" (0 to 4) or "fractional" (averaging below or above 1).
    """
    rng = np.random.default_rng(seed)
    n_rows = n_rows or int(rng.integers(5, rng.choice([30, 120, 300, 300])))
    makers = rng.choice(kinds, rng.integers(1, 8))
    X = pd.DataFrame({f"x{j}": make(rng, n_rows) for j, make in enumerate(makers)})
    if rng.random() < 0.2:
        X["twin"] = X["x0"]
    if rng.random() < 0.3:
        X = X.iloc[rng.integers(n_rows // 2, size=n_rows)].reset_index(drop=True)
    y = _labels(rng, X, n_classes or rng.choice([2, 2, 2, 3, 4, 5, 6]))
    if missing and rng.random() < 0.5:
        shares = rng.choice([0, 0.05, 0.2, 0.6, 1], X.shape[1], p=[0.2, 0.3, 0.35, 0.12, 0.03])
        X = blank_cells(X, rng, shares)
    return Table(X, y, _weights(rng, n_rows, weights))


def untidy_table(seed, *, weights=None):
    """Draw a table in which gaps can tell the class, and one column has a long tail of levels."""
    rng = np.random.default_rng(seed)
    n_rows, n_classes = int(rng.integers(120, 260)), rng.choice([2, 2, 3, 5])
    makers = [_long_tail, rng.choice(NUMERIC), rng.choice(NUMERIC + NOMINAL)]
    X = pd.DataFrame({f"x{j}": make(rng, n_rows) for j, make in enumerate(makers)})
    y = _labels(rng, X, n_classes)
    shares = rng.choice([0.02, 0.1, 0.4], (len(y.cat.categories), X.shape[1]))
    return Table(blank_cells(X, rng, shares[y.cat.codes]), y, _weights(rng, n_rows, weights))


def risks(n_rows, seed):
    """Four columns, of which the first two raise the odds of a class that about 6% of rows have."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, (rng.random(n_rows) < expit(1.5 * X[:, 0] + 1.2 * X[:, 1] - 4)).astype(int)


def _weights(rng, n_rows, kind):
    match kind:
        case None:
            return None
        case "integer":
            # The first two rows are of different classes, so two classes always remain.
            return np.append([1, 2], rng.integers(5, size=n_rows - 2)).astype(float)
        case "fractional":
            return rng.exponential(rng.choice([0.01, 1.0, 3.0]), n_rows)
    raise ValueError(f"unknown kind of weights: {kind!r}")


def by_column(columns):
    """Return what `encode_columns` gave as a sequence of columns, whichever form it took."""
    return columns.T if isinstance(columns, np.ndarray) else columns
