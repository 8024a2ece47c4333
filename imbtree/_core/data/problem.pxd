cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from ..platform.interrupt cimport Interrupt
from .ranks cimport RankedTable
from .rules cimport FinishRules, GrowRules, PruneRules, SplitRules, Tuning
from .table cimport Table
from .target cimport Target


@cython.final
cdef class Problem:
    cdef RankedTable ranks
    cdef Table table
    cdef Target target
    cdef SplitRules split
    cdef GrowRules grow
    cdef PruneRules prune
    cdef FinishRules finish
    cdef Tuning tuning
    cdef Interrupt interrupt
    cdef vector[uint8_t] is_crowded  # by place: two values of a sorted list are within min_gap

    cdef double impurity(self, const double* counts) noexcept nogil
