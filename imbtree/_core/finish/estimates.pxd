from libcpp.vector cimport vector

from ..grow.builder cimport TreeBuilder

cdef object estimate(
    TreeBuilder tree, vector[int]& nodes, vector[int]& parents, vector[double] smoothings
)
