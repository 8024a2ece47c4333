cimport cython
from libc.stdint cimport uint32_t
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
    cdef vector[uint32_t] spill
    cdef vector[Py_ssize_t] offsets  # where each branch's entries wait in `spill`; -1 to drop them
    # A bit by row, which keeps the look-ups of a long list in cache. For two branches only.
    cdef vector[uint32_t] stays, leaves  # the second is set only where there are fragments
    cdef vector[int] branches  # by row, for more

    cdef int note_branches(self, Bud* parent, Bud** children, int heir) except -1 nogil
    cdef int note_side(self, vector[uint32_t]& bits, int branch) except -1 nogil
    cdef int deal(self, Worker* worker) except -1 nogil
    cdef int deal_list(self, Py_ssize_t index, vector[uint32_t]& spill) except -1 nogil
    cdef int scatter(self, uint32_t* entries, uint32_t* spill) except -1 nogil
