"""Turns a pruned tree into the arrays of a fitted tree."""

from libcpp.algorithm cimport copy_n

from ..data.problem cimport Problem
from ..grow.builder cimport Test
from ..platform.common cimport EPSILON, PRESENCE, SUBSET, THRESHOLD, total
from ..platform.thresholds cimport cutoff_for
from .estimates cimport estimate

import numpy as np


cdef dict to_arrays(TreeBuilder tree, smoothings):
    """Number the nodes breadth first, which does not depend on the order of growth.

    Given `smoothings`, the scores have the classes' columns once for each of them.
    """
    cdef vector[int] nodes, parents
    tree.list_subtree(0, nodes)
    arrays = describe_tests(tree, nodes, parents) | describe_counts(tree, nodes, parents)
    scores = estimate(tree, nodes, parents, smoothings or [tree.problem.finish.smoothing])
    arrays["scores"] = arrays["probabilities"] = scores
    if tree.problem.finish.laplace:
        counts = arrays["counts"]
        is_empty = counts.sum(axis=1, keepdims=True) < EPSILON
        counts = np.where(is_empty, counts[list(parents)], counts) + 1
        arrays["probabilities"] = counts / counts.sum(axis=1, keepdims=True)
    return arrays


cdef dict describe_trees(TreeBuilder tree, vector[int]& nodes):
    """The tests and counts of some trees, whose nodes are listed one tree after another."""
    cdef vector[int] parents
    return describe_tests(tree, nodes, parents) | describe_counts(tree, nodes, parents)


cdef dict describe_tests(TreeBuilder tree, vector[int]& nodes, vector[int]& parents):
    cdef Py_ssize_t i, j, n = nodes.size(), n_listed = 0
    cdef const Test* test
    for i in range(n):
        n_listed += tree.nodes[nodes[i]].test.n_listed
    fields, listing = np.empty((5, n), np.int32), np.empty((2, n_listed), np.int32)
    bounds = np.empty((2, n))
    cdef int[:, ::1] structure = fields, levels = listing
    cdef double[::1] thresholds = bounds[0], cutoffs = bounds[1]
    n_listed = 0
    for i in range(n):
        if i == <Py_ssize_t>parents.size():  # a root
            parents.push_back(i)
        test = &tree.nodes[nodes[i]].test
        structure[0, i], structure[1, i] = test.kind, test.n_branches
        structure[2, i] = test.n_listed
        if test.n_branches:
            structure[3, i], structure[4, i] = test.column, parents.size()
            thresholds[i] = test.threshold
        else:  # scikit-learn's marks
            structure[3, i], structure[4, i], thresholds[i] = -2, -1, -2
        cutoffs[i] = thresholds[i]
        if test.kind == THRESHOLD:
            cutoffs[i] = cutoff_for(test.threshold, test.ceiling)
        parents.resize(parents.size() + test.n_branches, i)
        for j in range(test.n_listed):
            levels[0, n_listed] = tree.listed_by(nodes[i])[j] >> 1
            levels[1, n_listed] = tree.listed_by(nodes[i])[j] & 1
            n_listed += 1
    return dict(
        kind=fields[0], n_children=fields[1], n_listed=fields[2], feature=fields[3],
        first_child=fields[4], threshold=bounds[0], cutoff=bounds[1], listed_levels=listing[0],
        listed_branches=listing[1],
    )


cdef dict describe_counts(TreeBuilder tree, vector[int]& nodes, vector[int]& parents):
    cdef Problem problem = tree.problem
    cdef Py_ssize_t i, n = nodes.size(), k = problem.target.n_classes
    fields, table, weighted = np.empty((4, n)), np.empty((n, k)), np.empty((n, k))
    cdef double[:, ::1] measures = fields, rows = table, weights = weighted
    cdef const Test* test
    cdef double weight, impurity
    cdef int node, parent
    with nogil:
        for i in range(n):
            node, parent = nodes[i], nodes[parents[i]]
            test = &tree.nodes[parent].test
            measures[0, i] = weight = problem.target.weigh(tree.counts(node))
            impurity = problem.impurity(tree.counts(node))
            measures[1, i] = impurity / weight if weight >= EPSILON else 0
            measures[2, i] = measures[3, i] = share_of(tree, node, parent, test.gap_branch)
            if test.kind == SUBSET or test.kind == PRESENCE:
                measures[3, i] = share_of(tree, node, parent, test.unlisted_branch)
            copy_n(tree.rows(node), k, &rows[i, 0])
            copy_n(tree.counts(node), k, &weights[i, 0])
    return dict(
        weighted_n_node_samples=fields[0], impurity=fields[1], share=fields[2],
        unlisted_share=fields[3], counts=table, weights=weighted,
    )


cdef double share_of(TreeBuilder tree, int node, int parent, int branch) noexcept nogil:
    """A node's part of a row that takes one branch of its parent or, if that is negative, all."""
    cdef double size = total(tree.counts(node), tree.n_classes)
    if branch >= 0 and node != parent:
        return node == tree.first_child(parent) + branch
    return size / total(tree.counts(parent), tree.n_classes) if size >= EPSILON else 0
