"""The columns of a sparse matrix that hold anything, so that a fit does not pay for the others."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from imbtree._data.columns import Columns
from imbtree._data.schema import Column, Schema


class FilledSchema(Schema):
    """Describes the columns at the ascending `positions` of a table whose schema is `whole`."""

    def __init__(self, whole: Schema, positions: np.ndarray) -> None:
        super().__init__(len(positions))
        self._whole, self.positions = whole, positions

    @property
    def whole(self) -> Schema:
        return self._whole

    def pick(self, by_column: Sequence[int]) -> tuple[int, ...]:
        return tuple(by_column[j] for j in self.positions.tolist()) if by_column else ()

    def restore(self, features: np.ndarray) -> None:
        is_test = features >= 0
        features[is_test] = self.positions[features[is_test]]

    def __getitem__(self, j: int) -> Column:
        return self.whole[self.positions[j]]


def without_empty_columns(columns: Columns, schema: Schema) -> tuple[Columns, Schema]:
    """Leave out a sparse matrix's columns of zeros, if they are most of its columns.

    If they are fewer they stay, since they cost little and random draws go by a column's
    position. The matrix then gives the same random model as its dense copy.
    """
    if not isinstance(columns, sparse.csr_array):
        return columns, schema
    is_stored = columns.data != 0
    is_filled = np.zeros(schema.n_features, bool)
    is_filled[columns.indices[is_stored]] = True
    is_filled[0] |= not is_stored.any()
    positions = is_filled.nonzero()[0]
    if 2 * len(positions) >= schema.n_features:
        return columns, schema
    if not is_stored.all():
        columns = columns.copy()
        columns.eliminate_zeros()
    places = np.empty(schema.n_features, np.int32)
    places[positions] = np.arange(len(positions))
    parts = columns.data, places[columns.indices], columns.indptr
    shape = columns.shape[0], len(positions)
    return sparse.csr_array(parts, shape=shape), FilledSchema(schema, positions)
