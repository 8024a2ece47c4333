cimport cython
from libcpp.vector cimport vector

from .forest cimport Forest
from .table cimport Table
from .watch cimport Watch


cdef struct Walker:  # a row, or a fragment of one, on its way down
    int place
    int row
    double weight


@cython.final
cdef class Walk:
    cdef Forest forest
    cdef Table table
    cdef Watch watch
    cdef Py_ssize_t block_rows, stride
    cdef vector[double] block  # [slot][stride]
    cdef vector[Walker] walkers, waiting
    cdef vector[int] active

    cdef int average(
        self, Py_ssize_t first, Py_ssize_t stop, double* out, const double* costs,
        const int* tie_order,
    ) except -1 nogil
    cdef int reach(self, vector[Walker]& found) except -1 nogil
    cdef int load(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil
    cdef void scatter(self, Py_ssize_t start, Py_ssize_t n, bint erase) noexcept nogil
    cdef int walk(self, int root, Py_ssize_t n, double* out, vector[Walker]* found) except -1 nogil
    cdef void descend(self, Py_ssize_t n) noexcept nogil
    cdef int fork(self, Walker walker) except -1 nogil
