"""The values of `shap`, several times sooner, for binary trees that never divide a row.

At a point t of the quadrature, let u be the part of a row that passes the path's earlier tests of
a column if that is absent, m = t + (1 - t) x u, and c the first child's cover. Let a row's `lean`
be 1 - c if it takes that child, -c if it takes the other, and 0 if it failed an earlier test of the
column. The first child then gets the part c + lean x t / m of what reaches the test, and the column
is credited with

    reach x lean x u / m^2 x (the first child's mean value - the second's).

So only `lean` depends on the row, no row needs a division, and a leaf costs nothing.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libcpp.algorithm cimport fill_n
from libcpp.vector cimport vector

from ..platform.common cimport PRESENCE, SUBSET, THRESHOLD
from ..platform.interrupt cimport Interrupt
from ..platform.simd cimport simd_level, vectorised
from .shap_plan cimport Plan, Span, Test

import numpy as np

from imbtree._utils.threads import map_ranges

cdef enum:
    ROWS = 32  # of a block, which has a bit for each
    PART = 16  # rows whose sums stay in registers
    LINE_BYTES = 64

cdef uint64_t[ROWS] ROW_BITS = [1 << i for i in range(ROWS)]

ctypedef struct Lane:
    double rows[ROWS]

cdef struct Stage:  # a test of the current path
    Lane lean
    const Test* test
    const double* values
    Lane* lanes
    uint64_t passing[2]  # the rows that take each side, and passed the column's earlier tests
    double cover


def add_binary_shapley_values(
    trees, values, features, const double[:, ::1] X not None, double[:, :, ::1] out not None,
    int n_threads, int simd=2,
):
    """Do what `add_shapley_values` does, for those of the validated trees that suit.

    Return their answer when every column is absent, and the positions of the other trees.
    """
    if not (X.shape[0] == out.shape[0] == len(features) and X.shape[1] == out.shape[2]):
        raise ValueError("The shapes of X and out do not agree.")
    cdef Plan plan = Plan(trees[0].n_levels, features, out.shape[1])
    others = [i for i, tree in enumerate(trees) if not plan.add_tree(tree, values[i])]
    cdef Interrupt interrupt = Interrupt()
    cdef int level = min(simd, simd_level())

    def explain(Py_ssize_t first, Py_ssize_t stop):
        cdef Block block = Block(plan, X, out, interrupt)
        with nogil:
            while first < stop:
                block.run(first, min(<Py_ssize_t>ROWS, stop - first), level)
                first += ROWS

    if X.shape[1] and not plan.tests.empty():
        map_ranges(explain, X.shape[1], n_threads, interrupt, ROWS)
    return np.array(plan.base), others


@cython.final
cdef class Block:
    """One thread's scratch."""

    cdef Plan plan
    cdef Interrupt interrupt
    cdef const double[:, ::1] X
    cdef double[:, :, ::1] out
    cdef vector[Lane] columns, credits  # [slot] and [slot][output]
    cdef vector[uint64_t] gaps, holders  # the rows that lack each column, and that have each level
    cdef vector[Stage] path
    cdef vector[double] slopes, gains  # t / m and u / m^2: [depth][point]
    # [buffer][output][point]. A test's reach is in its first output, until its means replace it.
    cdef Lane* lanes
    cdef vector[Lane] memory

    def __cinit__(self, Plan plan, X, out, Interrupt interrupt):
        self.plan, self.X, self.out, self.interrupt = plan, X, out, interrupt
        self.columns.resize(self.X.shape[0])
        self.credits.resize(self.X.shape[0] * plan.n_outputs)
        self.gaps.resize(self.X.shape[0])
        self.holders.resize(plan.level_starts.back())
        self.path.resize(plan.n_depths)
        self.path[0].cover, self.path[0].passing[0] = 1, (<uint64_t>1 << ROWS) - 1
        self.slopes.resize(plan.n_depths * plan.n_points)
        self.gains.resize(plan.n_depths * plan.n_points)
        self.memory.resize(plan.n_lanes + 1)
        self.lanes = <Lane*>(<char*>self.memory.data() + -<size_t>self.memory.data() % LINE_BYTES)
        self.path[0].lanes = self.lanes

    cdef int run(self, Py_ssize_t first, Py_ssize_t n, int simd) except -1 nogil:
        cdef Py_ssize_t slot, c, i, k = self.plan.n_outputs
        cdef double value
        for slot in range(self.X.shape[0]):
            self.gaps[slot] = 0
            for i in range(n):
                self.columns[slot].rows[i] = value = self.X[slot, first + i]
                self.gaps[slot] |= ROW_BITS[i] * (value != value)
        self.toggle_holders(n)
        for i in range(<Py_ssize_t>self.plan.spans.size()):
            if i % 64 == 0:
                self.interrupt.poll()
            vectorised(simd, explain_tree(self, self.plan.spans[i]))
        self.toggle_holders(n)
        for slot in range(self.X.shape[0]):
            for c in range(k):
                for i in range(n):
                    self.out[slot, c, first + i] += self.credits[slot * k + c].rows[i]
                fill_n(&self.credits[slot * k + c].rows[0], <int>ROWS, 0.0)
        return 0

    cdef void toggle_holders(self, Py_ssize_t n) noexcept nogil:
        """Note the block's levels or, the second time, forget them. Unseen ones come last."""
        cdef Py_ssize_t slot, i, level, n_levels
        cdef double value
        for slot in range(self.X.shape[0]):
            n_levels = self.plan.n_levels[slot]
            for i in range(n if n_levels >= 0 else 0):
                value = self.columns[slot].rows[i]
                if value == value:
                    level = <Py_ssize_t>value if 0 <= value < n_levels else n_levels
                    self.holders[self.plan.level_starts[slot] + level] ^= ROW_BITS[i]


cdef inline int explain_tree(Block block, Span span) noexcept nogil:
    cdef Py_ssize_t i, q, depth = 0, k = block.plan.n_outputs
    cdef const Test* test
    for q in range(span.n_points):
        block.slopes[q] = 0
        fill_n(&block.lanes[q].rows[0], <int>ROWS, block.plan.weights[span.first_point + q])
    for i in range(span.first_test, span.stop_test + 1):
        test = block.plan.tests.data() + i
        while depth >= (test.depth if i < span.stop_test else 1):
            if block.path[depth].test.n_subtests == 0:
                ascend(block, depth, span.n_points, 0)
            elif block.path[depth].test.n_subtests == 1:
                ascend(block, depth, span.n_points, 1)
            else:
                ascend(block, depth, span.n_points, 2)
            depth -= 1
        if i < span.stop_test:
            depth += 1
            block.path[depth].test, block.path[depth].values = test, &block.plan.values[2 * k * i]
            descend(block, test, &block.plan.points[span.first_point], span.n_points)


cdef inline uint64_t first_takers(Block block, const Test* test) noexcept nogil:
    """The rows that take a test's first child."""
    cdef const double* values = block.columns[test.slot].rows
    cdef const uint64_t* holders = block.holders.data() + block.plan.level_starts[test.slot]
    cdef uint64_t rows = 0, gaps = block.gaps[test.slot]
    cdef double cutoff = test.cutoff
    cdef Py_ssize_t i
    cdef int entry
    if test.kind == THRESHOLD or test.kind == PRESENCE:
        for i in range(ROWS):
            rows |= ROW_BITS[i] & -<uint64_t>(values[i] <= cutoff)
    elif test.kind == SUBSET:
        for i in range(test.first_listed, test.stop_listed):
            entry = block.plan.listed[i]
            rows |= holders[entry >> 1] & -<uint64_t>((entry & 1) == test.takes_unlisted)
        rows = ~rows & ~gaps if test.takes_unlisted else rows
    else:
        rows = holders[<Py_ssize_t>cutoff]
        rows |= holders[block.plan.n_levels[test.slot]] if test.takes_unlisted else 0
    return rows | gaps if test.takes_gap else rows


cdef inline void descend(
    Block block, const Test* test, const double* points, Py_ssize_t n_points
) noexcept nogil:
    """Find how the rows lean at a test, and what part of them reaches it."""
    cdef Py_ssize_t i, q, start
    cdef Stage* stage = &block.path[test.depth]
    cdef const Stage* parent = stage - 1
    cdef double* slopes = &block.slopes[test.depth * n_points]
    cdef double* gains = &block.gains[test.depth * n_points]
    cdef Lane* lanes = block.lanes + test.buffer * n_points * block.plan.n_outputs
    cdef const Lane* above = parent.lanes
    cdef double[PART] lean
    cdef uint64_t alive = block.path[test.earlier >> 1].passing[test.earlier & 1]
    cdef uint64_t first = alive & (first_takers(block, test) ^ -<uint64_t>test.is_swapped)
    cdef double inverse, slope, sign, cover = test.cover, unknown = test.unknown
    stage.passing[0], stage.passing[1], stage.cover = first, alive ^ first, cover
    stage.lanes = lanes
    for i in range(ROWS):
        stage.lean.rows[i] = (
            (1.0 if first & ROW_BITS[i] else 0.0) - (cover if alive & ROW_BITS[i] else 0.0)
        )
    for q in range(n_points):
        inverse = 1 / (points[q] + (1 - points[q]) * unknown)
        slopes[q], gains[q] = points[q] * inverse, unknown * inverse * inverse
    cover, sign = fabs(test.side - parent.cover), 1 - 2 * test.side
    for start from 0 <= start < ROWS by PART:
        for i in range(PART):
            lean[i] = sign * parent.lean.rows[start + i]
        for q in range(n_points):
            slope = slopes[q - n_points]
            for i in range(PART):
                lanes[q].rows[start + i] = above[q].rows[start + i] * (cover + slope * lean[i])


cdef inline void ascend(
    Block block, Py_ssize_t depth, Py_ssize_t n_points, int n_subtests
) noexcept nogil:
    """Credit a test's column, and leave the test's mean values for its parent."""
    cdef Py_ssize_t i, q, c, start, k = block.plan.n_outputs
    cdef const Stage* stage = &block.path[depth]
    cdef const double* slopes = &block.slopes[depth * n_points]
    cdef const double* gains = &block.gains[depth * n_points]
    cdef const Lane* reaches = stage.lanes
    cdef const Lane* firsts
    cdef const Lane* seconds
    cdef Lane* results
    cdef Lane* credits
    cdef double[PART] sums
    cdef double slope, gain, low, high, second, difference, part, cover = stage.cover
    for c in reversed(range(k)):
        low, high = stage.values[c], stage.values[k + c]
        results, credits = stage.lanes + c * n_points, &block.credits[stage.test.slot * k + c]
        firsts, seconds = results + n_subtests * k * n_points, results + k * n_points
        for start from 0 <= start < ROWS by PART:
            for i in range(PART):
                sums[i] = 0 * stage.lean.rows[start + i]  # a plain 0 would become a slow memset
            for q in range(n_points):
                slope, gain = slopes[q], gains[q]
                for i in range(PART):
                    second = seconds[q].rows[start + i] if n_subtests == 2 else high
                    difference = (firsts[q].rows[start + i] if n_subtests else low) - second
                    sums[i] += reaches[q].rows[start + i] * (gain * difference)
                    part = cover + slope * stage.lean.rows[start + i]
                    results[q].rows[start + i] = second + part * difference
            for i in range(PART):
                credits.rows[start + i] += stage.lean.rows[start + i] * sums[i]
