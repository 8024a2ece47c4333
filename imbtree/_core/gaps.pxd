cimport cython
from libcpp.vector cimport vector

from .bud cimport Bud, Offer
from .problem cimport Problem
from .score cimport Scorer


@cython.final
cdef class GapSearch:
    cdef Problem problem
    cdef Scorer column  # holds the known rows of the column in hand, and its best first side
    cdef Scorer whole  # rates tests on all the node's rows
    cdef vector[double] counts, rest

    cdef int begin_node(self, Bud* bud) except -1 nogil
    cdef bint are_informative(self) noexcept nogil
    cdef bint stands_out(self, const double* part, const double* counts) noexcept nogil
    cdef void close_offer(self, Offer* offer, Py_ssize_t n_cuts) noexcept nogil
