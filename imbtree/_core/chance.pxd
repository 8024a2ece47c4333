from .draft cimport Draft

cdef int leaves_earned(Draft draft) except -1 nogil
cdef double doubt(Draft draft, int node) noexcept nogil
