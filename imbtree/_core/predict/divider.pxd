cimport cython
from libcpp.vector cimport vector

from ..data.table cimport Table
from .forest cimport Forest, Step
from .predictor cimport Predictor

cdef enum:
    DIVIDED_ROWS = 4096  # at a time, so that their values stay in cache

cdef struct Group:  # the rows at a node, as a range of `rows`
    int node, start, size


cdef bint suits_division(Forest forest, Table table, double rows_per_node) noexcept


@cython.final
cdef class Divider:
    cdef Predictor predictor
    cdef Forest forest
    cdef Table table
    cdef vector[int] rows, spare, branches, starts
    cdef vector[int] undecided  # rows for which some test has no single answer
    cdef vector[Group] waiting

    cdef int predict(self, Py_ssize_t first, Py_ssize_t stop, double* out) except -1 nogil
    cdef int divide_block(self, Py_ssize_t start, Py_ssize_t n, double* out) except -1 nogil
    cdef int divide_in_two(self, const Step* step, Group group) except -1 nogil
    cdef int divide_by_level(self, const Step* step, Group group) except -1 nogil
