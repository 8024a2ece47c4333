from libcpp.vector cimport vector

from .draft cimport Draft

cdef object estimate(
    Draft draft, vector[int]& nodes, vector[int]& parents, vector[double] smoothings
)
