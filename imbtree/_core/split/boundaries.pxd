from .open_node cimport SplitInfo
from .score cimport Scorer


cdef Py_ssize_t sweep_boundaries(
    Scorer scorer, const double* cells, const int* bins, Py_ssize_t n_bins, SplitInfo* info
) noexcept nogil
