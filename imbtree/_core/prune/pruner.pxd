from libcpp.vector cimport vector

from ..grow.builder cimport TreeBuilder

cdef int prune(TreeBuilder tree, vector[double]& held_out_errors) except -1
