from ..grow.builder cimport TreeBuilder

cdef int leaves_earned(TreeBuilder tree) except -1 nogil
cdef double doubt(TreeBuilder tree, int node) noexcept nogil
