cimport cython
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from .bud cimport Bud
from .draft cimport Test
from .problem cimport Problem


@cython.final
cdef class Shifter:
    cdef Problem problem
    cdef vector[double] values
    cdef vector[pair[double, double]] passed

    cdef int shift(self, Bud* bud, Test* test) except -1 nogil
