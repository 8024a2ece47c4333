from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..grow.builder cimport TreeBuilder
from ..platform.interrupt cimport Interrupt

cdef tuple hold_out(const int[::1] labels, int n_folds, Interrupt interrupt)
cdef int count_errors(TreeBuilder tree, Problem whole, rows, vector[double]& errors) except -1
