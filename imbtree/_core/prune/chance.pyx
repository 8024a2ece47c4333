"""Weighs what a tree's tests have found against what such a search finds in pure noise."""

from libc.limits cimport INT_MAX
from libc.math cimport ceil
from libcpp.vector cimport vector

from ..platform.common cimport EPSILON, information, log_2, total

# docs/method.md has the reasons. They were set on shuffled labels, and checked on the benchmark.
cdef double FREE_BITS = 1
cdef double USUAL_MINORITY = 16
cdef double LEAST_CHARGE = 3
cdef double SURPLUS_UNIT = 2
cdef double DOUBT = 0.5


cdef int leaves_earned(TreeBuilder tree) except -1 nogil:
    """How many leaves the evidence can bear: one on noise, and soon any number on a signal.

    The evidence is the most bits that any subtree from the root saves beyond chance.
    """
    cdef vector[double] surplus
    cdef vector[int] nodes
    cdef Py_ssize_t i
    cdef int node, child
    cdef double bits, charge
    tree.list_subtree(0, nodes)
    surplus.resize(tree.nodes.size())
    for i in reversed(range(<Py_ssize_t>nodes.size())):
        node = nodes[i]
        if tree.is_leaf(node):
            continue
        charge = tree.nodes[node].test.chance_bits - FREE_BITS
        if node:  # cuts together can fence in any run of rows, and a large minority has many runs
            charge += log_2(max(minority(tree, node), 1) / USUAL_MINORITY)
            charge = max(charge, LEAST_CHARGE)
        bits = saved_bits(tree, node) - charge
        for child in range(tree.first_child(node), tree.end_child(node)):
            bits += surplus[child]
        surplus[node] = max(bits, 0)
    bits = surplus[0] / SURPLUS_UNIT
    return <int>min(1 + ceil(bits * bits - EPSILON), INT_MAX)


cdef double doubt(TreeBuilder tree, int node) noexcept nogil:
    """How far to distrust a node's test: near 0 if it saves far more bits than chance would."""
    cdef double chance = DOUBT * tree.nodes[node].test.chance_bits
    if chance == 0:
        return 0
    return chance / (chance + max(saved_bits(tree, node), 0))


cdef double minority(TreeBuilder tree, int node) noexcept nogil:
    """The rows outside a node's largest class."""
    cdef const double* rows = tree.rows(node)
    cdef double largest = 0
    cdef int c
    for c in range(tree.n_classes):
        largest = max(largest, rows[c])
    return total(rows, tree.n_classes) - largest


cdef double saved_bits(TreeBuilder tree, int node) noexcept nogil:
    """The evidence for a test: on the rows themselves, or on their weights if that is more."""
    cdef double on_rows = information(tree.rows(node), tree.n_classes)
    cdef double on_weights = information(tree.counts(node), tree.n_classes)
    cdef int child
    for child in range(tree.first_child(node), tree.end_child(node)):
        on_rows -= information(tree.rows(child), tree.n_classes)
        on_weights -= information(tree.counts(child), tree.n_classes)
    # A test can single out heavy rows, which the table's design effect allows for only in part.
    return max(on_rows, on_weights / 3 / tree.problem.target.design_effect)
