from ..data.problem cimport Problem

cdef double leaf_risk(Problem problem, const double* counts) noexcept nogil
