"""Gives the boundary to the rare class.

The best cut hugs the outermost rare training row, and so loses the next rare row just beyond it.
The threshold therefore moves on past some rows of the common class, but never past a rare one.
"""

cimport cython
from libc.math cimport INFINITY, pow

from .common cimport EPSILON
from .route cimport weights_of
from .vectors cimport enqueue

cdef double WIDE_GAP = 4.5  # off the whole numbers, at which evenly spaced values would tie
cdef enum:
    BLOCK = 256


@cython.final
cdef class Shifter:
    """One thread's scratch. For two classes only."""

    def __cinit__(self, Problem problem not None):
        self.problem = problem

    cdef int shift(self, Bud* bud, const Offer* offer, int column, double* gap) except -1 nogil:
        """Move `gap`, the two neighbouring values that the threshold lies between."""
        cdef const double* weights = weights_of(&bud.items)
        cdef double[2] rare_rows = [0, 0], nearest_rare = [INFINITY, INFINITY], signs = [-1, 1]
        cdef double values[BLOCK]
        cdef Py_ssize_t start, size, i, stop = bud.items.starts[bud.rare + 1]
        cdef int side
        for start from bud.items.starts[bud.rare] <= start < stop by BLOCK:
            size = min(<Py_ssize_t>BLOCK, stop - start)
            self.problem.table.gather(column, &bud.items.rows[start], size, values)
            for i in range(size):
                if values[i] == values[i]:
                    side = values[i] > gap[0]
                    rare_rows[side] += weights[start + i] if weights != NULL else 1
                    nearest_rare[side] = min(nearest_rare[side], signs[side] * values[i])

        side = rare_rows[1] * offer.rows[0] < rare_rows[0] * offer.rows[1]  # the poorer one
        cdef double ratio = self.problem.rules.shift_ratio * pow(
            bud.factors[bud.rare] / bud.factors[1 - bud.rare], self.problem.rules.shift_locality
        )
        cdef double limit = self.problem.rules.shift * max(ratio - 1, 0)
        limit = min(limit, offer.rows[side] - self.problem.rules.min_leaf) + EPSILON
        cdef double barrier = nearest_rare[side]
        cdef double kept = self.pass_rows(bud, column, gap[0], signs[side], limit, barrier)
        while not self.nearest.empty() and self.nearest.top().first == kept:
            self.nearest.pop()
        # A gap much wider than the rows to be passed already leaves the rare class room enough.
        cdef double move = kept - signs[side] * gap[side]
        if not self.nearest.empty() and (gap[1] - gap[0]) / WIDE_GAP < move < INFINITY:
            gap[1 - side] = signs[side] * self.nearest.top().first
            gap[side] = signs[side] * kept
        return 0

    cdef double pass_rows(
        self, Bud* bud, int column, double low, double sign, double limit, double barrier
    ) except? -1 nogil:
        """Find the nearest value, times `sign`, that the threshold may not pass.

        `nearest` is left with the common rows up to it, which weigh `limit` at most before it.
        """
        cdef const double* weights = weights_of(&bud.items)
        cdef double values[BLOCK]
        cdef double weight, passed = 0
        cdef Py_ssize_t start, size, i, stop = bud.items.starts[2 - bud.rare]
        while not self.nearest.empty():
            self.nearest.pop()
        for start from bud.items.starts[1 - bud.rare] <= start < stop by BLOCK:
            size = min(<Py_ssize_t>BLOCK, stop - start)
            self.problem.table.gather(column, &bud.items.rows[start], size, values)
            for i in range(size):
                if not ((values[i] > low) == (sign > 0)) & (sign * values[i] < barrier):
                    continue
                weight = weights[start + i] if weights != NULL else 1
                enqueue(self.nearest, pair[double, double](sign * values[i], weight))
                passed += weight
                while passed - self.nearest.top().second > limit:
                    passed -= self.nearest.top().second
                    self.nearest.pop()
                if passed > limit:
                    barrier = self.nearest.top().first
        return barrier
