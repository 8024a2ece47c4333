"""Moves thresholds from midpoints to values that occur in the data, as C4.5 does."""

from libc.math cimport INFINITY
from libcpp.algorithm cimport lower_bound, sort, upper_bound
from libcpp.vector cimport vector

from .common cimport THRESHOLD
from .draft cimport Test
from .problem cimport Problem
from .ranks cimport COUNTED

cdef enum:
    BLOCK = 256


cdef int snap_thresholds(Draft draft, Ranks ranks) except -1:
    """Lower each threshold to the greatest value of its column that does not exceed it."""
    cdef vector[vector[double]] thresholds, values
    cdef vector[int] nodes
    cdef vector[Test*] unbinned
    cdef vector[double]* of_column
    cdef const double* bin_values = ranks.bin_values.data()
    cdef int node, place
    cdef Test* test
    thresholds.resize(ranks.problem.table.n_columns)
    with nogil:
        draft.list_subtree(0, nodes)
        for node in nodes:
            test = &draft.nodes[node].test
            if test.kind == THRESHOLD and ranks.methods[test.column] == COUNTED:
                place = ranks.places[test.column]
                test.threshold = (upper_bound(
                    bin_values + ranks.first_bins[place],
                    bin_values + ranks.first_bins[place + 1] - 1,
                    test.threshold,
                ) - 1)[0]
            elif test.kind == THRESHOLD:
                unbinned.push_back(test)
                thresholds[test.column].push_back(test.threshold)
        find_values(ranks.problem, thresholds, values)
        for test in unbinned:
            of_column = &thresholds[test.column]
            test.threshold = values[test.column][
                lower_bound(of_column.begin(), of_column.end(), test.threshold) - of_column.begin()
            ]
    return 0


cdef int find_values(
    Problem problem, vector[vector[double]]& thresholds, vector[vector[double]]& values
) except -1 nogil:
    """Sort each column's thresholds, and find the value for each in one pass over the table."""
    cdef vector[int] tested
    cdef double block[BLOCK]
    cdef Py_ssize_t start, size, i
    cdef int column
    values.resize(thresholds.size())
    for column in range(<int>thresholds.size()):
        if not thresholds[column].empty():
            tested.push_back(column)
            sort(thresholds[column].begin(), thresholds[column].end())
            values[column].assign(thresholds[column].size() + 1, -INFINITY)
    for start from 0 <= start < problem.table.n_rows by BLOCK:
        problem.watch.poll()
        size = min(<Py_ssize_t>BLOCK, problem.table.n_rows - start)
        for column in tested:
            problem.table.read(column, start, size, block)
            note_greatest(block, size, thresholds[column], values[column].data())
    for column in tested:
        for i in range(1, <Py_ssize_t>values[column].size()):
            values[column][i] = max(values[column][i], values[column][i - 1])
    return 0


cdef void note_greatest(
    const double* values, Py_ssize_t n, vector[double]& thresholds, double* greatest
) noexcept nogil:
    """Keep the greatest value between each two thresholds. The searches run in step."""
    cdef Py_ssize_t places[BLOCK]
    cdef const double* sorted_thresholds = thresholds.data()
    cdef Py_ssize_t i, place, half, span = thresholds.size() + 1
    for i in range(n):
        places[i] = 0
    while span > 1:
        half = span // 2
        for i in range(n):
            places[i] += half & -<Py_ssize_t>(sorted_thresholds[places[i] + half - 1] < values[i])
        span -= half
    for i in range(n):
        place = places[i]
        if values[i] > greatest[place]:
            greatest[place] = values[i]
