"""Moves thresholds from midpoints to values that occur in the data, as C4.5 does."""

from libc.math cimport INFINITY
from libcpp.algorithm cimport lower_bound, sort, upper_bound
from libcpp.vector cimport vector

from ..data.ranks cimport COUNTED, RankedTable
from ..grow.builder cimport Test
from ..platform.common cimport THRESHOLD
from ..platform.simd cimport vectorised
from ..platform.vectors cimport refill

cdef enum:
    BLOCK = 256

cdef cppclass Grid:  # even cells over a column's thresholds, which spare most values a search
    double low, scale, last
    vector[int] places  # how many thresholds lie below each cell, and then all


cdef int snap_thresholds(TreeBuilder tree, Problem problem) except -1:
    """Lower each threshold to the greatest value among a problem's rows that does not exceed it."""
    cdef RankedTable ranks = problem.ranks
    cdef const int* rows = problem.target.rows
    cdef vector[vector[double]] thresholds, values
    cdef vector[int] nodes
    cdef vector[Test*] unbinned
    cdef const double* bin_values = ranks.bin_values.data()
    cdef int node, place
    cdef Test* test
    thresholds.resize(problem.table.n_columns)
    with nogil:
        tree.list_subtree(0, nodes)
        for node in nodes:
            test = &tree.nodes[node].test
            if test.kind == THRESHOLD and rows == NULL and ranks.methods[test.column] == COUNTED:
                place = ranks.places[test.column]
                test.threshold = (upper_bound(
                    bin_values + ranks.first_bins[place],
                    bin_values + ranks.first_bins[place + 1] - 1,
                    test.threshold,
                ) - 1)[0]
            elif test.kind == THRESHOLD:
                unbinned.push_back(test)
                thresholds[test.column].push_back(test.threshold)
        find_values(problem, thresholds, values)
        for test in unbinned:
            place = count_below(thresholds[test.column], test.threshold)
            test.threshold = values[test.column][place]
    return 0


cdef int find_values(
    Problem problem, vector[vector[double]]& thresholds, vector[vector[double]]& values
) except -1 nogil:
    """Sort each column's thresholds, and find the value for each in one pass over the table."""
    cdef vector[int] tested
    cdef vector[Grid] grids
    cdef double block[BLOCK]
    cdef Py_ssize_t start, size, i
    cdef int column
    values.resize(thresholds.size())
    for column in range(<int>thresholds.size()):
        if not thresholds[column].empty():
            tested.push_back(column)
            sort(thresholds[column].begin(), thresholds[column].end())
            refill(values[column], thresholds[column].size() + 1, -INFINITY)
            grids.resize(tested.size())
            lay_grid(&grids.back(), thresholds[column])
    for start from 0 <= start < problem.target.n_rows by BLOCK:
        problem.interrupt.poll()
        size = min(<Py_ssize_t>BLOCK, problem.target.n_rows - start)
        for i in range(<Py_ssize_t>tested.size()):
            if problem.target.rows == NULL:
                problem.table.read(tested[i], start, size, block)
            else:
                problem.table.gather(tested[i], problem.target.rows + start, size, block)
            vectorised(problem.table.simd, note_greatest(
                block, size, &grids[i], thresholds[tested[i]], values[tested[i]].data()
            ))
    for column in tested:
        for i in range(1, <Py_ssize_t>values[column].size()):
            values[column][i] = max(values[column][i], values[column][i - 1])
    return 0


cdef int lay_grid(Grid* grid, vector[double]& thresholds) except -1 nogil:
    cdef Py_ssize_t i, n_cells = min(64 * thresholds.size(), 1 << 20) + 4
    cdef double span = thresholds.back() - thresholds.front()
    # The outermost cells, where the values beyond all thresholds fall, stay free of thresholds.
    grid.low, grid.last = thresholds.front(), n_cells - 1
    grid.scale = (n_cells - 4) / min(max(span, 1e-290), 1e300)
    refill(grid.places, n_cells + 1, 0)
    for i in range(<Py_ssize_t>thresholds.size()):
        grid.places[cell_of(thresholds[i], grid.low, grid.scale, grid.last) + 1] += 1
    for i in range(n_cells):
        grid.places[i + 1] += grid.places[i]
    return 0


cdef inline int cell_of(double value, double low, double scale, double last) noexcept nogil:
    """Never decreases with the value, whatever overflows."""
    cdef double cell = (value - low) * scale + 1.5
    cell = cell if cell > 0 else 0
    return <int>(cell if cell < last else last)


cdef inline int note_greatest(
    const double* values, Py_ssize_t n, Grid* grid, vector[double]& thresholds, double* greatest
) noexcept nogil:
    """Keep the greatest value between each two thresholds."""
    cdef const int* places = grid.places.data()
    cdef const double* first = thresholds.data()
    cdef int cells[BLOCK]
    cdef Py_ssize_t i, place
    for i in range(n):
        cells[i] = cell_of(values[i], grid.low, grid.scale, grid.last)
    for i in range(n):
        place = places[cells[i]]
        if place != places[cells[i] + 1]:
            place = lower_bound(first + place, first + places[cells[i] + 1], values[i]) - first
        if values[i] > greatest[place]:
            greatest[place] = values[i]


cdef inline Py_ssize_t count_below(vector[double]& thresholds, double value) noexcept nogil:
    return lower_bound(thresholds.begin(), thresholds.end(), value) - thresholds.begin()
