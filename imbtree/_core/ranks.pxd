cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from .problem cimport Problem


cdef enum Method:  # how the tests on a column are searched
    COUNTED  # class weights are tallied for each distinct value
    SORTED  # each node keeps its rows in the column's order
    DRAWN  # one random cut, scored straight from the table

cdef extern from *:
    const uint32_t MISSING_RANK "0xFFFFFFFFu"


# An entry of a sorted list: the value's rank, the row, and whether its class is not the commonest.
cdef inline uint32_t rank_of(uint64_t entry) noexcept nogil:
    return entry >> 32


cdef inline int row_of(uint64_t entry) noexcept nogil:
    return <uint32_t>entry >> 1


@cython.final
cdef class Ranks:
    cdef Problem problem
    cdef object arrays
    cdef vector[int] methods
    cdef vector[int] places  # of each column among those with its method

    # Each counted column has a bin for each value, ascending, and then one for missing values.
    cdef vector[uint32_t] first_bins  # for each place, and one more
    cdef vector[double] bin_values
    cdef const uint32_t* bins  # [row][place], or one for each stored entry of a sparse table
    cdef vector[uint32_t] zero_bins  # sparse tables only

    cdef uint64_t* lists  # [place][row]
    cdef vector[vector[double]] crowded_values  # by rank, for lists with values within min_gap

    cdef inline Py_ssize_t n_counted(self) noexcept nogil:
        return self.first_bins.size() - 1
