cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from ..data.ranks cimport RankedTable
from ..grow.builder cimport TreeBuilder


cdef struct Step:  # a leaf leads back to itself
    int place  # of its column
    int first_child
    Py_ssize_t branches  # where a bin's branch is, less the bin


@cython.final
cdef class LeafFinder:
    cdef RankedTable ranks
    cdef TreeBuilder tree
    cdef int root, depth
    cdef vector[Step] steps
    cdef vector[int] depths
    cdef vector[uint8_t] branches

    cdef int load(self, int root) except -1 nogil
    cdef void find(self, const int* rows, Py_ssize_t n, int* leaves) noexcept nogil
    cdef int follow_stored_values(self, int row) noexcept nogil
