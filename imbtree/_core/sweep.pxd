cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from .bud cimport Bud, Offer
from .gaps cimport GapSearch
from .problem cimport Problem
from .ranks cimport Ranks
from .score cimport MAX_CUTS, Scorer


cdef struct Stretch:  # a cut is numbered like the entry before it
    Py_ssize_t start  # the first entry not yet added up
    Py_ssize_t first_cut, last_cut
    Py_ssize_t n_cuts  # seen so far, scored or not
    Py_ssize_t n_listed
    int positions[MAX_CUTS]  # of the cuts listed in the scorer
    double* sums  # raw weight of each present class before `start`; one spare


@cython.final
cdef class SortedSearch:
    cdef Problem problem
    cdef Ranks ranks
    cdef Scorer scorer, fine_scorer
    cdef GapSearch gaps
    cdef Bud* bud
    cdef int column
    cdef const uint32_t* entries
    cdef bint is_crowded
    cdef vector[int] slots  # of each class among the present ones
    cdef int common_slot
    cdef bint is_marked_pair  # two classes are present, and an entry's mark tells them apart
    cdef vector[double] missing, sums, fine_sums

    cdef int begin_node(self, Bud* bud) except -1 nogil
    cdef void search(self, int column, Offer* offer) noexcept nogil
    cdef Py_ssize_t drop_missing(self) noexcept nogil
    cdef bint is_constant(self, Py_ssize_t n) noexcept nogil
    cdef uint64_t find_gaps(self, const uint32_t* entries, uint64_t ties) noexcept nogil
    cdef Py_ssize_t smallest_side(
        self, Py_ssize_t end, Py_ssize_t step, Py_ssize_t n
    ) noexcept nogil
    cdef void choose(self, Stretch* stretch, Offer* offer) noexcept nogil
    cdef bint climbs_slowly(self, Py_ssize_t cut) noexcept nogil
    cdef void choose_within(self, Stretch* outer, Py_ssize_t cut, Offer* offer) noexcept nogil
    cdef void take(
        self, Scorer scorer, Stretch* stretch, Py_ssize_t cut, Offer* offer
    ) noexcept nogil
