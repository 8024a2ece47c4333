cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from .forest cimport Forest
from .predictor cimport Predictor

cdef enum:
    WORDS = 32  # a set has a bit for each of 16 x WORDS rows: row i is bit i / WORDS of its word
    WIDE = 8

cdef union Rows:
    uint16_t words[WORDS]
    uint64_t wide[WIDE]

cdef struct SetTest:
    double values[2]  # of the children that are leaves
    uint32_t first_part, n_parts  # the rows of the second branch are the XOR of these sets
    uint16_t children[2]  # the tests that follow, numbered from 1 within the tree; 0 for a leaf
    uint16_t depth
    uint16_t path  # a bit for the branch taken at each depth above

cdef struct SetTree:
    int n_tests, depth
    double value  # if it is one leaf


@cython.final
cdef class BitsetSum:
    cdef Forest forest
    cdef vector[vector[uint64_t]] thresholds  # by slot, ascending
    cdef vector[uint32_t] first_sets  # by slot, and one more
    cdef vector[SetTree] trees
    cdef vector[SetTest] tests
    cdef vector[uint32_t] parts

    cdef int number_sets(self) except -1 nogil
    cdef int add_trees(self) except -1 nogil
    cdef int add_parts(self, Py_ssize_t node) except -1 nogil
    cdef int add_up(
        self, Predictor reader, Py_ssize_t first, Py_ssize_t stop, double* out
    ) except -1 nogil


cdef BitsetSum plan_bitsets(Forest forest, Py_ssize_t n_rows, double preference)
