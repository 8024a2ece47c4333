"""Warnings about input that can be read, but is probably not what was meant."""

import warnings
from itertools import islice

import numpy as np
from narwhals import dependencies as libraries
from numpy.typing import ArrayLike

from imbtree._data.columns import read_column
from imbtree._data.containers import TableLike
from imbtree._data.schema import Schema
from imbtree._data.values import factorize

# A column is suspect if it has under this part of the known values that its training rows had,
# and at least so many were to be expected.
FEW_KNOWN, LEAST_EXPECTED = 0.1, 10


def warn_if_reordered(X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
    """Warn if pandas labels or weights have the index of `X`, but in another order."""
    if not libraries.is_pandas_dataframe(X):
        return
    for name, values in ("y", y), ("sample_weight", sample_weight):
        if not (libraries.is_pandas_series(values) or libraries.is_pandas_dataframe(values)):
            continue
        ours, theirs = X.index, values.index
        if ours.equals(theirs) or (len(ours), ours.nlevels) != (len(theirs), theirs.nlevels):
            continue
        if ours.isin(theirs).all() and theirs.isin(ours).all() and not (ours == theirs).all():
            warnings.warn(
                f"{name} has the index of X in another order, but rows are paired by position. "
                f"Pass {name}.loc[X.index] to pair them by index, or {name}.to_numpy() if the "
                "order is right.",
                stacklevel=3,
            )


def warn_if_unseen(X: TableLike, schema: Schema, j: int, n_known: int, n_unseen: int) -> None:
    """Warn if column `j` has far fewer known levels than in training, by a sample's counts."""
    share = schema.origin_of(j).listed_share
    expected = share * (n_known + n_unseen)
    if expected < LEAST_EXPECTED or n_known >= FEW_KNOWN * expected:
        return
    factor, codes = factorize(read_column(X, schema, j)), schema.codes_of(j)
    counts = factor.counts()
    # Where levels were left out, one-off values are ordinary, and so is a batch of one level.
    least = 1 if share == 1 else 2
    unseen = (
        factor.values[i]
        for i in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= least)]
        if codes.code_of(factor.values[i]) == codes.unlisted
    )
    if len(examples := list(islice(unseen, least))) == least:
        warnings.warn(
            f"Nearly all values of the column {schema[j].name!r} are levels that the model does "
            f"not know, such as {examples[0]!r:.60}. It knows levels such as "
            f"{codes.levels[0]!r:.60}. Check that the column is spelt and coded as in training.",
            stacklevel=5,
        )
