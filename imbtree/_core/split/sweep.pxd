cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..data.ranks cimport RankedTable
from ..data.target cimport Target
from .gaps cimport GapSearch
from .open_node cimport OpenNode, SplitInfo
from .score cimport MAX_CUTS, Scorer
from .screen cimport CutScreen


cdef struct Scan:  # a cut is numbered like the entry before it
    Py_ssize_t start  # the first entry not yet added up
    Py_ssize_t first_cut, last_cut
    Py_ssize_t n_cuts  # seen so far, scored or not
    Py_ssize_t n_listed
    int positions[MAX_CUTS]  # of the cuts listed in the scorer
    double* sums  # raw weight of each present class before `start`; one spare


@cython.final
cdef class SortedSearch:
    cdef Problem problem
    cdef Target target
    cdef RankedTable ranks
    cdef Scorer scorer, fine_scorer
    cdef GapSearch gaps
    cdef CutScreen screen
    cdef bint is_screened  # the node has many classes and whole rows
    cdef OpenNode* node
    cdef int column
    cdef const uint32_t* entries
    cdef bint is_crowded
    cdef vector[int] slots  # of each class among the present ones
    cdef int common_slot
    cdef bint is_marked_pair  # two classes are present, and an entry's mark tells them apart
    cdef vector[double] missing, sums, fine_sums

    cdef int begin_node(self, OpenNode* node) except -1 nogil
    cdef void search(self, int column, SplitInfo* info) noexcept nogil
    cdef bint choose_screened(self, Scan* scan, SplitInfo* info) noexcept nogil
    cdef Py_ssize_t drop_missing(self) noexcept nogil
    cdef bint is_constant(self, Py_ssize_t n) noexcept nogil
    cdef uint64_t find_gaps(self, const uint32_t* entries, uint64_t ties) noexcept nogil
    cdef Py_ssize_t smallest_side(
        self, Py_ssize_t end, Py_ssize_t step, Py_ssize_t n
    ) noexcept nogil
    cdef void choose(self, Scan* scan, SplitInfo* info) noexcept nogil
    cdef bint climbs_slowly(self, Py_ssize_t cut) noexcept nogil
    cdef void choose_within(self, Scan* outer, Py_ssize_t cut, SplitInfo* info) noexcept nogil
    cdef void take(
        self, Scorer scorer, Scan* scan, Py_ssize_t cut, SplitInfo* info
    ) noexcept nogil
