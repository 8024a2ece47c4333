cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from .bud cimport Bud
from .crew cimport Crew, Worker
from .ranks cimport Ranks
from .route cimport Router


@cython.final
cdef class ListDealer:
    cdef Ranks ranks
    cdef Crew crew
    cdef Router router
    cdef Bud* parent
    cdef Bud** children
    cdef int heir
    cdef Py_ssize_t n_entries, n_spilled
    cdef vector[int] places
    cdef vector[uint64_t] spill
    cdef vector[Py_ssize_t] offsets  # where each branch's entries wait in `spill`; -1 to drop them
    cdef bint is_plain  # two branches, and no fragments
    cdef vector[uint64_t] stays  # a bit by row, which keeps the look-ups of a long list in cache
    cdef vector[uint8_t] sides  # by row, with fragments: 1 for the heir, 2 for the other
    cdef vector[int] branches  # by row, for more

    cdef int note_branches(self, Bud* parent, Bud** children, int heir) except -1 nogil
    cdef int deal(self, Worker* worker) except -1 nogil
    cdef int deal_list(self, Py_ssize_t index, vector[uint64_t]& spill) except -1 nogil
    cdef int scatter(self, uint64_t* entries, uint64_t* spill) except -1 nogil
