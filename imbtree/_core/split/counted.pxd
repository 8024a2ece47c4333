cimport cython
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..data.ranks cimport RankedTable
from ..data.target cimport Target
from ..grow.builder cimport Test
from .gaps cimport GapSearch
from .levels cimport LevelOrder
from .open_node cimport OpenNode, SplitInfo
from .score cimport Scorer


@cython.final
cdef class CountedSearch:
    cdef Problem problem
    cdef Target target
    cdef RankedTable ranks
    cdef Scorer scorer
    cdef GapSearch gaps
    cdef LevelOrder order
    cdef OpenNode* node
    cdef vector[int] bins  # the occupied bins of the column in hand, in the order to be cut
    cdef Py_ssize_t n_bins
    cdef int gap_bin  # a nominal column's bin of other levels comes before it
    cdef vector[double] sums, rest
    cdef vector[double] unpooled  # that bin's own cells, while it holds a pool

    cdef int search(self, OpenNode* node, int column, SplitInfo* info) except -1 nogil
    cdef int list_levels(
        self, OpenNode* node, SplitInfo* info, Test* test, vector[int]& out
    ) except -1 nogil
    cdef int load(self, OpenNode* node, int column) except -1 nogil
    cdef void put_bins(self, Py_ssize_t start, Py_ssize_t n) noexcept nogil
    cdef Py_ssize_t sweep(
        self, Py_ssize_t first, Py_ssize_t stop, double min_gap, SplitInfo* info
    ) noexcept nogil
    cdef void accumulate(
        self, const int* bins, Py_ssize_t n, Py_ssize_t c, Py_ssize_t d
    ) noexcept nogil
    cdef Py_ssize_t cut_at_random(self, int column, SplitInfo* info) noexcept nogil
    cdef void split_all(self, SplitInfo* info) noexcept nogil
    cdef void single_out(self, SplitInfo* info) noexcept nogil
    cdef int search_subsets(self, SplitInfo* info) except -1 nogil
    cdef int cut_levels(self, SplitInfo* info) except -1 nogil
    cdef bint is_frequent(self, int bin, double least_rows) noexcept nogil
    cdef void pool(self, double least_rows) noexcept nogil
    cdef double* cells_of(self, Py_ssize_t bin) noexcept nogil
    cdef void discount_levels(self, SplitInfo* info) noexcept nogil
