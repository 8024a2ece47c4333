cimport cython
from libc.stdint cimport uint8_t
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..platform.common cimport LEAF


cdef struct Test:
    int kind
    int column
    int n_branches
    int n_listed  # SUBSET: how many levels it lists
    Py_ssize_t first_listed
    double threshold  # EQUALS: the level
    double ceiling  # THRESHOLD: no training row of the second branch lies below it
    double chance_bits  # what the best of so many tests would save on noise
    int gap_branch  # of a missing value; -1 for all branches in part
    int unlisted_branch  # the same for a level that a SUBSET does not list

cdef struct Node:
    Test test
    int first_child  # children are adjacent, and come after their parent

cdef struct HeldRange:  # a node's part of the held rows
    Py_ssize_t start
    int n_own
    int size  # with those of its descendants, which follow its own once they are lined up


@cython.final
cdef class TreeBuilder:
    cdef Problem problem
    cdef int n_classes
    cdef vector[Node] nodes
    cdef vector[double] all_counts
    cdef vector[double] all_rows  # the same in rows, if the problem has uneven rows
    cdef vector[int] listed  # the levels of SUBSET tests, ascending, as 2 * level + branch
    # For subtree raising, each row is held by the first node that cannot send it on whole:
    # its leaf, or a test whose value it lacks.
    cdef vector[int] held
    cdef vector[HeldRange] held_ranges  # by node
    cdef vector[uint8_t] is_split  # by row, until the tree is grown: a test holds it
    cdef bint has_fragments  # some row is held by a test
    cdef mutex lock

    cdef int add_root(self, const double* counts) except -1 nogil
    cdef int split(
        self, int node, Test test, const int* listed, const double* counts, const double* rows
    ) except -1 nogil
    cdef int hold(self, int node, vector[int]& rows, bint any_split) except -1 nogil
    cdef int add_held(self, int node, vector[int]& rows) except -1 nogil
    cdef int line_up(self, int top, Py_ssize_t start) except -1 nogil
    cdef int list_subtree(self, int top, vector[int]& found) except -1 nogil
    cdef void cut_back(self, int node) noexcept nogil

    cdef inline double* counts(self, Py_ssize_t node) noexcept nogil:
        return &self.all_counts[node * self.n_classes]

    cdef inline double* rows(self, Py_ssize_t node) noexcept nogil:
        return self.counts(node) if self.all_rows.empty() else &self.all_rows[node * self.n_classes]

    cdef inline bint is_leaf(self, Py_ssize_t node) noexcept nogil:
        return self.nodes[node].test.kind == LEAF

    cdef inline int first_child(self, Py_ssize_t node) noexcept nogil:
        return self.nodes[node].first_child

    cdef inline int end_child(self, Py_ssize_t node) noexcept nogil:
        return self.nodes[node].first_child + self.nodes[node].test.n_branches

    cdef inline const int* listed_by(self, Py_ssize_t node) noexcept nogil:
        return self.listed.data() + self.nodes[node].test.first_listed

    cdef inline const int* held_by(self, Py_ssize_t node) noexcept nogil:
        return self.held.data() + self.held_ranges[node].start
