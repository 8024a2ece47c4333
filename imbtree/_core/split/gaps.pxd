cimport cython
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..data.target cimport Target
from .open_node cimport OpenNode, SplitInfo
from .score cimport Scorer


@cython.final
cdef class GapSearch:
    cdef Problem problem
    cdef Target target
    cdef Scorer column  # holds the known rows of the column in hand, and its best first side
    cdef Scorer whole  # rates tests on all the node's rows
    cdef vector[double] counts, rest

    cdef int begin_node(self, OpenNode* node) except -1 nogil
    cdef bint are_informative(self) noexcept nogil
    cdef bint stands_out(self, const double* part, const double* counts) noexcept nogil
    cdef void finish_info(self, SplitInfo* info, Py_ssize_t n_cuts) noexcept nogil
