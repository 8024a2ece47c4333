from ..grow.builder cimport TreeBuilder

cdef int keep_best_splits(TreeBuilder tree, Py_ssize_t max_leaves) except -1 nogil
cdef int keep_least_risk(TreeBuilder tree, Py_ssize_t max_leaves) except -1 nogil
