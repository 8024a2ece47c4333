# A node that may still be split, and the best split that one column has for it.

from libc.stdint cimport uint32_t, uint64_t
from libcpp.memory cimport shared_ptr
from libcpp.vector cimport vector

from ..grow.route cimport RowSet


cdef cppclass Histogram:  # class weights for each bin of the counted columns
    vector[double] cells  # [bin][class]; zero wherever the bin is not occupied
    vector[uint64_t] occupied  # a bit for each bin
    double counted_weight  # of the ancestor whose rows were counted; bounds the rounding error


cdef cppclass OpenNode:
    int id  # in the tree builder
    int depth
    uint64_t seed
    RowSet items
    vector[double] counts  # raw weight of each class
    double lightest  # no item weighs less
    vector[int] live  # the columns not yet found constant, ascending
    shared_ptr[Histogram] histogram
    uint32_t* lists  # [place][list_stride]; the first `items.rows.size()` of each are this node's
    Py_ssize_t list_stride
    shared_ptr[vector[uint32_t]] own_lists  # set where fragments outgrew the root's lists

    # Set when the search starts. Scoring skips the classes that are absent.
    vector[int] present
    vector[double] factors  # of the present classes
    int rare  # the present class that is rarest in the whole table
    int rare_slot  # its place in `present`
    double weight  # with factors
    double floor  # the least weight in a branch
    int favoured_slot  # the class that the node would predict
    double min_unfavoured  # the least raw weight in a branch that has none of it
    double min_leaf  # and the least raw weight
    const double* row_weights  # NULL if all are 1


cdef inline uint32_t* list_at(OpenNode* node, Py_ssize_t place) noexcept nogil:
    return node.lists + place * node.list_stride


cdef inline double weight_of(OpenNode* node, int row) noexcept nogil:
    return node.row_weights[row] if node.row_weights != NULL else 1


cdef enum Status:
    UNTRIED
    WANTED  # drawn under max_features, and about to be tried
    CONSTANT  # here, and so in every descendant
    NO_TEST
    CANDIDATE

cdef enum:  # besides a branch
    SHARED = -1  # gaps take every branch in part
    ONLY_GAPS = 2  # the test asks only whether the value is missing

cdef struct SplitInfo:
    int status
    int gap_branch
    Py_ssize_t n_cuts  # that it was the best of
    double level_bits  # what choosing among levels saves by chance
    double least_rows  # nominal levels with fewer are pooled
    double gain
    double rows[2]  # the known rows in the branches of a binary test
    double sides[2]  # and their weight
    double rare_rows[2]
    double split_information
    double threshold  # if drawn at random
    # The neighbours of the cut: bins for a counted column, positions in the list for a sorted one.
    Py_ssize_t below, above
