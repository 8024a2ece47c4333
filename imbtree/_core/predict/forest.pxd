cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from ..data.table cimport Table
from ..platform.common cimport ordered_bits


# A node as prediction reads it. A row's key picks target min(key, cap) + (key > threshold):
# 0 if the value is missing, else 1 + the branch of a numeric test or 1 + the level's code.
# A leaf, and a test that has no single answer, lead back to themselves.
cdef struct Step:
    uint64_t threshold
    uint32_t offset  # of its column in a block
    uint32_t cap
    int node  # its complement at a test
    uint32_t targets[1]  # more follow a test; a leaf is followed by its values

cdef struct Fork:  # what it takes to pass a test that a step cannot answer
    int first_child, n_children
    int kind
    int n_levels
    Py_ssize_t first_listed, n_listed


cdef inline uint32_t* targets_of(const Step* step) noexcept nogil:
    return <uint32_t*>(step + 1) - 1


cdef inline uint64_t numeric_key(double value) noexcept nogil:
    return ordered_bits(value) if value == value else 0


@cython.final
cdef class Forest:
    cdef readonly Py_ssize_t n_outputs
    cdef readonly object needed
    cdef vector[int] n_levels
    cdef vector[int] columns  # the tested ones, by slot
    cdef vector[int] slots  # by column; -1 if untested
    cdef Py_ssize_t block_rows, stride  # a block of keys is [slot][stride]
    cdef vector[uint64_t] steps  # a place is an index into this
    cdef vector[uint32_t] roots
    cdef vector[int] depths  # of each tree; -1 if a row may need more than steps to reach its leaf
    cdef bint is_sum  # the trees' values are added up, and one set of arrays may hold many trees
    # By node, all trees one after another.
    cdef vector[uint32_t] places
    cdef vector[Fork] forks
    cdef vector[double] shares, unlisted_shares
    cdef vector[int] listed  # as 2 * level + branch

    cdef int add_tree(self, tree, node_values) except -1
    cdef Step* add_step(self, Py_ssize_t n_more_words) except NULL nogil
    cdef int add_test(self, int column, double threshold) except -1 nogil
    cdef int measure_depths(self) except -1 nogil
    cdef int link(self) except -1 nogil
    cdef uint32_t whole_target(self, Py_ssize_t node, vector[double]& shares) noexcept nogil
    cdef int check(self, Table table) except -1

    cdef inline Step* step_at(self, Py_ssize_t place) noexcept nogil:
        return <Step*>&self.steps[place]
