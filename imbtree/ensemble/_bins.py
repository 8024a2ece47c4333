"""Puts numeric columns in bins, so that boosting can count them all."""

from typing import Any

import numpy as np
from scipy import sparse

from imbtree import _tree
from imbtree._data import Schema
from imbtree._utils.threads import map_threads
from imbtree.tree import Kind

SAMPLED_ROWS = 20_000  # from which the edges of a column with many values are taken


class BinnedTable:
    """A table whose numbers are replaced by their bins' numbers, and ranked.

    A sparse table keeps its values, since its zeros must stay zeros.

    Attributes
    ----------
    varying : ndarray
        The columns worth searching.
    """

    def __init__(self, columns: Any, schema: Schema, max_bins: int, n_threads: int) -> None:
        table = _tree.open_table(columns, schema)
        table.validate()
        self.schema = schema
        self.edges: dict[int, np.ndarray] = {}
        if sparse.issparse(columns):
            self.varying = np.union1d(columns.indices, [0])
        else:
            coded = list(columns.T if isinstance(columns, np.ndarray) else columns)

            def bin_column(j: int) -> np.ndarray:
                edges = find_edges(coded[j], max_bins)
                coded[j] = _tree.bin_numbers(table, j, edges[1])
                return edges

            numeric = (schema.n_levels < 0).nonzero()[0].tolist()
            found = map_threads(bin_column, numeric, n_threads, _tree.new_interrupt())
            self.edges = dict(zip(numeric, found, strict=True))
            self.varying = np.arange(schema.n_features)
            table = _tree.open_table(coded, schema)
        self.ranked = _tree.rank_table(table, 2, n_threads, is_binned=True)

    def restore_thresholds(self, nodes: dict[str, np.ndarray]) -> None:
        """Turn thresholds between bins' numbers into thresholds between the values."""
        if not self.edges:
            return
        firsts = np.zeros(self.schema.n_features, np.intp)
        sizes = np.array([edges.shape[1] for edges in self.edges.values()])
        firsts[list(self.edges)] = sizes.cumsum() - sizes
        cuts = (nodes["kind"] == Kind.THRESHOLD).nonzero()[0]
        places = firsts[nodes["feature"][cuts]] + nodes["threshold"][cuts].astype(np.intp)
        edges = np.concatenate(list(self.edges.values()), axis=1)
        nodes["threshold"][cuts], nodes["cutoff"][cuts] = edges[:, places]


def find_edges(values: np.ndarray, max_bins: int) -> np.ndarray:
    """Return the thresholds between a column's bins, above their cutoffs as `Tree` has them."""
    if len(values) > SAMPLED_ROWS:  # at random, since any stride could match a period
        sample = values[np.random.default_rng(0).integers(len(values), size=SAMPLED_ROWS)]
        # A column that is nearly constant in the sample would lose its few other values.
        rest = values[values != sample[0]] if (sample == sample[0]).mean() > 0.99 else sample[:0]
        values = np.append(sample, rest[:SAMPLED_ROWS])
    ordered = np.sort(values).astype(np.float64)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    starts = (ordered[1:] != ordered[:-1]).nonzero()[0] + 1
    if len(starts) >= max_bins:
        # By rows and by distinct values alike, so that one frequent value does not take every bin.
        positions = (starts / len(ordered) + np.arange(1, len(starts) + 1) / len(starts)) / 2
        starts = starts[np.diff((positions * (max_bins - 1)).astype(np.intp), prepend=0) > 0]
    return _tree.midpoints(ordered[starts - 1], ordered[starts])
