"""The best cut on a counted column of two classes, from the class boundaries between its bins.

Gain is convex along a run of bins that hold one class, so no cut inside beats both of its ends.
"""

from libc.math cimport INFINITY

from ..platform.common cimport log_2
from .score cimport MAX_CUTS, Minima, large_enough

cdef double ROUNDING = 1e-12  # of a gain

cdef struct Best:
    double gain
    double earlier_gain  # the most that a boundary before it has
    double sides[2]
    Py_ssize_t position


cdef Py_ssize_t sweep_boundaries(
    Scorer scorer, const double* cells, const int* bins, Py_ssize_t n_bins, SplitInfo* info
) noexcept nogil:
    """Returns the number of admissible cuts, or -1 if a near-tie takes a sweep of them all."""
    cdef Py_ssize_t first = smallest_side(scorer, cells, bins, 1, n_bins) - 1
    cdef Py_ssize_t last = n_bins - 1 - smallest_side(scorer, cells, bins + n_bins - 1, -1, n_bins)
    cdef Py_ssize_t c, n_cuts = last + 1 - first
    cdef double tie = scorer.problem.split.tie
    cdef Best best
    if n_cuts <= 0:
        return 0
    if not find_best(scorer, cells, bins, first, last, &best):
        return -1
    # Which cut is best makes no difference if it cannot pay for being named.
    if scorer.problem.split.gain_ratio and not scorer.learns_gaps and (
        best.gain + ROUNDING < scorer.problem.split.mdl * log_2(n_cuts) / scorer.node.weight
    ):
        return n_cuts
    for c in range(2):
        scorer.of_class(c)[0] = best.sides[c] - cells[2 * bins[best.position] + c]
        scorer.of_class(c)[1] = best.sides[c]
    scorer.rate_cuts(2)
    if not best.gain - max(best.earlier_gain, scorer.gains[0]) > tie + ROUNDING:
        return -1
    if scorer.beats(1, info):
        scorer.take(1, 2, info)
        info.below, info.above = bins[best.position], bins[best.position + 1]
    return n_cuts


cdef Py_ssize_t smallest_side(
    Scorer scorer, const double* cells, const int* end, Py_ssize_t step, Py_ssize_t n
) noexcept nogil:
    """How many bins from one end make a side that is large enough."""
    cdef Minima least = scorer.minima()
    cdef const double* factors = scorer.node.factors.data()
    cdef double a = 0, b = 0
    cdef Py_ssize_t i
    for i in range(n):
        a, b = a + cells[2 * end[i * step]], b + cells[2 * end[i * step] + 1]
        if large_enough(
            a + b, factors[0] * a + factors[1] * b, b if scorer.node.favoured_slot else a, least
        ):
            return i + 1
    return n


cdef bint find_best(
    Scorer scorer, const double* cells, const int* bins, Py_ssize_t first, Py_ssize_t last,
    Best* best,
) noexcept nogil:
    """Returns False if the scorer, which rounds otherwise, finds one of the cuts too small."""
    cdef double* firsts = scorer.of_class(0)
    cdef double* seconds = scorer.of_class(1)
    cdef int[MAX_CUTS] positions
    cdef const double* here
    cdef const double* after
    cdef double a = 0, b = 0
    cdef Py_ssize_t i, j, n, stop
    best.gain = best.earlier_gain = -INFINITY
    for i in range(first):
        a, b = a + cells[2 * bins[i]], b + cells[2 * bins[i] + 1]
    while first <= last:
        n, stop = 0, min(first + MAX_CUTS, last + 1)
        for i in range(first, stop):
            here, after = cells + 2 * bins[i], cells + 2 * bins[i + 1]
            a, b = a + here[0], b + here[1]
            firsts[n], seconds[n], positions[n] = a, b, i
            n += (here[0] + after[0] != 0) & (here[1] + after[1] != 0) | (i == first)
        if positions[n - 1] != stop - 1:
            n += 1  # the last cut is still in place
        scorer.rate_cuts(n)
        for j in range(n):
            if scorer.gains[j] > best.gain:
                best.earlier_gain, best.gain = best.gain, scorer.gains[j]
                best.sides[0], best.sides[1], best.position = firsts[j], seconds[j], positions[j]
            elif scorer.gains[j] == -INFINITY:
                return False
        first = stop
    return True
