from libcpp.vector cimport vector

from .draft cimport Draft
from .problem cimport Problem

cdef tuple hold_out(Problem problem, int n_folds)
cdef int count_errors(Draft draft, Problem whole, rows, vector[double]& errors) except -1
