"""Turns a pruned draft into the arrays of a fitted tree."""

from libcpp.vector cimport vector

from .common cimport EPSILON, total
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
    threshold = np.empty(n)
    cdef int[:, ::1] structure = fields, levels = listing
    cdef double[::1] thresholds = threshold
    n_listed = 0
    parents.push_back(0)
    for i in range(n):
        test = &draft.nodes[nodes[i]].test
        structure[0, i], structure[1, i], structure[2, i] = test.kind, test.n_branches, test.n_listed
        if test.n_branches:
            structure[3, i], structure[4, i] = test.column, parents.size()
            thresholds[i] = test.threshold
        else:  # scikit-learn's marks
            structure[3, i], structure[4, i], thresholds[i] = -2, -1, -2
        parents.resize(parents.size() + test.n_branches, i)
        for j in range(test.n_listed):
            levels[0, n_listed] = draft.listed_by(nodes[i])[j] >> 1
            levels[1, n_listed] = draft.listed_by(nodes[i])[j] & 1
            n_listed += 1
    return dict(
        kind=fields[0], n_children=fields[1], n_listed=fields[2], feature=fields[3],
        first_child=fields[4], threshold=threshold, listed_levels=listing[0],
        listed_branches=listing[1],
    )


cdef dict describe_counts(Draft draft, vector[int]& nodes, vector[int]& parents):
    cdef Problem problem = draft.problem
    cdef Py_ssize_t i, c, n = nodes.size(), k = problem.n_classes
    fields, tables = np.zeros((3, n)), np.empty((2 + problem.rules.laplace, n, k))
    cdef double[:, ::1] measures = fields
    cdef double[:, :, ::1] by_class = tables
    cdef const double* counts
    cdef double weight, size, smoothing
    with nogil:
        for i in range(n):
            counts = draft.counts(nodes[i])
            measures[0, i] = weight = problem.weigh(counts)
            if weight >= EPSILON:
                measures[2, i] = problem.impurity(counts) / weight
            size, smoothing = total(counts, k), problem.rules.smoothing
            for c in range(k):
                by_class[0, i, c] = counts[c]
            if size < EPSILON:  # an empty leaf answers as its parent does
                for c in range(k):
                    by_class[1, i, c] = by_class[1, parents[i], c]
                    if problem.rules.laplace:
                        by_class[2, i, c] = by_class[2, parents[i], c]
                continue
            measures[1, i] = size / total(draft.counts(nodes[parents[i]]), k)
            for c in range(k):
                by_class[1, i, c] = counts[c] / size
                if i:
                    by_class[1, i, c] = (
                        (counts[c] + smoothing * by_class[1, parents[i], c]) / (size + smoothing)
                    )
                if problem.rules.laplace:
                    by_class[2, i, c] = (counts[c] + 1) / (size + k)
    scores = tables[1]
    return dict(
        weighted_n_node_samples=fields[0], share=fields[1], impurity=fields[2], counts=tables[0],
        scores=scores, probabilities=tables[2] if problem.rules.laplace else scores,
    )
