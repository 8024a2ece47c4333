cimport cython
from libcpp.vector cimport vector

# A test's side 0 is its first child, unless only the second is a test. Side 1 is visited first.
cdef struct Test:
    int kind, slot, depth, side, n_subtests
    int buffer  # its side 1 gets the next, and its side 0 the one that is `n_subtests` further
    int earlier  # 2 x depth + side of the path's last branch on this column, or 0
    int first_listed, stop_listed
    unsigned char is_swapped, takes_gap, takes_unlisted  # the last two are said of the first child
    double cutoff, cover, unknown

cdef struct Span:  # the tests above some of a tree's leaves, and their quadrature
    Py_ssize_t first_test, stop_test, first_point, n_points

cdef struct Node:
    Test test
    int first_child, least_points, most_points  # that the leaves below it need


@cython.final
cdef class Plan:
    cdef Py_ssize_t n_outputs, n_depths, n_points, n_lanes
    cdef vector[int] slots  # by column
    cdef vector[int] n_levels, latest  # by slot
    cdef vector[Py_ssize_t] level_starts
    cdef vector[Span] spans
    cdef vector[Test] tests
    cdef vector[int] listed  # as 2 * level + branch
    cdef vector[double] values  # [test][side][output]
    cdef vector[double] points, weights, base
    cdef vector[Node] nodes  # of the newest tree
    cdef vector[double] reaches

    cdef bint add_tree(self, tree, const double[:, ::1] values) except -1
    cdef bint read_tests(self, tree) except -1
    cdef int trace_columns(self) except -1
    cdef list choose_bands(self)
    cdef int add_span(self, const double[:, ::1] values, int fewer, int n_points) except -1
