from libcpp.vector cimport vector

from .draft cimport Draft

cdef int prune(Draft draft, vector[double]& held_out_errors) except -1
