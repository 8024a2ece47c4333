cimport cython
from libc.stdint cimport uint64_t
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from .open_node cimport OpenNode


@cython.final
cdef class LevelOrder:
    cdef vector[pair[int, int]] ranks
    cdef vector[double] class_scores, level_scores, sums

    cdef int arrange(self, OpenNode* node, int* bins, Py_ssize_t n) except -1 nogil
    cdef int score_by_classes(self, OpenNode* node, const int* bins, Py_ssize_t n) except -1 nogil


cdef Py_ssize_t draw_subset(uint64_t seed, int* bins, Py_ssize_t n) noexcept nogil
