"""Each node's probabilities."""

from ..data.problem cimport Problem
from ..platform.common cimport EPSILON, reaches, total
from ..prune.chance cimport doubt
from .monotone cimport LeafPooler

import numpy as np

cdef double UNSEEN_LIMIT = 0.9  # of the winning cost x probability


cdef object estimate(
    TreeBuilder tree, vector[int]& nodes, vector[int]& parents, vector[double] smoothings
):
    """A row for each listed node, with the classes' columns once for each smoothing."""
    cdef Problem problem = tree.problem
    cdef Py_ssize_t i, c, first, n = nodes.size(), k = problem.target.n_classes
    cdef Py_ssize_t width = k * smoothings.size()
    table = np.empty((n, width))
    cdef double[:, ::1] masses = table
    cdef const double* counts
    cdef const double* above
    cdef double size, smoothing
    with nogil:
        for first from 0 <= first < width by k:
            smoothing = smoothings[first // k]
            for i in range(n):
                counts, above = tree.counts(nodes[i]), tree.counts(nodes[parents[i]])
                for c in range(k):
                    masses[i, first + c] = counts[c] * problem.target.scales[c]
                if total(counts, k) < EPSILON:  # an empty leaf answers as its parent does
                    counts = above
                if i and (counts == above or smoothing):
                    pass_masses(
                        problem, smoothing, doubt(tree, nodes[parents[i]]), above, counts,
                        &masses[parents[i], first], &masses[i, first],
                    )
            for i in range(n):
                if problem.finish.seen_only:
                    hold_down_unseen(problem, tree.rows(nodes[i]), &masses[i, first])
                size = total(&masses[i, first], k)
                for c in range(k):
                    masses[i, first + c] /= size
    if not problem.directions.empty():
        constrain(tree, nodes, masses)
    return table


cdef int constrain(TreeBuilder tree, vector[int]& nodes, double[:, ::1] table) except -1:
    """Make the leaves' probabilities monotone, in each pair of the table's columns."""
    cdef LeafPooler pooler = LeafPooler(tree)
    cdef const double* scales = tree.problem.target.scales.data()
    cdef Py_ssize_t i, first, n = nodes.size()
    cdef vector[double] weights, values
    with nogil:
        weights.resize(n)
        values.resize(n)
        for i in range(n):
            weights[i] = tree.counts(nodes[i])[0] * scales[0] + tree.counts(nodes[i])[1] * scales[1]
        for first from 0 <= first < table.shape[1] by 2:
            for i in range(n):
                values[i] = table[i, first + 1]
            pooler.make_monotone(nodes, weights.data(), values.data())
            for i in range(n):
                table[i, first], table[i, first + 1] = 1 - values[i], values[i]
    return 0


cdef void hold_down_unseen(Problem problem, const double* rows, double* masses) noexcept nogil:
    """Keep smoothing from making a node predict a class of which it has no row."""
    cdef const double* costs = problem.target.costs.data()
    cdef double best_seen = 0
    cdef int c
    for c in range(problem.target.n_classes):
        if reaches(rows[c], 0.5):
            best_seen = max(best_seen, costs[c] * masses[c])
    for c in range(problem.target.n_classes if best_seen else 0):
        if not reaches(rows[c], 0.5) and costs[c] * masses[c] > UNSEEN_LIMIT * best_seen:
            masses[c] = UNSEEN_LIMIT * best_seen / costs[c]


cdef void pass_masses(
    Problem problem, double smoothing, double distrust, const double* above, const double* counts,
    const double* masses, double* out,
) noexcept nogil:
    """Give a node its part of each class's mass at its parent.

    Each class has `smoothing` extra rows that divide as all rows do, and so does the part
    `distrust` of its mass. A class with few rows at the parent is thus trusted little, as is a
    weak test, and no class's total mass changes.
    """
    cdef double part, extra = smoothing * problem.target.design_effect
    cdef int c, k = problem.target.n_classes
    cdef double share = total(counts, k) / total(above, k)
    for c in range(k):
        part = (counts[c] + extra * share) / (above[c] + extra) if masses[c] else 0
        out[c] = masses[c] * (part + distrust * (share - part))
