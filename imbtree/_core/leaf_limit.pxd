from .draft cimport Draft

cdef int keep_best_splits(Draft draft, Py_ssize_t max_leaves) except -1 nogil
cdef int keep_least_risk(Draft draft, Py_ssize_t max_leaves) except -1 nogil
