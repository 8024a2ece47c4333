cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from .forest cimport Forest, Step
from .table cimport Table
from .watch cimport Watch

cdef enum:
    POOL = 128  # walkers under way at a time; their rows stay in the first-level cache

cdef struct Walker:  # a row, or a fragment of one, on its way down
    uint32_t place
    uint32_t row
    double weight


@cython.final
cdef class Walk:
    cdef Forest forest
    cdef Table table
    cdef Watch watch
    cdef bytearray memory
    cdef uint64_t* block
    cdef vector[Walker] waiting
    cdef vector[uint32_t] written  # the block's cells that hold stored values of a sparse table

    cdef int average(
        self, Py_ssize_t first, Py_ssize_t stop, double* out, const double* costs,
        const int* tie_order,
    ) except -1 nogil
    cdef int reach(self, vector[Walker]& found) except -1 nogil
    cdef int load(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil
    cdef int scatter(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil
    cdef int walk(
        self, uint32_t root, Py_ssize_t n_rows, double* out, vector[Walker]* found
    ) except -1 nogil
    cdef int fork(self, const Step* step, Walker walker) except -1 nogil
