"""Lists the tests of binary trees in the order that `binary_shap` takes them.

A leaf needs a point of the quadrature for every two columns on its path, and most need far fewer
than the deepest. Shapley values are linear in the leaves' values, so a tree is explained in bands
of leaves with like needs. Each band counts the other leaves as 0, and skips the tests above them.
"""

cimport cython
from libc.math cimport INFINITY, fabs

from ..platform.common cimport LEAF, MULTIWAY, PRESENCE, total
from ..platform.vectors cimport refill

import numpy as np

from imbtree._core.predict.shap import quadrature

cdef double COVER_TOLERANCE = 1e-13
cdef enum:
    MAX_POINTS = 64
    MAX_LANES = 1 << 15  # of scratch
    TEST_COST = 4  # of a test's other work, in points

cdef struct Branch:
    int node, depth, side, buffer, n_columns


@cython.final
cdef class Plan:
    """What does not depend on the rows."""

    def __cinit__(self, n_levels, features, Py_ssize_t n_outputs):
        slots = np.full(len(n_levels), -1)
        slots[features] = range(len(features))
        self.slots, self.n_levels = slots.tolist(), n_levels[features].tolist()
        self.level_starts = np.append(0, np.cumsum(n_levels[features] + 1)).tolist()
        self.n_outputs = n_outputs
        self.base.resize(n_outputs)
        self.latest.resize(len(features))

    cdef bint add_tree(self, tree, const double[:, ::1] values) except -1:
        """Add a validated tree, or return False if it does not suit."""
        cdef Py_ssize_t i, c
        if (values.shape[0], values.shape[1]) != (tree.node_count, self.n_outputs):
            raise ValueError("The values need a row for each node, and a column for each output.")
        if not self.read_tests(tree):
            return False
        cdef Py_ssize_t n_depths = self.trace_columns() + 1, n_points = self.nodes[0].most_points
        cdef Py_ssize_t n_lanes = 2 * n_depths * n_points * self.n_outputs
        if n_points > MAX_POINTS or n_lanes > MAX_LANES:
            return False
        self.n_depths, self.n_lanes = max(self.n_depths, n_depths), max(self.n_lanes, n_lanes)
        self.n_points = max(self.n_points, n_points)
        for i in range(values.shape[0]):
            for c in range(self.n_outputs if self.nodes[i].test.kind == LEAF else 0):
                self.base[c] += self.reaches[i] * values[i, c]
        for fewer, n_points in self.choose_bands():
            self.add_span(values, fewer, n_points)
        return True

    cdef bint read_tests(self, tree) except -1:
        """Copy the nodes, and tell whether each test is binary and conserves whole rows."""
        cdef const int[:] kind = tree.kind, feature = tree.feature, n_listed = tree.n_listed
        cdef const int[:] first_child = tree.first_child, n_children = tree.n_children
        cdef const int[:] levels = tree.listed_levels, branches = tree.listed_branches
        cdef const double[:] cutoff = tree.cutoff, share = tree.share
        cdef const double[:] unlisted_share = tree.unlisted_share
        cdef const double[:, ::1] counts = np.ascontiguousarray(tree.counts)
        cdef Py_ssize_t i, first, k = counts.shape[1], n_read = self.listed.size()
        cdef double size
        cdef Test* test
        self.nodes.resize(kind.shape[0])
        refill(self.reaches, kind.shape[0], 1)
        for i in range(kind.shape[0]):
            test, first = &self.nodes[i].test, first_child[i]
            test.kind, self.nodes[i].first_child = kind[i], first
            if test.kind == LEAF:
                continue
            test.slot, size = self.slots[feature[i]], total(&counts[i, 0], k)
            test.cover = total(&counts[first, 0], k) / size
            if not (
                n_children[i] == 2 and test.slot >= 0
                and fabs(test.cover + total(&counts[first + 1, 0], k) / size - 1) < COVER_TOLERANCE
                and is_whole(share[first], share[first + 1])
                and is_whole(unlisted_share[first], unlisted_share[first + 1])
            ):
                return False
            test.cutoff = cutoff[i]
            if test.kind == PRESENCE or test.kind == MULTIWAY:
                test.cutoff = INFINITY if test.kind == PRESENCE else 0
            test.takes_gap, test.takes_unlisted = share[first] == 1, unlisted_share[first] == 1
            test.first_listed, test.stop_listed = n_read, n_read + n_listed[i]
            n_read += n_listed[i]
            self.reaches[first] = self.reaches[i] * test.cover
            self.reaches[first + 1] = self.reaches[i] * (1 - test.cover)
        for i in range(levels.shape[0]):
            self.listed.push_back(2 * levels[i] + branches[i])
        return True

    cdef int trace_columns(self) except -1:
        """Link each test to the last above it on its column, and return the tree's depth."""
        cdef vector[Branch] path, stack = [Branch(0, 1, 0, 0, 0)]
        cdef Branch branch
        cdef Node* node
        cdef const Node* children
        cdef const Test* before
        cdef int i, side, deepest = 0
        while not stack.empty():
            branch = stack.back()
            stack.pop_back()
            while <int>path.size() >= branch.depth:
                node = &self.nodes[path.back().node]
                self.latest[node.test.slot] = node.test.earlier >> 1
                path.pop_back()
            node = &self.nodes[branch.node]
            if node.test.kind == LEAF:
                node.least_points = node.most_points = (branch.n_columns + 1) // 2
                continue
            if not path.empty():
                path.back().side = branch.side
            i, node.test.depth = self.latest[node.test.slot], branch.depth
            node.test.earlier, node.test.unknown = 0, 1
            if i:
                before, side = &self.nodes[path[i - 1].node].test, path[i - 1].side
                node.test.earlier = 2 * i + side
                node.test.unknown = before.unknown * fabs(side - before.cover)
            self.latest[node.test.slot], deepest = branch.depth, max(deepest, branch.depth)
            path.push_back(branch)
            for side in range(2):
                stack.push_back(Branch(
                    node.first_child + side, branch.depth + 1, side, 0, branch.n_columns + (i == 0)
                ))
        for branch in path:
            self.latest[self.nodes[branch.node].test.slot] = 0
        for i in reversed(range(<int>self.nodes.size())):
            node = &self.nodes[i]
            if node.test.kind != LEAF:
                children = &self.nodes[node.first_child]
                node.least_points = min(children[0].least_points, children[1].least_points)
                node.most_points = max(children[0].most_points, children[1].most_points)
        return deepest

    cdef list choose_bands(self):
        """Return the cheapest ranges (fewer, n_points] of the leaves' needs."""
        cdef Py_ssize_t i, fewer, n, cost, most = self.nodes[0].most_points
        cdef Py_ssize_t[MAX_POINTS + 1] n_begun, n_ended, costs, starts
        for n in range(most + 1):
            n_begun[n] = n_ended[n] = costs[n] = 0
        for i in range(<Py_ssize_t>self.nodes.size()):
            n_begun[self.nodes[i].least_points] += self.nodes[i].test.kind != LEAF
            n_ended[self.nodes[i].most_points] += self.nodes[i].test.kind != LEAF
        for n in range(1, most + 1):
            n_begun[n] += n_begun[n - 1]
            n_ended[n] += n_ended[n - 1]
            for fewer in range(n):
                cost = costs[fewer] + (n_begun[n] - n_ended[fewer]) * (n + TEST_COST)
                if fewer == 0 or cost < costs[n]:
                    costs[n], starts[n] = cost, fewer
        bands = []
        while most >= max(self.nodes[0].least_points, 1):
            bands.append((starts[most], most))
            most = starts[most]
        return bands

    cdef int add_span(self, const double[:, ::1] values, int fewer, int n_points) except -1:
        """List depth first the tests above the leaves that need from `fewer` to `n_points`."""
        cdef Span span = Span(self.tests.size(), 0, self.points.size(), n_points)
        cdef vector[Branch] stack = [Branch(0, 1, 0, 1, 0)]
        cdef vector[int] swaps  # by depth
        cdef bint[2] is_wanted, is_subtest
        cdef const Node* child
        cdef Py_ssize_t c
        cdef int side, first, own
        cdef Branch branch
        cdef Test test
        swaps.resize(self.n_depths)
        while not stack.empty():
            branch = stack.back()
            stack.pop_back()
            test, first = self.nodes[branch.node].test, self.nodes[branch.node].first_child
            for side in range(2):
                child = &self.nodes[first + side]
                is_wanted[side] = child.least_points <= n_points and child.most_points > fewer
                is_subtest[side] = is_wanted[side] and child.test.kind != LEAF
            test.side, test.buffer = branch.side, branch.buffer
            test.n_subtests = is_subtest[0] + is_subtest[1]
            swaps[test.depth] = test.is_swapped = is_subtest[1] and not is_subtest[0]
            test.cover = fabs(test.is_swapped - test.cover)
            test.earlier ^= swaps[test.earlier >> 1]
            self.tests.push_back(test)
            for side in range(2):
                own = side ^ test.is_swapped
                for c in range(self.n_outputs):
                    self.values.push_back(values[first + own, c] * is_wanted[own])
                if is_subtest[own]:
                    stack.push_back(Branch(
                        first + own, 0, side, test.buffer + (1 if side else test.n_subtests), 0
                    ))
        for point, weight in zip(*quadrature(n_points)):
            self.points.push_back(point)
            self.weights.push_back(weight)
        span.stop_test = self.tests.size()
        self.spans.push_back(span)
        return 0


cdef inline bint is_whole(double first, double second) noexcept nogil:
    return first + second == 1 and first * second == 0
