cimport cython
from libcpp.atomic cimport atomic


@cython.final
cdef class Watch:
    cdef atomic[int] cancelled
    cdef atomic[double] next_look

    cdef int poll(self) except -1 nogil
