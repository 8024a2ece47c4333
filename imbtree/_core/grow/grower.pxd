from ..data.problem cimport Problem
from .builder cimport TreeBuilder

cdef TreeBuilder grow(Problem problem, int n_threads)
