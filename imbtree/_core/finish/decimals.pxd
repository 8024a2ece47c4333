from ..grow.builder cimport TreeBuilder

cdef int shorten_thresholds(TreeBuilder tree) except -1
cdef double shortest_between(double low, double high, bint is_time) noexcept nogil
