cimport cython
from libc.stdint cimport int8_t, uint8_t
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
    # By column, or empty if they would be all zeros.
    cdef vector[int8_t] directions  # +1 if class 1 may only grow likelier with the column, or -1
    cdef vector[uint8_t] is_ordinal  # it is nominal, and tests cut the order of its levels

    cdef double impurity(self, const double* counts) noexcept nogil

    cdef inline int direction(self, int column) noexcept nogil:
        return 0 if self.directions.empty() else self.directions[column]

    cdef inline bint has_order(self, int column) noexcept nogil:
        return self.table.n_levels[column] < 0 or (
            not self.is_ordinal.empty() and self.is_ordinal[column]
        )
