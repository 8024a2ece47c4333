cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from .score cimport Scorer


@cython.final
cdef class CutScreen:
    cdef Scorer scorer
    cdef const int* labels
    cdef vector[double] changes  # in a class's terms, as each of its rows passes to the first side
    cdef vector[double] tabled  # the known rows of each present class that `changes` is for
    cdef vector[Py_ssize_t] cursors  # by class, into `changes`
    cdef vector[double] factors  # by class
    cdef double terms, weight, whole_weight  # the first two are for the entries so far
    cdef double best, second
    cdef Py_ssize_t position  # of the best

    cdef int begin_node(self) except -1 nogil
    cdef void begin_column(self) noexcept nogil
    cdef void add_word(
        self, const uint32_t* entries, Py_ssize_t start, Py_ssize_t size, uint64_t cuts
    ) noexcept nogil
    cdef bint put_clear_best(self, const uint32_t* entries) noexcept nogil
