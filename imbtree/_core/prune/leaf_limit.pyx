"""Cuts a tree back to a number of leaves."""

from libc.math cimport INFINITY
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from ..platform.vectors cimport enqueue, refill
from .risk cimport leaf_risk


cdef int keep_best_splits(TreeBuilder tree, Py_ssize_t max_leaves) except -1 nogil:
    """Keep what best-first growth would make. A node's test does not depend on that order."""
    cdef priority_queue[pair[double, int]] frontier
    cdef Py_ssize_t n_leaves = 1
    cdef int node, child, grandchild, place
    cdef double decrease
    # The place in a breadth-first listing settles ties: node numbers depend on the threads.
    cdef vector[int] nodes
    nodes.push_back(0)
    enqueue(frontier, pair[double, int](0, 0))
    while not frontier.empty():
        node = nodes[-frontier.top().second]
        frontier.pop()
        if tree.is_leaf(node) or n_leaves + tree.nodes[node].test.n_branches - 1 > max_leaves:
            tree.cut_back(node)
            continue
        n_leaves += tree.nodes[node].test.n_branches - 1
        for child in range(tree.first_child(node), tree.end_child(node)):
            decrease, place = tree.problem.impurity(tree.counts(child)), nodes.size()
            for grandchild in range(tree.first_child(child), tree.end_child(child)):
                decrease -= tree.problem.impurity(tree.counts(grandchild))
            nodes.push_back(child)
            enqueue(frontier, pair[double, int](decrease, -place))
    return 0


cdef int keep_least_risk(TreeBuilder tree, Py_ssize_t max_leaves) except -1 nogil:
    """Keep the subtree of a binary tree that has the least risk with just so many leaves."""
    cdef vector[vector[double]] risks  # by node, with 1, 2, ... leaves under it
    cdef vector[vector[int]] first_leaves  # how many of those the first child has
    cdef vector[int] nodes, n_leaves
    cdef Py_ssize_t i, a, b, n_first, n_second
    cdef int node, first
    cdef double risk
    tree.list_subtree(0, nodes)
    if <Py_ssize_t>nodes.size() < 2 * max_leaves:
        return 0
    risks.resize(tree.nodes.size())
    first_leaves.resize(tree.nodes.size())
    for i in reversed(range(<Py_ssize_t>nodes.size())):
        tree.problem.interrupt.poll()
        node, first, n_first, n_second = nodes[i], tree.first_child(nodes[i]), 0, 1
        if not tree.is_leaf(node):
            n_first, n_second = risks[first].size(), risks[first + 1].size()
        refill(risks[node], min(n_first + n_second, max_leaves), INFINITY)
        first_leaves[node].resize(risks[node].size())
        risks[node][0] = leaf_risk(tree.problem, tree.counts(node))
        for a in range(n_first):
            for b in range(min(n_second, max_leaves - 1 - a)):
                risk = risks[first][a] + risks[first + 1][b]
                if risk < risks[node][a + b + 1]:
                    risks[node][a + b + 1], first_leaves[node][a + b + 1] = risk, a + 1
    n_leaves.resize(tree.nodes.size())
    n_leaves[0] = max_leaves
    for node in nodes:
        if n_leaves[node] > 1:
            first = tree.first_child(node)
            n_leaves[first] = first_leaves[node][n_leaves[node] - 1]
            n_leaves[first + 1] = n_leaves[node] - n_leaves[first]
        else:
            tree.cut_back(node)
    return 0
