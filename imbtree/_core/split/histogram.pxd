cimport cython
from libcpp.memory cimport shared_ptr
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..data.ranks cimport RankedTable
from ..data.target cimport Target
from ..grow.route cimport RowSet
from .open_node cimport OpenNode, Histogram
from .work_queue cimport WorkQueue, Worker


@cython.final
cdef class HistogramPool:
    cdef Problem problem
    cdef Target target
    cdef RankedTable ranks
    cdef WorkQueue queue
    cdef Worker* worker
    cdef vector[shared_ptr[Histogram]] spare
    cdef vector[int] places  # of the counted columns in hand
    cdef vector[int] bins
    cdef bint counts_all
    # The count under way.
    cdef Histogram* histogram
    cdef RowSet* items
    cdef Py_ssize_t n_parts

    cdef int focus(self, vector[int]& columns) except -1 nogil
    cdef int count(self, OpenNode* node, vector[int]& columns) except -1 nogil
    cdef int subtract_siblings(
        self, OpenNode* parent, vector[OpenNode*]& children, OpenNode* largest
    ) except -1 nogil
    cdef int acquire(self, shared_ptr[Histogram]* histogram) except -1 nogil
    cdef int release(self, shared_ptr[Histogram]* histogram) except -1 nogil
    cdef double n_cells(self, Py_ssize_t n_rows) noexcept nogil
    cdef int add(self, Histogram* histogram, RowSet* items) except -1 nogil
    cdef void add_part(self, Py_ssize_t index) noexcept nogil
    cdef int infer_zeros(self, OpenNode* node) except -1 nogil


cdef Py_ssize_t list_occupied(
    Histogram* histogram, Py_ssize_t first, Py_ssize_t stop, int* bins
) noexcept nogil
