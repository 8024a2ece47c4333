from .draft cimport Draft
from .ranks cimport Ranks

cdef Draft grow(Ranks ranks, int n_threads)
