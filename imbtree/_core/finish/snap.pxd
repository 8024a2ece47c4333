from ..data.problem cimport Problem
from ..grow.builder cimport TreeBuilder

cdef int snap_thresholds(TreeBuilder tree, Problem problem) except -1
