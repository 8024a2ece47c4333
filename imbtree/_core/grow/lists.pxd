cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..data.ranks cimport RankedTable
from ..split.open_node cimport OpenNode
from ..split.work_queue cimport WorkQueue, Worker
from .route cimport RowSet, Router


@cython.final
cdef class ListPartitioner:
    cdef Problem problem
    cdef RankedTable ranks
    cdef WorkQueue queue
    cdef Router router
    cdef OpenNode* parent
    cdef OpenNode** children
    cdef int largest
    cdef Py_ssize_t n_entries, n_spilled
    cdef vector[int] places
    cdef vector[uint32_t] spill
    cdef vector[Py_ssize_t] offsets  # where each branch's entries wait in `spill`; -1 to drop them
    # Two branches: a bit by row, which keeps the look-ups in cache. All are clear between nodes.
    cdef vector[uint32_t] leaves, stays  # the largest child's are set only if there are fragments
    cdef vector[int] branches  # by row, for more branches

    cdef int note_branches(self, OpenNode* parent) except -1 nogil
    cdef int partition(
        self, Worker* worker, OpenNode** children, RowSet** parts, int largest
    ) except -1 nogil
    cdef int make_room(self) except -1 nogil
    cdef int partition_list(self, Py_ssize_t index, vector[uint32_t]& spill) except -1 nogil
    cdef int scatter(self, uint32_t* entries, uint32_t* spill) except -1 nogil
