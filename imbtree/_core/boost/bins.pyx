"""The edges of bins, and each value's bin."""

from libc.math cimport INFINITY, NAN
from libcpp.vector cimport vector

from ..data.table cimport Table
from ..finish.decimals cimport shortest_between
from ..platform.thresholds cimport cutoff_for

import numpy as np

cdef enum:
    BLOCK = 256


def edges_between(const double[::1] lows not None, const double[::1] highs not None, bint is_time):
    """A threshold and a cutoff between each two values, as a tree would have them."""
    edges = np.empty((2, min(len(lows), len(highs))))
    cdef double[:, ::1] view = edges
    cdef Py_ssize_t i
    for i in range(view.shape[1]):
        view[0, i] = shortest_between(lows[i], highs[i], is_time)
        view[1, i] = cutoff_for(view[0, i], highs[i])
    return edges


def bin_numbers(Table table not None, Py_ssize_t column, vector[double] cutoffs):
    """How many of the ascending cutoffs lie below each value of a column; NaN for a gap."""
    if not 0 <= column < table.n_columns:
        raise ValueError(f"The table has no column {column}.")
    numbers = np.empty(table.n_rows, np.float32)
    cdef float[::1] view = numbers
    cdef Py_ssize_t start, size, i, half, n_places = 1 << len(cutoffs).bit_length()
    cdef double[BLOCK] values
    cdef int[BLOCK] found
    cdef bint has_gaps = False
    cutoffs.resize(n_places, INFINITY)
    with nogil:
        for start from 0 <= start < table.n_rows by BLOCK:
            size = min(<Py_ssize_t>BLOCK, table.n_rows - start)
            table.read(column, start, size, values)
            for i in range(size):
                found[i] = 0
            half = n_places // 2
            while half:  # the rows search in step, without branches
                for i in range(size):
                    found[i] += half * (cutoffs[found[i] + half - 1] < values[i])
                half //= 2
            for i in range(size):
                view[start + i] = found[i] if values[i] == values[i] else NAN
                has_gaps |= values[i] != values[i]
    return numbers if has_gaps or n_places > 256 else numbers.astype(np.uint8)
