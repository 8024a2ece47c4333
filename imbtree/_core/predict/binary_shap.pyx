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
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t
from libcpp.algorithm cimport fill_n
from libcpp.vector cimport vector

from ..platform.common cimport LEAF, MULTIWAY, PRESENCE, SUBSET, THRESHOLD, total
from ..platform.interrupt cimport Interrupt
from ..platform.simd cimport simd_level, vectorised

import numpy as np

from imbtree._core.predict.shap import quadrature
from imbtree._utils.threads import map_ranges

cdef enum:
    ROWS = 32  # of a block, which has a bit for each
    MAX_LANES = 1 << 15  # of scratch; a tree that needs more is left to `shap`

cdef double COVER_TOLERANCE = 1e-13
cdef uint64_t[ROWS] ROW_BITS = [1 << i for i in range(ROWS)]

ctypedef struct Lane:
    double rows[ROWS]

# A test's side 0 is its first child, unless only the second is a test.
cdef struct Test:
    int kind, slot, depth, side, n_subtests
    int earlier  # 2 x depth + side of the path's last branch on this column, or 0
    int first_listed, stop_listed
    bint is_swapped, takes_gap, takes_unlisted  # the last two are said of the first child
    double cutoff, cover, unknown

cdef struct Span:  # a tree
    Py_ssize_t first_test, stop_test, first_point, n_points

cdef struct Branch:
    int node, depth, side, slot, earlier
    double unknown, reach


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
cdef class Plan:
    """What does not depend on the rows: each tree's tests, depth first, and its quadrature."""

    cdef Py_ssize_t n_outputs, n_depths, n_points, n_lanes
    cdef vector[int] slots, n_levels, latest  # by column, then two by slot
    cdef vector[Py_ssize_t] level_starts
    cdef vector[Span] spans
    cdef vector[Test] tests
    cdef vector[int] listed  # as 2 * level + branch
    cdef vector[double] values  # [test][side][output]
    cdef vector[double] points, weights, base

    def __cinit__(self, n_levels, features, Py_ssize_t n_outputs):
        slots = np.full(len(n_levels), -1)
        slots[features] = range(len(features))
        self.slots, self.n_levels = slots.tolist(), n_levels[features].tolist()
        self.level_starts = np.append(0, np.cumsum(n_levels[features] + 1)).tolist()
        self.n_outputs = n_outputs
        self.base.resize(n_outputs)
        self.latest.resize(len(features))

    cdef bint add_tree(self, tree, const double[:, ::1] values) except -1:
        """Add a tree, or return False and leave the plan as it was."""
        cdef Span span = Span(self.tests.size(), 0, self.points.size(), 0)
        cdef Py_ssize_t n_listed = self.listed.size(), i, n_depths = 2, n_lanes
        cdef vector[double] base = self.base
        if values is None or (values.shape[0], values.shape[1]) != (tree.node_count, self.n_outputs):
            raise ValueError("The values need a row for each node, and a column for each output.")
        n_columns = self.list_tests(tree, values)
        span.stop_test, span.n_points = self.tests.size(), max(1, (n_columns + 1) // 2)
        for i in range(span.first_test, span.stop_test):
            n_depths = max(n_depths, self.tests[i].depth + 1)
        n_lanes = n_depths * span.n_points * (1 + 2 * self.n_outputs)
        if n_columns < 0 or n_lanes > MAX_LANES:
            self.tests.resize(span.first_test)
            self.values.resize(span.first_test * 2 * self.n_outputs)
            self.listed.resize(n_listed)
            self.base.swap(base)
            return False
        self.n_depths, self.n_lanes = max(self.n_depths, n_depths), max(self.n_lanes, n_lanes)
        self.n_points = max(self.n_points, span.n_points)
        for point, weight in zip(*quadrature(span.n_points)):
            self.points.push_back(point)
            self.weights.push_back(weight)
        self.spans.push_back(span)
        return True

    cdef int list_tests(self, tree, const double[:, ::1] values) except -2:
        """Return the most distinct columns on any path, or -1 if the tree does not suit."""
        cdef const int[:] kind = tree.kind, feature = tree.feature, n_listed = tree.n_listed
        cdef const int[:] first_child = tree.first_child, n_children = tree.n_children
        cdef const int[:] levels = tree.listed_levels, branches = tree.listed_branches
        cdef const double[:] cutoff = tree.cutoff, share = tree.share
        cdef const double[:] unlisted_share = tree.unlisted_share
        cdef const double[:, ::1] counts = np.ascontiguousarray(tree.counts)
        cdef vector[Branch] path, stack = [Branch(0, 1, 0, 0, 0, 1, 1)]
        cdef vector[int] listed_starts = [self.listed.size()]
        cdef Py_ssize_t i, c, k = counts.shape[1]
        cdef int node, first, side, child, n_columns = 0, most = 0
        cdef double size, cover
        cdef Branch branch
        cdef Test test
        for i in range(kind.shape[0]):
            listed_starts.push_back(listed_starts.back() + n_listed[i])
        for i in range(levels.shape[0]):
            self.listed.push_back(2 * levels[i] + branches[i])

        while not stack.empty() and most >= 0:
            branch = stack.back()
            stack.pop_back()
            node, first = branch.node, first_child[branch.node]
            if kind[node] == LEAF:
                for c in range(self.n_outputs):
                    self.base[c] += branch.reach * values[node, c]
                continue
            while <int>path.size() >= branch.depth:
                n_columns -= self.leave(path)
            if not path.empty():
                path.back().side = branch.side
                path.back().unknown = branch.unknown
            size, test.slot = total(&counts[node, 0], k), self.slots[feature[node]]
            cover = (total(&counts[first, 0], k) + total(&counts[first + 1, 0], k)) / size
            if not (
                n_children[node] == 2 and test.slot >= 0 and fabs(cover - 1) < COVER_TOLERANCE
                and is_whole(share[first], share[first + 1])
                and is_whole(unlisted_share[first], unlisted_share[first + 1])
            ):
                most = -1
                break

            test.kind, test.depth, test.side = kind[node], branch.depth, branch.side
            test.cutoff = cutoff[node]
            if test.kind == PRESENCE or test.kind == MULTIWAY:
                test.cutoff = INFINITY if test.kind == PRESENCE else 0
            test.takes_gap, test.takes_unlisted = share[first] == 1, unlisted_share[first] == 1
            test.first_listed, test.stop_listed = listed_starts[node], listed_starts[node + 1]
            test.n_subtests = (kind[first] != LEAF) + (kind[first + 1] != LEAF)
            test.is_swapped = kind[first] == LEAF and test.n_subtests
            test.cover = total(&counts[first + test.is_swapped, 0], k) / size
            branch.slot, branch.earlier = test.slot, self.latest[test.slot]
            test.earlier, test.unknown = 0, 1
            if branch.earlier:
                test.earlier = 2 * branch.earlier + path[branch.earlier - 1].side
                test.unknown = path[branch.earlier - 1].unknown
            self.tests.push_back(test)
            self.latest[test.slot] = branch.depth
            path.push_back(branch)
            n_columns += branch.earlier == 0
            most = max(most, n_columns)
            for side in range(2):
                child, cover = first + (side ^ test.is_swapped), fabs(side - test.cover)
                for c in range(self.n_outputs):
                    self.values.push_back(values[child, c])
                stack.push_back(Branch(
                    child, test.depth + 1, side, 0, 0, test.unknown * cover, branch.reach * cover
                ))
        while not path.empty():
            self.leave(path)
        return most

    cdef bint leave(self, vector[Branch]& path) noexcept:
        """Drop the path's last test, and tell whether it was the only one of its column."""
        cdef Branch last = path.back()
        self.latest[last.slot] = last.earlier
        path.pop_back()
        return last.earlier == 0


cdef inline bint is_whole(double first, double second) noexcept nogil:
    return first + second == 1 and first * second == 0


cdef struct Stage:  # a test of the current path
    Lane lean
    const Test* test
    const double* values
    uint64_t passing[2]  # the rows that take each side, and passed the column's earlier tests
    double cover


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
    cdef vector[Lane] lanes  # [depth][point][the reach, then each output's mean on each side]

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
        self.lanes.resize(plan.n_lanes)

    cdef int run(self, Py_ssize_t first, Py_ssize_t n, int simd) except -1 nogil:
        cdef Py_ssize_t slot, c, i, k = self.plan.n_outputs
        for slot in range(self.X.shape[0]):
            self.gaps[slot] = 0
            for i in range(n):
                self.columns[slot].rows[i] = self.X[slot, first + i]
                self.gaps[slot] |= ROW_BITS[i] * (self.X[slot, first + i] != self.X[slot, first + i])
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
        fill_n(
            &block.lanes[q * (1 + 2 * k)].rows[0], <int>ROWS,
            block.plan.weights[span.first_point + q],
        )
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
    cdef Py_ssize_t i, q, width = 1 + 2 * block.plan.n_outputs
    cdef Stage* stage = &block.path[test.depth]
    cdef const Stage* parent = stage - 1
    cdef double* slopes = &block.slopes[test.depth * n_points]
    cdef double* gains = &block.gains[test.depth * n_points]
    cdef Lane* lanes = &block.lanes[test.depth * n_points * width]
    cdef const Lane* above = lanes - n_points * width
    cdef uint64_t alive = block.path[test.earlier >> 1].passing[test.earlier & 1]
    cdef uint64_t first = alive & (first_takers(block, test) ^ -<uint64_t>test.is_swapped)
    cdef double inverse, slope, cover = test.cover, unknown = test.unknown
    stage.passing[0], stage.passing[1], stage.cover = first, alive ^ first, cover
    for i in range(ROWS):
        stage.lean.rows[i] = (
            (1.0 if first & ROW_BITS[i] else 0.0) - (cover if alive & ROW_BITS[i] else 0.0)
        )
    cover = fabs(test.side - parent.cover)
    for q in range(n_points):
        inverse = 1 / (points[q] + (1 - points[q]) * unknown)
        slopes[q], gains[q] = points[q] * inverse, unknown * inverse * inverse
        slope = (1 - 2 * test.side) * slopes[q - n_points]
        for i in range(ROWS):
            lanes[q * width].rows[i] = (
                above[q * width].rows[i] * (cover + slope * parent.lean.rows[i])
            )


cdef inline void ascend(
    Block block, Py_ssize_t depth, Py_ssize_t n_points, int n_subtests
) noexcept nogil:
    """Credit a test's column, and hand the test's mean values to its parent."""
    cdef Py_ssize_t i, q, c, k = block.plan.n_outputs, width = 1 + 2 * k
    cdef const Stage* stage = &block.path[depth]
    cdef Lane lean = stage.lean, sums
    cdef const Lane* lanes
    cdef const Lane* means
    cdef Lane* result
    cdef double slope, gain, low, high, second, difference, cover = stage.cover
    for c in range(k):
        low, high = stage.values[c], stage.values[k + c]
        fill_n(&sums.rows[0], <int>ROWS, 0.0)
        for q in range(n_points):
            slope, gain = block.slopes[depth * n_points + q], block.gains[depth * n_points + q]
            lanes = &block.lanes[(depth * n_points + q) * width]
            means = lanes + 1 + 2 * c
            result = <Lane*>means - n_points * width + stage.test.side
            for i in range(ROWS):
                second = means[1].rows[i] if n_subtests == 2 else high
                difference = (means[0].rows[i] if n_subtests else low) - second
                sums.rows[i] += lanes.rows[i] * (gain * difference)
                result.rows[i] = second + (cover + slope * lean.rows[i]) * difference
        result = &block.credits[stage.test.slot * k + c]
        for i in range(ROWS):
            result.rows[i] += lean.rows[i] * sums.rows[i]
