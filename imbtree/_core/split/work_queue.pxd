cimport cython
from libcpp.atomic cimport atomic
from libcpp.memory cimport shared_ptr
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from .open_node cimport OpenNode

cdef struct Worker:  # one thread's scratch objects
    void* splitter
    void* partitioner

# A part of a job, done with the scratch of the worker that takes it.
ctypedef int (*Part)(Worker* worker, void* job, Py_ssize_t index) except -1 nogil


@cython.final
cdef class WorkQueue:
    cdef Problem problem
    cdef int n_workers
    cdef mutex lock
    cdef vector[shared_ptr[OpenNode]] waiting
    cdef atomic[int] n_idle, n_unfinished

    # The one job that idle workers may help with.
    cdef Part part
    cdef void* job
    cdef Py_ssize_t n_parts
    cdef atomic[Py_ssize_t] next_part
    cdef atomic[int] is_open, n_inside

    cdef int push(self, shared_ptr[OpenNode]& node) except -1 nogil
    cdef int take(self, Worker* worker, shared_ptr[OpenNode]* node) except -1 nogil
    cdef int share(
        self, Worker* worker, Part part, void* job, Py_ssize_t n_parts, Py_ssize_t n_cells
    ) except -1 nogil
    cdef int work(self, Worker* worker) except -1 nogil

    cdef inline bint wants_work(self) noexcept nogil:
        return self.n_idle.load() > 0

    cdef inline void finish(self) noexcept nogil:
        """Report that a subtree got from `take` is done."""
        self.n_unfinished.fetch_sub(1)
