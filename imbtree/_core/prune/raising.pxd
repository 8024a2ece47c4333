cimport cython
from libc.stdint cimport uint8_t
from libcpp.memory cimport shared_ptr
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..data.target cimport Target
from ..grow.builder cimport TreeBuilder
from ..grow.route cimport RowSet, Router

ctypedef shared_ptr[RowSet] SharedRows
ctypedef pair[int, SharedRows] PendingRows  # items on their way to a node


@cython.final
cdef class Raiser:
    cdef Problem problem
    cdef Target target
    cdef TreeBuilder tree
    cdef Router router
    cdef vector[double] whole  # [node][class]: the weight of the rows that arrive whole
    cdef vector[SharedRows] fragments  # that arrive at each node, while it is being pruned
    # Judged, with no fragments from above, and given no rows since: its risk still holds.
    cdef vector[uint8_t] stands
    cdef vector[PendingRows] pending
    cdef vector[SharedRows] spare, branch_rows
    cdef vector[RowSet*] row_sets
    cdef vector[int] rows

    cdef int pass_down(self, int node) except -1 nogil
    cdef int settle(self, int node) except -1 nogil
    cdef int heaviest_child(self, int node) noexcept nogil
    cdef double risk_if_raised(self, int node, const double* risks, double enough) except -1 nogil
    cdef int lift(self, int node) except -1 nogil
    cdef int collect_others(self, int node, int heaviest) except -1 nogil
    cdef int spread(self, int node, SharedRows items) except -1 nogil
    cdef int divide(self, int node, RowSet* items) except -1 nogil
    cdef int partition(self, int node, SharedRows items, bint to_leaves) except -1 nogil
    cdef int copy_fragments(self, int node, SharedRows* copy) except -1 nogil
    cdef int new_rows(self, SharedRows* shared) except -1 nogil
