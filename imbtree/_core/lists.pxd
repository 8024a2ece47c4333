cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from .bud cimport Bud
from .crew cimport Crew, Worker
from .ranks cimport Ranks
from .route cimport Bundle, Router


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
    # Two branches: a bit by row, which keeps the look-ups in cache. All are clear between nodes.
    cdef vector[uint32_t] leaves, stays  # the heir's are set only if there are fragments
    cdef vector[int] branches  # by row, for more branches

    cdef int note_branches(self, Bud* parent) except -1 nogil
    cdef int deal(self, Worker* worker, Bud** children, Bundle** dealt, int heir) except -1 nogil
    cdef int make_room(self) except -1 nogil
    cdef int deal_list(self, Py_ssize_t index, vector[uint32_t]& spill) except -1 nogil
    cdef int scatter(self, uint32_t* entries, uint32_t* spill) except -1 nogil
