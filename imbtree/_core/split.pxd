cimport cython
from libcpp.vector cimport vector

from .bud cimport Bud, Offer
from .counted cimport CountedSearch
from .crew cimport Crew, Worker
from .draft cimport Test
from .gaps cimport GapSearch
from .problem cimport Problem
from .ranks cimport Ranks
from .score cimport Scorer
from .sweep cimport SortedSearch
from .tally cimport Counter


@cython.final
cdef class Splitter:
    cdef Problem problem
    cdef Ranks ranks
    cdef Crew crew
    cdef Worker* worker
    cdef Counter counter
    cdef Scorer scorer
    cdef GapSearch gaps
    cdef CountedSearch counted
    cdef SortedSearch sorted
    cdef int scored_node  # the node that the scratch is set up for

    cdef Bud* bud
    cdef vector[Offer] offers  # by column
    cdef vector[int] shuffled, batch, drawn, searched, candidates
    cdef vector[double] row_weights
    cdef vector[int] listed  # the levels of the last SUBSET test

    cdef int choose(self, Bud* bud, Test* test) except -1 nogil
    cdef int summarise(self) except -1 nogil
    cdef int weigh_classes(self) except -1 nogil
    cdef void find_favoured(self) noexcept nogil
    cdef int begin_node(self, Bud* bud) except -1 nogil
    cdef int search(self, vector[int]& columns) except -1 nogil
    cdef int search_sample(self) except -2 nogil
    cdef int select(self, vector[int]& columns, int verdict, vector[int]& out) except -1 nogil
    cdef int winner(self) noexcept nogil
    cdef double chance_bits(self, int best) noexcept nogil
    cdef int describe(self, int column, Test* test) except -1 nogil
    cdef int search_part(self, Splitter owner, Py_ssize_t index) except -1 nogil
