"""Puts numeric columns in bins, so that boosting can count them all."""

from typing import Any

import numpy as np
from scipy import sparse

from imbtree import _tree
from imbtree._data import Schema, without_empty_columns
from imbtree._holdout import rows_by_class
from imbtree._utils.threads import map_threads
from imbtree.tree import Kind

SAMPLED_ROWS = 20_000  # from which the edges of a column with many values are taken
SAMPLED_CLASS_ROWS = 500  # which show the bins that a class crowds into
CROWDING = 4  # times a bin's even share of a class
LEAST_KUIPER = (
    2  # rows x the square of Kuiper's distance, for a class to have its own part of a bin
)


class BinnedTable:
    """A table whose numbers are replaced by their bins' numbers, and ranked.

    A sparse table keeps its values, since its zeros must stay zeros.

    Attributes
    ----------
    schema : Schema
        Its columns, which may lack a sparse table's empty ones.
    varying : ndarray
        The columns worth searching.
    """

    def __init__(
        self, columns: Any, schema: Schema, codes: np.ndarray, max_bins: int, n_threads: int
    ) -> None:
        columns, schema = without_empty_columns(columns, schema)
        table = _tree.open_table(columns, schema)
        table.validate()
        self.schema = schema
        self.edges: dict[int, np.ndarray] = {}
        if sparse.issparse(columns):
            self.varying = np.union1d(columns.indices, [0])
        else:
            coded = list(columns.T if isinstance(columns, np.ndarray) else columns)
            smaller = sorted(rows_by_class(codes), key=len)[:-1]
            samples = [rows[:: len(rows) // SAMPLED_CLASS_ROWS + 1] for rows in smaller]

            def bin_column(j: int) -> np.ndarray:
                edges = find_edges(coded[j], max_bins, j in schema.types)
                if edges.shape[1] >= max_bins // 4:  # with fewer, each value has its own bin
                    edges = refine_edges(edges, coded[j], codes, samples, j in schema.types)
                coded[j] = _tree.bin_numbers(table, j, edges[1])
                return edges

            numeric = (schema.n_levels < 0).nonzero()[0].tolist()
            found = map_threads(bin_column, numeric, n_threads, _tree.new_interrupt())
            self.edges = dict(zip(numeric, found, strict=True))
            self.varying = np.arange(schema.n_features)
            table = _tree.open_table(coded, schema)
        self.ranked = _tree.rank_table(table, 2, n_threads, is_binned=True)

    def restore_tests(self, nodes: dict[str, np.ndarray]) -> None:
        """Turn tests on this table's columns and bins into tests on the user's values."""
        self.schema.restore(nodes["feature"])
        if not self.edges:
            return
        firsts = np.zeros(self.schema.n_features, np.intp)
        sizes = np.array([edges.shape[1] for edges in self.edges.values()])
        firsts[list(self.edges)] = sizes.cumsum() - sizes
        cuts = (nodes["kind"] == Kind.THRESHOLD).nonzero()[0]
        places = firsts[nodes["feature"][cuts]] + nodes["threshold"][cuts].astype(np.intp)
        edges = np.concatenate(list(self.edges.values()), axis=1)
        nodes["threshold"][cuts], nodes["cutoff"][cuts] = edges[:, places]


def find_edges(values: np.ndarray, max_bins: int, is_time: bool) -> np.ndarray:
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
    return _tree.edges_between(ordered[starts - 1], ordered[starts], is_time)


def refine_edges(
    edges: np.ndarray,
    values: np.ndarray,
    codes: np.ndarray,
    samples: list[np.ndarray],
    is_time: bool,
) -> np.ndarray:
    """Add edges around a class that crowds into one part of a bin, as a rare one may.

    `samples` has some rows of each class to look at, and `codes` has every row's class.
    """
    bounds, found = np.concatenate([[-np.inf], edges[1], [np.inf]]), [edges]
    for rows in samples:
        sizes = np.bincount(bounds.searchsorted(values[rows]))[1 : len(bounds)]  # less the gaps
        for i in (sizes >= max(CROWDING * len(rows) / len(bounds), 3)).nonzero()[0]:
            inside = ((values > bounds[i]) & (values <= bounds[i + 1])).nonzero()[0]
            ordered = np.sort(values[inside]).astype(np.float64)
            own = np.sort(values[inside[codes[inside] == codes[rows[0]]]])
            if len(starts := _crowded_part(ordered, own)):
                found.append(_tree.edges_between(ordered[starts - 1], ordered[starts], is_time))
    return np.unique(np.hstack(found), axis=1).copy() if len(found) > 1 else edges


def _crowded_part(ordered: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Return where the run of `ordered` that is richest in `own` starts and ends, if it matters."""
    if not len(own):
        return np.empty(0, np.intp)
    firsts, stops = ordered.searchsorted(own), ordered.searchsorted(own, "right")
    shares = np.arange(len(own) + 1) / len(own)
    behind, ahead = firsts / len(ordered) - shares[:-1], shares[1:] - stops / len(ordered)
    ends = np.array([firsts[behind.argmax()], stops[ahead.argmax()]])
    matters = len(own) * (behind.max() + ahead.max()) ** 2 > LEAST_KUIPER
    return ends[matters & (ends > 0) & (ends < len(ordered))]
