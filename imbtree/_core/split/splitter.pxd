cimport cython
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..data.ranks cimport RankedTable
from ..data.target cimport Target
from ..grow.builder cimport Test
from .counted cimport CountedSearch
from .gaps cimport GapSearch
from .histogram cimport HistogramPool
from .open_node cimport OpenNode, SplitInfo
from .score cimport Scorer
from .sweep cimport SortedSearch
from .work_queue cimport WorkQueue, Worker


@cython.final
cdef class Splitter:
    cdef Problem problem
    cdef Target target
    cdef RankedTable ranks
    cdef WorkQueue queue
    cdef Worker* worker
    cdef HistogramPool histograms
    cdef Scorer scorer
    cdef GapSearch gaps
    cdef CountedSearch counted
    cdef SortedSearch sorted
    cdef int scored_id  # the node that the scratch is set up for

    cdef OpenNode* node
    cdef vector[SplitInfo] infos  # by column
    cdef vector[int] shuffled, batch, at_random, searched, candidates
    cdef vector[double] row_weights
    cdef vector[int] listed  # the levels of the last SUBSET test

    cdef int choose(self, OpenNode* node, Test* test) except -1 nogil
    cdef int summarise(self) except -1 nogil
    cdef int weigh_classes(self) except -1 nogil
    cdef void find_favoured(self) noexcept nogil
    cdef int begin_node(self, OpenNode* node) except -1 nogil
    cdef int search(self, vector[int]& columns) except -1 nogil
    cdef int search_sample(self) except -2 nogil
    cdef int select(self, vector[int]& columns, int status, vector[int]& out) except -1 nogil
    cdef int winner(self) noexcept nogil
    cdef double chance_bits(self, int best) noexcept nogil
    cdef int describe(self, int column, Test* test) except -1 nogil
    cdef int search_part(self, Splitter owner, Py_ssize_t index) except -1 nogil
