cimport cython
from libcpp.memory cimport shared_ptr
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..data.ranks cimport RankedTable
from ..data.target cimport Target
from ..split.histogram cimport HistogramPool
from ..split.open_node cimport OpenNode
from ..split.splitter cimport Splitter
from ..split.work_queue cimport WorkQueue, Worker
from .builder cimport Test, TreeBuilder
from .lists cimport ListPartitioner
from .route cimport RowSet, Router


@cython.final
cdef class Grower:
    cdef Problem problem
    cdef Target target
    cdef RankedTable ranks
    cdef TreeBuilder tree
    cdef WorkQueue queue
    cdef HistogramPool histograms
    cdef Splitter splitter
    cdef Router router
    cdef ListPartitioner partitioner
    cdef Worker worker
    cdef vector[shared_ptr[OpenNode]] stack, children, spare
    cdef vector[OpenNode*] filled, growing
    cdef vector[RowSet*] row_sets

    cdef int grow_subtree(self, shared_ptr[OpenNode]& node) except -1 nogil
    cdef int expand(self, OpenNode* node) except -1 nogil
    cdef int find_test(self, OpenNode* node, Test* test) except -1 nogil
    cdef double weight_needed(self, int branch) noexcept nogil
    cdef double decrease(self, OpenNode* node) noexcept nogil
    cdef int make_children(self, OpenNode* parent, int first_child) except -1 nogil
    cdef int hold_missing(self, OpenNode* node) except -1 nogil
    cdef int make_leaf(self, OpenNode* node) except -1 nogil
    cdef int recycle(self, shared_ptr[OpenNode]& used) except -1 nogil


cdef TreeBuilder grow(Problem problem, int n_threads)
