"""Weighs what a tree's tests have found against what such a search finds in pure noise."""

from libc.limits cimport INT_MAX
from libc.math cimport ceil
from libcpp.vector cimport vector

from .common cimport EPSILON, information, log_2, total

# docs/method.md has the reasons. They were set on shuffled labels, and checked on the benchmark.
cdef double FREE_BITS = 1
cdef double USUAL_MINORITY = 16
cdef double LEAST_CHARGE = 3
cdef double SURPLUS_UNIT = 2
cdef double DOUBT = 0.5


cdef int leaves_earned(Draft draft) except -1 nogil:
    """How many leaves the evidence can bear: one on noise, and soon any number on a signal.

    The evidence is the most bits that any subtree from the root saves beyond chance.
    """
    cdef vector[double] surplus
    cdef vector[int] nodes
    cdef Py_ssize_t i
    cdef int node, child
    cdef double bits, charge
    draft.list_subtree(0, nodes)
    surplus.resize(draft.nodes.size())
    for i in reversed(range(<Py_ssize_t>nodes.size())):
        node = nodes[i]
        if draft.is_leaf(node):
            continue
        charge = draft.nodes[node].test.chance_bits - FREE_BITS
        if node:  # cuts together can fence in any run of rows, and a large minority has many runs
            charge += log_2(max(minority(draft, node), 1) / USUAL_MINORITY)
            charge = max(charge, LEAST_CHARGE)
        bits = saved_bits(draft, node) - charge
        for child in range(draft.first_child(node), draft.end_child(node)):
            bits += surplus[child]
        surplus[node] = max(bits, 0)
    bits = surplus[0] / SURPLUS_UNIT
    return <int>min(1 + ceil(bits * bits - EPSILON), INT_MAX)


cdef double doubt(Draft draft, int node) noexcept nogil:
    """How far to distrust a node's test: near 0 if it saves far more bits than chance would."""
    cdef double chance = DOUBT * draft.nodes[node].test.chance_bits
    if chance == 0:
        return 0
    return chance / (chance + max(saved_bits(draft, node), 0))


cdef double minority(Draft draft, int node) noexcept nogil:
    """The rows outside a node's largest class."""
    cdef const double* rows = draft.rows(node)
    cdef double largest = 0
    cdef int c
    for c in range(draft.n_classes):
        largest = max(largest, rows[c])
    return total(rows, draft.n_classes) - largest


cdef double saved_bits(Draft draft, int node) noexcept nogil:
    """The evidence for a test: on the rows themselves, or on their weights if that is more."""
    cdef double on_rows = information(draft.rows(node), draft.n_classes)
    cdef double on_weights = information(draft.counts(node), draft.n_classes)
    cdef int child
    for child in range(draft.first_child(node), draft.end_child(node)):
        on_rows -= information(draft.rows(child), draft.n_classes)
        on_weights -= information(draft.counts(child), draft.n_classes)
    # A test can single out heavy rows, which the table's design effect allows for only in part.
    return max(on_rows, on_weights / 3 / draft.problem.rules.design_effect)
