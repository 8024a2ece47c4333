from libcpp.vector cimport vector

from .ranks cimport Ranks


cdef int write_lists(Ranks ranks, vector[int]& columns, int n_threads) except -1
