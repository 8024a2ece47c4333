cimport cython
from libcpp.atomic cimport atomic


@cython.final
cdef class Interrupt:
    cdef atomic[int] cancelled
    cdef unsigned long caller  # the thread that made it
    cdef double next_look

    cdef int poll(self) except -1 nogil
