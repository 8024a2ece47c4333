cimport cython
@cython.final
cdef class Shifter:
    def __cinit__(self, Problem problem not None):
        self.problem = problem
    cdef int shift(self, Bud* bud, Test* test) except -1 nogil:
        return 0
