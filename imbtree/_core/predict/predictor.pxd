cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from ..data.table cimport Table
from ..platform.interrupt cimport Interrupt
from .forest cimport Forest, Step

cdef enum:
    POOL = 128  # cursors under way at a time; their rows stay in the first-level cache

cdef struct Cursor:  # a row, or a fragment of one, on its way down
    uint32_t place
    uint32_t row
    double weight


@cython.final
cdef class Predictor:
    cdef Forest forest
    cdef Table table
    cdef Interrupt interrupt
    cdef bytearray memory
    cdef uint64_t* block
    cdef vector[Cursor] waiting
    cdef vector[uint32_t] written  # the block's cells that hold stored values of a sparse table

    cdef int average(
        self, Py_ssize_t first, Py_ssize_t stop, double* out, const double* costs,
        const int* tie_order,
    ) except -1 nogil
    cdef int walk_listed(self, const int* rows, Py_ssize_t n_rows, double* out) except -1 nogil
    cdef int reach(self, vector[Cursor]& found) except -1 nogil
    cdef int load(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil
    cdef void put_keys(
        self, Py_ssize_t slot, Py_ssize_t first, const double* values, Py_ssize_t n
    ) noexcept nogil
    cdef int scatter(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil
    cdef int walk(
        self, uint32_t root, Py_ssize_t n_rows, double* out, vector[Cursor]* found
    ) except -1 nogil
    cdef void descend(
        self, uint32_t root, int depth, Py_ssize_t n_rows, double* out
    ) noexcept nogil
    cdef int fork(self, const Step* step, Cursor cursor) except -1 nogil
