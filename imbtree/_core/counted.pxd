cimport cython
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from .bud cimport Bud, Offer
from .problem cimport Problem
from .ranks cimport Ranks
from .score cimport Scorer


@cython.final
cdef class CountedSearch:
    cdef Problem problem
    cdef Ranks ranks
    cdef Scorer scorer
    cdef Bud* bud
    cdef vector[int] bins  # the occupied bins of the column in hand, in the order to be cut
    cdef Py_ssize_t n_bins
    cdef vector[double] sums
    cdef vector[pair[int, int]] rates

    cdef int search(self, Bud* bud, int column, Offer* offer) except -1 nogil
    cdef int list_levels(self, Bud* bud, int column, Offer* offer, vector[int]& out) except -1 nogil
    cdef int load(self, Bud* bud, int column) except -1 nogil
    cdef void put_bins(self, Py_ssize_t start, Py_ssize_t n) noexcept nogil
    cdef void sweep(
        self, Py_ssize_t first, Py_ssize_t stop, double min_gap, Offer* offer
    ) noexcept nogil
    cdef void accumulate(
        self, const int* bins, Py_ssize_t n, Py_ssize_t c, Py_ssize_t d
    ) noexcept nogil
    cdef void cut_at_random(self, int column, Offer* offer) noexcept nogil
    cdef void split_all(self, Offer* offer) noexcept nogil
    cdef void single_out(self, Offer* offer) noexcept nogil
    cdef Py_ssize_t draw_levels(self, int column) noexcept nogil
    cdef int order_levels(self) except -1 nogil
    cdef void discount_levels(self, Offer* offer) noexcept nogil
