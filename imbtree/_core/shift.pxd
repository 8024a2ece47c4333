cimport cython
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair

from .bud cimport Bud, Offer
from .problem cimport Problem


@cython.final
cdef class Shifter:
    cdef Problem problem
    cdef priority_queue[pair[double, double]] nearest  # values and weights, the farthest on top

    cdef int shift(self, Bud* bud, const Offer* offer, int column, double* gap) except -1 nogil
    cdef double pass_rows(
        self, Bud* bud, int column, double low, double sign, double limit, double barrier
    ) except? -1 nogil
