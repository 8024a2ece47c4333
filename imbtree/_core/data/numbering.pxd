from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from ..platform.interrupt cimport Interrupt
from .ranks cimport RankedTable

ctypedef pair[double, uint32_t] Numbered

cdef struct Slot:
    uint64_t key
    uint16_t number

cdef cppclass Numbering:  # a column's values, numbered from 1 as they appear; 0 is missing
    vector[uint16_t] numbers  # by row; empty if the column is nominal or has too many values
    vector[Numbered] distinct  # ascending, once done
    vector[Slot] slots  # a hash table of 2 ** (64 - shift)
    int shift


cdef int number_columns(
    RankedTable ranks, Py_ssize_t first, Py_ssize_t stop, Numbering* numberings, Interrupt interrupt
) except -1 nogil
