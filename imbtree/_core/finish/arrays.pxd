from libcpp.vector cimport vector

from ..grow.builder cimport TreeBuilder

cdef dict to_arrays(TreeBuilder tree, smoothings)
cdef dict describe_trees(TreeBuilder tree, vector[int]& nodes)
