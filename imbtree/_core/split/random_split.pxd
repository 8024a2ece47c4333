from ..data.problem cimport Problem
from .gaps cimport GapSearch
from .open_node cimport SplitInfo

cdef void draw_cuts(
    Problem problem, GapSearch gaps, const int* columns, Py_ssize_t n, SplitInfo* infos
) noexcept nogil
