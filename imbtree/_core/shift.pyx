"""Gives the boundary to the rare class. For two classes only.

The best cut hugs the outermost rare training row, and so loses the next rare row just beyond it.
The threshold therefore moves on past some rows of the common class, but never past a rare one.
"""

from libc.math cimport fabs, pow
from libc.stdint cimport uint32_t

from .bud cimport list_at, weight_of
from .common cimport EPSILON
from .problem cimport Problem
from .ranks cimport COUNTED, MISSING, TIED, row_of

cdef double WIDE_GAP = 4.5  # off the whole numbers, at which evenly spaced values would tie


cdef void find_gap(Ranks ranks, Bud* bud, Offer* offer, int column, double* gap) noexcept nogil:
    """Move an offer's cut, and set `gap` to the values on its two sides."""
    cdef Py_ssize_t[2] ends = [offer.below, offer.above]
    cdef double[2] moved
    read_values(ranks, bud, column, ends, gap)
    if not ranks.problem.rules.shift > 0:
        return
    # A cut without gain has equal rates, between which rounding must not choose.
    cdef double drop = offer.rare_rows[0] / offer.rows[0] - offer.rare_rows[1] / offer.rows[1]
    cdef int poorer = drop > ranks.problem.rules.tie
    cdef double limit = most_passed(ranks.problem, bud, offer.rows[poorer])
    if ranks.methods[column] == COUNTED:
        pass_bins(ranks, bud, column, poorer, limit, ends)
    else:
        pass_entries(ranks, bud, column, poorer, limit, ends)
    read_values(ranks, bud, column, ends, moved)
    # A gap much wider than the rows to be passed already leaves the rare class room enough.
    if fabs(moved[poorer] - gap[poorer]) > (gap[1] - gap[0]) / WIDE_GAP:
        gap[0], gap[1], offer.below, offer.above = moved[0], moved[1], ends[0], ends[1]


cdef double most_passed(Problem problem, Bud* bud, double side_rows) noexcept nogil:
    cdef double ratio = problem.rules.shift_ratio * pow(
        bud.factors[bud.rare] / bud.factors[1 - bud.rare], problem.rules.shift_locality
    )
    cdef double limit = problem.rules.shift * max(ratio - 1, 0)
    return min(limit, side_rows - problem.rules.min_leaf) + EPSILON


cdef void read_values(
    Ranks ranks, Bud* bud, int column, const Py_ssize_t* ends, double* values
) noexcept nogil:
    if ranks.methods[column] == COUNTED:
        values[0], values[1] = ranks.bin_values[ends[0]], ranks.bin_values[ends[1]]
        return
    cdef const uint32_t* entries = list_at(bud, ranks.places[column])
    ranks.read_pair(column, entries[ends[0]], entries[ends[1]], values)


cdef void pass_bins(
    Ranks ranks, Bud* bud, int column, int side, double limit, Py_ssize_t* ends
) noexcept nogil:
    """Move a cut's `ends` into one side, past values whose rows are all common."""
    cdef const double* cells = bud.tally.get().cells.data()
    cdef Py_ssize_t i = ends[side], step = 2 * side - 1, place = ranks.places[column]
    cdef Py_ssize_t first = ranks.first_bins[place], missing = ranks.first_bins[place + 1] - 1
    while first <= i < missing:
        if bud.tally.get().occupied[i >> 6] >> (i & 63) & 1:
            if i != ends[side]:
                ends[1 - side], ends[side] = ends[side], i
            limit -= cells[2 * i + 1 - bud.rare]
            if limit < 0 or cells[2 * i + bud.rare] > bud.lightest / 2:  # less is only residue
                return
        i += step


cdef void pass_entries(
    Ranks ranks, Bud* bud, int column, int side, double limit, Py_ssize_t* ends
) noexcept nogil:
    """The same, along a sorted list."""
    cdef const uint32_t* entries = list_at(bud, ranks.places[column])
    cdef Py_ssize_t i = ends[side], step = 2 * side - 1, n = bud.items.rows.size()
    cdef int row
    while 0 <= i < n and not entries[i] & MISSING:
        if not entries[i + 1 - side] & TIED:
            ends[1 - side], ends[side] = i - step, i
        row = row_of(entries[i])
        limit -= weight_of(bud, row)
        if limit < 0 or ranks.problem.labels[row] == bud.rare:
            return
        i += step
