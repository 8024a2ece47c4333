from ..grow.builder cimport TreeBuilder

cdef dict to_arrays(TreeBuilder tree, smoothings)
