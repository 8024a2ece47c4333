cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..data.target cimport Target
from .builder cimport Test


cdef cppclass RowSet:  # the rows and fragments of rows at a node, grouped by class
    vector[int] rows
    vector[double] weights  # empty if all are 1
    vector[int] starts  # class c is rows[starts[c]:starts[c + 1]]


cdef inline const double* weights_of(RowSet* row_set) noexcept nogil:
    return row_set.weights.data() if not row_set.weights.empty() else NULL


cdef int add_rows(Problem problem, RowSet* row_set, const int* rows, Py_ssize_t n) except -1 nogil
cdef void count_classes(RowSet* row_set, double* counts) noexcept nogil


@cython.final
cdef class Router:
    cdef Problem problem
    cdef Target target
    cdef int n_branches
    # Branch number `n_branches` stands for "missing" in all of these.
    cdef vector[int] branches  # of each item
    cdef vector[double] counts  # [branch][class]
    cdef vector[double] row_counts  # the same in rows, whatever they weigh
    cdef vector[Py_ssize_t] sizes  # items in each branch
    cdef vector[double] shares
    cdef vector[int] level_branches
    cdef vector[int] cursors
    cdef vector[uint8_t] detours  # by row: its branch XOR the larger one; 0 between calls

    cdef int route(
        self, const Test* test, const int* listed, const int* rows, Py_ssize_t n
    ) except -1 nogil
    cdef int divide_listed(
        self, const uint32_t* entries, Py_ssize_t n_first, RowSet* items
    ) except -1 nogil
    cdef int add_up(self, RowSet* items) except -1 nogil
    cdef int divide(self, const Test* test, const int* listed, RowSet* items) except -1 nogil
    cdef int list_missing(self, RowSet* items, vector[int]& rows) except -1 nogil
    cdef int share_missing(self, Test* test, RowSet* items) except -1 nogil
    cdef int count_rows(self, RowSet* items) except -1 nogil
    cdef int usual_branch(self, RowSet* items) noexcept nogil
    cdef void join_missing(self, int branch) noexcept nogil
    cdef Py_ssize_t size_of(self, int branch) noexcept nogil
    cdef int partition(self, RowSet* items, RowSet** children) except -1 nogil
    cdef int partition_many(self, RowSet* items, RowSet** children) except -1 nogil
