from .problem cimport Problem

cdef root_lists(Problem problem, int n_threads)
