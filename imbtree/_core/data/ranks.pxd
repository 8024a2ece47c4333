cimport cython
from libc.stdint cimport uint16_t, uint32_t
from libcpp.vector cimport vector

from .rules cimport Tuning
from .table cimport Table

ctypedef fused offset_t:
    uint16_t
    uint32_t

cdef enum Method:  # how the tests on a column are searched
    COUNTED  # class weights are counted for each distinct value
    SORTED  # each node keeps its rows in the column's order
    RANDOM  # one random cut, scored straight from the table

# An entry of a sorted list is a row number, above three flags.
cdef enum:
    MARKED = 1  # the class is not the commonest
    TIED = 2  # the value is that of the entry before; in a crowded list, it may be within min_gap
    MISSING = 4  # such entries come last
    FLAG_BITS = 3
    MAX_LISTED_ROWS = 1 << 29


cdef inline int row_of(uint32_t entry) noexcept nogil:
    return entry >> FLAG_BITS


@cython.final
cdef class RankedTable:
    cdef readonly Table table
    cdef Tuning tuning
    cdef int n_classes  # the cells that a histogram has for each bin
    cdef bint for_random_cuts
    cdef object arrays
    cdef vector[int] methods
    cdef vector[int] places  # of each column among those with its method

    # Each counted column has a bin for each value, ascending, and then one for missing values.
    # A nominal column's last value stands for all the levels that its schema leaves out.
    cdef vector[uint32_t] first_bins  # for each place, and one more
    cdef vector[double] bin_values
    cdef void* offsets  # [row][place]: the bin x the number of classes, as a histogram is indexed
    cdef bint is_narrow  # they are uint16_t, not uint32_t
    # A sparse table instead has a bin for each stored entry, and one for each column's zeros.
    cdef uint32_t* entry_bins
    cdef vector[uint32_t] zero_bins

    cdef vector[int] sorted_columns  # by place
    cdef const uint32_t* lists  # [place][row], with no marks; NULL unless fits share the table

    cdef inline Py_ssize_t n_counted(self) noexcept nogil:
        return self.first_bins.size() - 1

    cdef inline uint32_t offset_at(self, Py_ssize_t i) noexcept nogil:
        return (<uint16_t*>self.offsets)[i] if self.is_narrow else (<uint32_t*>self.offsets)[i]

    cdef inline void read_pair(
        self, int column, uint32_t first, uint32_t second, double* values
    ) noexcept nogil:
        """The values of two entries of a column's list."""
        cdef int[2] rows = [row_of(first), row_of(second)]
        self.table.gather(column, rows, 2, values)
