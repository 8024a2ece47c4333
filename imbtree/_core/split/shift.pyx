"""Gives the boundary to the rare class. For two classes only.

The best cut hugs the outermost rare training row, and so loses the next rare row just beyond it.
The threshold therefore moves on past some rows of the common class, but never past a rare one.
"""

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint32_t

from ..data.ranks cimport COUNTED, MISSING, TIED, row_of
from ..platform.common cimport EPSILON, power
from .open_node cimport list_at, weight_of

cdef int NEAR_VALUES = 12
cdef double CLEAN_RATE = 0.9  # of rare rows, in a side that counts as rare
cdef double WIDE_GAP = 4.5  # off the whole numbers, at which evenly spaced values would tie


cdef void find_gap(
    Problem problem, OpenNode* node, SplitInfo* info, int column, double* gap
) noexcept nogil:
    """Move a split's cut, and set `gap` to the values on its two sides."""
    cdef Py_ssize_t[2] ends = [info.below, info.above]
    cdef double[2] moved
    read_values(problem, node, column, ends, gap)
    if not problem.split.shift > 0:
        return
    # A cut without gain has equal rates, between which rounding must not choose.
    cdef double drop = info.rare_rows[0] / info.rows[0] - info.rare_rows[1] / info.rows[1]
    cdef int poorer = drop > problem.split.tie
    cdef double limit = most_passed(problem, node, info.rows[poorer])
    # A gap wider than the next dozen values together parts two classes that are far apart.
    cdef Py_ssize_t[2] near = ends
    if move(problem, node, column, poorer, INFINITY, NEAR_VALUES, near) == NEAR_VALUES:
        read_values(problem, node, column, near, moved)
        if gap[1] - gap[0] > fabs(moved[poorer] - gap[poorer]):
            return
    cdef int n_passed = move(problem, node, column, poorer, limit, INT_MAX, ends)
    read_values(problem, node, column, ends, moved)
    # So does a gap much wider than the whole move or, beside a rare side, than its mean step.
    cdef double span = fabs(moved[poorer] - gap[poorer])
    if info.rare_rows[1 - poorer] > CLEAN_RATE * info.rows[1 - poorer]:
        span /= max(n_passed, 1)
    if span > (gap[1] - gap[0]) / WIDE_GAP:
        gap[0], gap[1], info.below, info.above = moved[0], moved[1], ends[0], ends[1]


cdef int move(
    Problem problem, OpenNode* node, int column, int side, double limit, int n_values,
    Py_ssize_t* ends,
) noexcept nogil:
    """Move a cut's `ends` into one side, past up to `n_values` values and `limit` common rows.

    Returns how many values it passed.
    """
    if problem.ranks.methods[column] == COUNTED:
        return n_values - pass_bins(problem, node, column, side, limit, n_values, ends)
    return n_values - pass_entries(problem, node, column, side, limit, n_values, ends)


cdef double most_passed(Problem problem, OpenNode* node, double side_rows) noexcept nogil:
    cdef double ratio = problem.split.shift_ratio * power(
        node.factors[node.rare] / node.factors[1 - node.rare], problem.split.shift_locality
    )
    cdef double limit = problem.split.shift * max(ratio - 1, 0)
    return min(limit, side_rows - node.min_leaf) + EPSILON


cdef void read_values(
    Problem problem, OpenNode* node, int column, const Py_ssize_t* ends, double* values
) noexcept nogil:
    if problem.ranks.methods[column] == COUNTED:
        values[0], values[1] = problem.ranks.bin_values[ends[0]], problem.ranks.bin_values[ends[1]]
        return
    cdef const uint32_t* entries = list_at(node, problem.ranks.places[column])
    problem.ranks.read_pair(column, entries[ends[0]], entries[ends[1]], values)


cdef int pass_bins(
    Problem problem, OpenNode* node, int column, int side, double limit, int n_values,
    Py_ssize_t* ends,
) noexcept nogil:
    cdef const double* cells = node.histogram.get().cells.data()
    cdef Py_ssize_t i = ends[side], step = 2 * side - 1, place = problem.ranks.places[column]
    cdef Py_ssize_t first = problem.ranks.first_bins[place]
    cdef Py_ssize_t missing = problem.ranks.first_bins[place + 1] - 1
    cdef double residue = node.lightest / 2
    while first <= i < missing:
        if node.histogram.get().occupied[i >> 6] >> (i & 63) & 1:
            if i != ends[side]:
                ends[1 - side], ends[side], n_values = ends[side], i, n_values - 1
            limit -= cells[2 * i + 1 - node.rare]
            if limit < 0 or n_values == 0 or cells[2 * i + node.rare] > residue:
                break
        i += step
    return n_values


cdef int pass_entries(
    Problem problem, OpenNode* node, int column, int side, double limit, int n_values,
    Py_ssize_t* ends,
) noexcept nogil:
    cdef const uint32_t* entries = list_at(node, problem.ranks.places[column])
    cdef Py_ssize_t start = ends[side], i = start, step = 2 * side - 1, n = node.items.rows.size()
    cdef int row
    while 0 <= i < n and not entries[i] & MISSING:
        if i != start and not entries[i + 1 - side] & TIED:
            ends[1 - side], ends[side], n_values = i - step, i, n_values - 1
        row = row_of(entries[i])
        limit -= weight_of(node, row)
        if limit < 0 or n_values == 0 or problem.target.labels[row] == node.rare:
            break
        i += step
    return n_values
