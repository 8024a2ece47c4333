cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from .table cimport Table


cdef struct Step:  # a test, followed in memory by where each of its branches leads
    double threshold
    uint32_t slot  # of its column in a block
    uint32_t level_mask  # all ones if the level picks the branch


cdef inline int* targets_of(const Step* step) noexcept nogil:
    """Where each branch leads. Index -1 is for a missing value."""
    return <int*>(step + 1) + 1


cdef struct Fork:  # what it takes to pass a test that a step cannot answer
    int first_child, n_children
    int kind
    uint32_t slot
    Py_ssize_t first_listed, n_listed


@cython.final
cdef class Forest:
    cdef readonly Py_ssize_t n_outputs
    cdef readonly object needed
    cdef vector[int] n_levels
    cdef vector[int] columns  # the tested ones, by slot
    cdef vector[int] slots  # by column; -1 if untested
    # A place is the index of a step, or ~(2 * node) for a leaf, or ~(2 * node + 1) for a fork.
    cdef vector[double] steps
    cdef vector[int] roots
    # By node, all trees one after another.
    cdef vector[int] places
    cdef vector[Fork] forks
    cdef vector[double] shares
    cdef vector[double] values
    cdef vector[int] listed  # as 2 * level + branch

    cdef int add_tree(self, tree, node_values) except -1
    cdef int add_step(self, int node, double threshold) except -1 nogil
    cdef void link_step(self, int node) noexcept nogil
    cdef int check(self, Table table) except -1
