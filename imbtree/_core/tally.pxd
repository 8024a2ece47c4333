cimport cython
from libcpp.memory cimport shared_ptr
from libcpp.vector cimport vector

from .bud cimport Bud, Tally
from .crew cimport Crew, Worker
from .problem cimport Problem
from .ranks cimport Ranks
from .route cimport Bundle


@cython.final
cdef class Counter:
    cdef Problem problem
    cdef Ranks ranks
    cdef Crew crew
    cdef Worker* worker
    cdef vector[shared_ptr[Tally]] spare
    cdef vector[int] places  # of the counted columns in hand
    cdef vector[int] bins
    cdef bint counts_all
    # The count under way.
    cdef Tally* tally
    cdef Bundle* items
    cdef Py_ssize_t n_parts

    cdef int focus(self, vector[int]& columns) except -1 nogil
    cdef int count(self, Bud* bud, vector[int]& columns) except -1 nogil
    cdef int bequeath(self, Bud* parent, vector[Bud*]& children, Bud* heir) except -1 nogil
    cdef int acquire(self, shared_ptr[Tally]* tally) except -1 nogil
    cdef int release(self, shared_ptr[Tally]* tally) except -1 nogil
    cdef double n_cells(self, Py_ssize_t n_rows) noexcept nogil
    cdef int add(self, Tally* tally, Bundle* items) except -1 nogil
    cdef void add_part(self, Py_ssize_t index) noexcept nogil
    cdef int infer_zeros(self, Bud* bud) except -1 nogil


cdef Py_ssize_t list_occupied(
    Tally* tally, Py_ssize_t first, Py_ssize_t stop, int* bins
) noexcept nogil
