from ..data.problem cimport Problem
from .open_node cimport OpenNode, SplitInfo


cdef void find_gap(
    Problem problem, OpenNode* node, SplitInfo* info, int column, double* gap
) noexcept nogil
