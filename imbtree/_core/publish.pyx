"""Turns a pruned draft into the arrays of a fitted tree."""

from libc.math cimport INFINITY, fabs, nextafter, nextafterf, rint
from libcpp.vector cimport vector

from .common cimport EPSILON, THRESHOLD, exceeds, total
from .draft cimport Test
from .problem cimport Problem

import numpy as np


cdef dict publish(Draft draft):
    """Number the nodes breadth first, which does not depend on the order of growth."""
    cdef vector[int] nodes, parents
    draft.list_subtree(0, nodes)
    return describe_tests(draft, nodes, parents) | describe_counts(draft, nodes, parents)


cdef dict describe_tests(Draft draft, vector[int]& nodes, vector[int]& parents):
    cdef Py_ssize_t i, j, n = nodes.size(), n_listed = 0
    cdef const Test* test
    for i in range(n):
        n_listed += draft.nodes[nodes[i]].test.n_listed
    fields, listing = np.empty((5, n), np.int32), np.empty((2, n_listed), np.int32)
    bounds = np.empty((2, n))
    cdef int[:, ::1] structure = fields, levels = listing
    cdef double[::1] thresholds = bounds[0], cutoffs = bounds[1]
    n_listed = 0
    parents.push_back(0)
    for i in range(n):
        test = &draft.nodes[nodes[i]].test
        structure[0, i], structure[1, i] = test.kind, test.n_branches
        structure[2, i] = test.n_listed
        if test.n_branches:
            structure[3, i], structure[4, i] = test.column, parents.size()
            thresholds[i] = test.threshold
        else:  # scikit-learn's marks
            structure[3, i], structure[4, i], thresholds[i] = -2, -1, -2
        cutoffs[i] = cutoff(test) if test.kind == THRESHOLD else thresholds[i]
        parents.resize(parents.size() + test.n_branches, i)
        for j in range(test.n_listed):
            levels[0, n_listed] = draft.listed_by(nodes[i])[j] >> 1
            levels[1, n_listed] = draft.listed_by(nodes[i])[j] & 1
            n_listed += 1
    return dict(
        kind=fields[0], n_children=fields[1], n_listed=fields[2], feature=fields[3],
        first_child=fields[4], threshold=bounds[0], cutoff=bounds[1], listed_levels=listing[0],
        listed_branches=listing[1],
    )


cdef double cutoff(const Test* test) noexcept nogil:
    """The greatest double that rounds to the same float32 as the threshold.

    A reading and its float32 copy then go the same way. The threshold stands if that would move
    a training row, or if it is a short binary fraction, which both types hold exactly.
    """
    cdef double threshold = test.threshold
    if fabs(threshold) >= 1 << 23 or rint(threshold * 1024) == threshold * 1024:
        return threshold
    cdef float rounded = <float>threshold
    cdef double edge = (<double>rounded + <double>nextafterf(rounded, INFINITY)) / 2
    if <float>edge != rounded:
        edge = nextafter(edge, -INFINITY)
    return edge if edge < test.ceiling else threshold


cdef dict describe_counts(Draft draft, vector[int]& nodes, vector[int]& parents):
    cdef Problem problem = draft.problem
    cdef Py_ssize_t i, c, n = nodes.size(), k = problem.n_classes
    fields, tables = np.zeros((3, n)), np.empty((2 + problem.rules.laplace, n, k))
    cdef double[:, ::1] measures = fields
    cdef double[:, :, ::1] by_class = tables
    cdef const double* counts
    cdef const double* above
    cdef double weight, size
    with nogil:
        for i in range(n):
            counts, above = draft.counts(nodes[i]), draft.counts(nodes[parents[i]])
            measures[0, i] = weight = problem.weigh(counts)
            measures[1, i] = share_of_missing(draft, nodes[i], nodes[parents[i]])
            measures[2, i] = problem.impurity(counts) / weight if weight >= EPSILON else 0
            for c in range(k):
                by_class[0, i, c] = by_class[1, i, c] = counts[c]
            if total(counts, k) < EPSILON:  # an empty leaf answers as its parent does
                counts = above
            if i and (counts == above or problem.rules.smoothing):
                pass_masses(problem, above, counts, &by_class[1, parents[i], 0], &by_class[1, i, 0])
            for c in range(k if problem.rules.laplace else 0):
                by_class[2, i, c] = (counts[c] + 1) / (total(counts, k) + k)
        for i in range(n):
            size = total(&by_class[1, i, 0], k)
            for c in range(k):
                by_class[1, i, c] /= size
    scores = tables[1]
    return dict(
        weighted_n_node_samples=fields[0], share=fields[1], unlisted_share=fields[1],
        impurity=fields[2], counts=tables[0],
        scores=scores, probabilities=tables[2] if problem.rules.laplace else scores,
    )


cdef double share_of_missing(Draft draft, int node, int parent) noexcept nogil:
    cdef double size = total(draft.counts(node), draft.n_classes), first_size, second_size
    cdef int first = draft.first_child(parent)
    if draft.problem.rules.whole_missing and node != parent:
        first_size = total(draft.counts(first), draft.n_classes)
        second_size = total(draft.counts(first + 1), draft.n_classes)
        return node == first + exceeds(second_size, first_size)
    return size / total(draft.counts(parent), draft.n_classes) if size >= EPSILON else 0


cdef void pass_masses(
    Problem problem, const double* above, const double* counts, const double* masses, double* out
) noexcept nogil:
    """Give a node its part of each class's mass at its parent.

    Each class has `smoothing` extra rows that divide as all rows do. So a class with few rows at
    the parent is trusted little, and no class's total mass changes.
    """
    cdef double extra = problem.rules.smoothing
    cdef double share = total(counts, problem.n_classes) / total(above, problem.n_classes)
    cdef int c
    for c in range(problem.n_classes):
        out[c] = masses[c] * (counts[c] + extra * share) / (above[c] + extra) if masses[c] else 0
