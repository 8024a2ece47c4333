cimport cython
from libc.stdint cimport uint8_t
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from ..grow.builder cimport Test, TreeBuilder

ctypedef pair[double, int] Bound  # no lower neighbour of a leaf exceeds it, and that leaf

cdef struct Vertex:  # a node, by its place in the listing
    const Test* test
    int parent, first_child
    int next_on_column  # in the path of the leaf in hand
    int pool  # leads to the leaf that holds its pool's value and weight
    double value, weight
    int peak  # a leaf below it, whose pool is among the highest there
    double rest  # no other pool below it exceeds this


@cython.final
cdef class LeafPooler:
    cdef TreeBuilder tree
    cdef vector[Vertex] vertices
    cdef vector[priority_queue[Bound]] bounds  # by pool
    cdef vector[int] paths  # by column: a node on that path whose parent tests it, or 0
    cdef vector[uint8_t] is_bounded  # by column: that path has met the leaf's lower edge
    cdef vector[int] edges, stack

    cdef int make_monotone(
        self, vector[int]& nodes, const double* weights, double* values
    ) except -1 nogil
    cdef int settle(self, int leaf) except -1 nogil
    cdef int absorb(self, int pool, int other) except -1 nogil
    cdef int pool_of(self, int leaf) noexcept nogil
    cdef void summarise(self, int node, int pool) noexcept nogil
    cdef double top(self, int node, int pool) noexcept nogil
    cdef int highest_below(self, int leaf, int pool) except -1 nogil
    cdef int trace(self, int leaf) except -1 nogil
    cdef int higher_child(self, int node) noexcept nogil
    cdef bint meets_path(self, int node) noexcept nogil
    cdef bint share_a_value(self, int first, int second) noexcept nogil
