"""Exact Shapley values of one tree, where an absent column sends a row down every branch in part.

For a leaf and a column, let `known` be the part of a row that passes the path's tests of that
column, and `unknown` the part that passes if the column is absent. The leaf adds to column j

    value x (known_j - unknown_j) x integral over t in [0, 1] of the product over i != j of mix_i,

where mix = t x known + (1 - t) x unknown. The product is a polynomial, so Gauss-Legendre quadrature
is exact, and every factor lies in [0, 1], so nothing cancels however deep the tree. Products are
carried down and summed on the way up. A test of a column already tested takes back the earlier
test's credit for its subtree. The cost is rows x nodes x half the most columns on a path.
"""

cimport cython
from libcpp.algorithm cimport fill, lower_bound, max_element
from libcpp.vector cimport vector

from ..platform.common cimport EQUALS, LEAF, MULTIWAY, PRESENCE, THRESHOLD
from ..platform.interrupt cimport Interrupt

from functools import lru_cache

import numpy as np
from scipy.special import roots_legendre

from imbtree._utils.threads import map_ranges

cdef double TINY = 1e-300  # keeps 1 / mix finite for a row that cannot enter a branch
cdef enum:
    BLOCK_ROWS = 32  # the innermost loops run over rows, so that they vectorise
    MAX_PRODUCTS = 1 << 20  # shrinks the block for a very deep tree
    MISSING = -1
    UNLISTED = -2


cdef struct Visit:
    int node
    int depth
    int slot  # of the column tested just above
    int earlier  # the depth that the path's previous test of that column led to, or 0
    double unknown


def add_shapley_values(
    tree, const double[:, ::1] values not None, features, const double[:, ::1] X not None,
    double[:, :, ::1] out not None, int n_threads,
):
    """Add each column's part of the tree's `values` (nodes x outputs) to `out`.

    `X` has a row for each of the sorted `features`, and `out` is features x outputs x rows.
    """
    tree.validate()
    if not np.isin(tree.feature[tree.kind != LEAF], features).all():
        raise ValueError("X lacks a column that the tree tests.")
    if not (
        values.shape[0] == tree.node_count and X.shape[0] == out.shape[0] == len(features)
        and 0 < values.shape[1] == out.shape[1] and X.shape[1] == out.shape[2]
    ):
        raise ValueError("The shapes of the values, X and out do not agree.")
    cdef ShapPlan plan = ShapPlan(tree, np.searchsorted(features, tree.feature))
    cdef Interrupt interrupt = Interrupt()

    def explain(Py_ssize_t first, Py_ssize_t stop):
        cdef ShapBlock block = ShapBlock(plan, values, X, out, interrupt)
        with nogil:
            while first < stop:
                block.run(first, min(plan.block_rows, stop - first))
                first += plan.block_rows

    if X.shape[1]:
        map_ranges(explain, X.shape[1], n_threads, interrupt, plan.block_rows)


@lru_cache(maxsize=64)
def quadrature(n_points):
    """The points and weights that integrate over [0, 1] any polynomial of degree below 2n."""
    points, weights = roots_legendre(n_points)
    return ((points + 1) / 2).tolist(), (weights / 2).tolist()


@cython.final
cdef class ShapPlan:
    """What does not depend on the rows: the order of the nodes, and the quadrature."""

    cdef const int[:] kind, first_child, n_children, branches, n_levels
    cdef const double[:] threshold, cutoff, share, unlisted_share, cover
    cdef const Py_ssize_t[:] slots, listed_ends
    cdef vector[int] listed
    cdef vector[Visit] visits
    cdef vector[double] points, weights
    cdef Py_ssize_t n_depths, block_rows

    def __cinit__(self, tree, slots):
        self.kind, self.first_child, self.n_children = tree.kind, tree.first_child, tree.n_children
        self.threshold, self.share, self.slots = tree.threshold, tree.share, slots
        self.cutoff, self.unlisted_share, self.cover = tree.cutoff, tree.unlisted_share, tree.cover
        self.n_levels = tree.n_levels[np.maximum(tree.feature, 0)].astype(np.intc)
        self.listed, self.branches = tree.listed_levels.tolist(), tree.listed_branches
        self.listed_ends = np.insert(tree.n_listed, 0, 0).cumsum(dtype=np.intp)
        self.n_depths = tree.max_depth + 1
        n_columns = self.list_visits(slots.max() + 1)
        self.points, self.weights = quadrature(max(1, (n_columns + 1) // 2))
        self.block_rows = MAX_PRODUCTS // (self.n_depths * self.points.size())
        self.block_rows = max(1, min(self.block_rows, <Py_ssize_t>BLOCK_ROWS))

    cdef int list_visits(self, Py_ssize_t n_slots) except -1:
        """List the nodes depth first. Return the most distinct columns on any path."""
        cdef vector[Visit] path, stack
        cdef vector[int] latest = vector[int](n_slots, 0)
        cdef int child, n_columns = 0, most = 0
        cdef Visit visit = Visit(0, 0, 0, 0, 1)
        path.push_back(visit)
        while True:
            self.visits.push_back(visit)
            for child in range(self.n_children[visit.node]):
                child += self.first_child[visit.node]
                stack.push_back(Visit(child, visit.depth + 1, self.slots[visit.node], 0, 0))
            if stack.empty():
                return most
            visit = stack.back()
            stack.pop_back()
            while <int>path.size() > visit.depth:
                latest[path.back().slot] = path.back().earlier
                n_columns -= path.back().earlier == 0
                path.pop_back()
            visit.earlier = latest[visit.slot]
            visit.unknown = path[visit.earlier].unknown * self.cover[visit.node]
            latest[visit.slot] = visit.depth
            n_columns += visit.earlier == 0
            most = max(most, n_columns)
            path.push_back(visit)

    cdef double branch(self, int node, double value) noexcept nogil:
        """The child that a value leads to from a test without a cutoff, or MISSING or UNLISTED."""
        cdef int* start = self.listed.data() + self.listed_ends[node]
        cdef int* stop = self.listed.data() + self.listed_ends[node + 1]
        cdef int* entry
        if value != value:
            return MISSING
        if self.kind[node] == PRESENCE:
            return self.first_child[node]
        if value >= self.n_levels[node]:
            return UNLISTED
        if self.kind[node] == MULTIWAY:
            return self.first_child[node] + value
        if self.kind[node] == EQUALS:
            return self.first_child[node] + (value != self.threshold[node])
        entry = lower_bound(start, stop, value)
        if entry == stop or entry[0] != value:
            return UNLISTED
        return self.first_child[node] + self.branches[entry - self.listed.data()]


@cython.final
cdef class ShapBlock:
    """One thread's scratch: for each depth of the current path, a block of rows."""

    cdef ShapPlan plan
    cdef Interrupt interrupt
    cdef const double[:, ::1] values, X
    cdef double[:, :, ::1] out
    cdef Py_ssize_t first, n, n_points, n_outputs
    cdef vector[Visit] path
    cdef vector[double] taken, known  # [depth][row]
    cdef vector[double] products, inverses  # [depth][point][row]
    cdef vector[double] sums  # of product x value over the leaves: [depth][output][point][row]

    def __cinit__(self, ShapPlan plan, values, X, out, Interrupt interrupt):
        self.plan, self.values, self.X, self.out, self.interrupt = plan, values, X, out, interrupt
        self.n_points, self.n_outputs = plan.points.size(), self.values.shape[1]
        cdef Py_ssize_t size = plan.n_depths * plan.block_rows
        self.path.resize(plan.n_depths, plan.visits[0])
        self.taken.resize(size)
        self.known.resize(size)
        self.products.resize(size * self.n_points)
        self.inverses.resize(size * self.n_points)
        self.sums.resize(size * self.n_points * self.n_outputs)

    cdef int run(self, Py_ssize_t first, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t i, depth = 0
        self.first, self.n = first, n
        fill(self.known.data(), self.known.data() + n, 1.0)
        fill(self.inverses.data(), self.inverses.data() + self.n_points * n, 1.0)
        for i in range(self.n_points * n):
            self.products[i] = self.plan.weights[i // n]
        self.arrive(0)
        for i in range(1, <Py_ssize_t>self.plan.visits.size()):
            if i % 256 == 1:
                self.interrupt.poll()
            if self.plan.visits[i].depth > depth + 1:  # below a node that was passed over
                continue
            while depth >= self.plan.visits[i].depth:
                self.ascend(depth)
                depth -= 1
            self.path[depth + 1] = self.plan.visits[i]
            if self.descend(depth + 1):
                depth += 1
                self.arrive(depth)
        while depth:
            self.ascend(depth)
            depth -= 1
        return 0

    cdef bint descend(self, Py_ssize_t depth) noexcept nogil:
        """Replace the tested column's factor in the parent's product, unless nothing enters."""
        cdef Visit visit = self.path[depth]
        cdef Py_ssize_t i, q, n = self.n, size = self.n_points * n
        cdef const double* taken = &self.taken[(depth - 1) * n]
        cdef const double* known_before = &self.known[visit.earlier * n]
        cdef const double* inverse_before = &self.inverses[visit.earlier * size]
        cdef const double* parent = &self.products[(depth - 1) * size]
        cdef double* known = &self.known[depth * n]
        cdef double* inverse = &self.inverses[depth * size]
        cdef double* product = &self.products[depth * size]
        cdef double t, mix, floor, passing, node = visit.node, share = self.plan.share[visit.node]
        cdef double unlisted_share = self.plan.unlisted_share[visit.node]
        for i in range(n):
            passing = 1.0 if taken[i] == node else 0.0
            passing = unlisted_share if taken[i] == UNLISTED else passing
            known[i] = known_before[i] * (share if taken[i] == MISSING else passing)
        if visit.unknown == 0 and max_element(known, known + n)[0] == 0:
            return False
        for q in range(self.n_points):
            t = self.plan.points[q]
            floor = (1 - t) * visit.unknown
            for i in range(n):
                mix = t * known[i] + floor
                product[q * n + i] = parent[q * n + i] * inverse_before[q * n + i] * mix
                inverse[q * n + i] = 1 / (mix + TINY)
        return True

    cdef void arrive(self, Py_ssize_t depth) noexcept nogil:
        """Start a node's sums and, at a test, find the child that each row takes."""
        cdef Py_ssize_t i, c, n = self.n, size = self.n_points * n
        cdef int node = self.path[depth].node
        cdef const double* product = &self.products[depth * size]
        cdef double* sums = &self.sums[depth * self.n_outputs * size]
        cdef double* taken = &self.taken[depth * n]
        cdef double value, cutoff = self.plan.cutoff[node], left = self.plan.first_child[node]
        if self.plan.kind[node] == LEAF:
            for c in range(self.n_outputs):
                value = self.values[node, c]
                for i in range(size):
                    sums[c * size + i] = product[i] * value
            return
        fill(sums, sums + self.n_outputs * size, 0.0)
        cdef const double* x = &self.X[self.plan.slots[node], self.first]
        if self.plan.kind[node] == THRESHOLD:
            for i in range(n):
                value = left + 1 if x[i] > cutoff else <double>MISSING
                taken[i] = left if x[i] <= cutoff else value
        else:
            for i in range(n):
                taken[i] = self.plan.branch(node, x[i])

    cdef void ascend(self, Py_ssize_t depth) noexcept nogil:
        """Credit the tested column for a finished subtree, and add its sums to its parent's."""
        cdef Visit visit = self.path[depth]
        cdef Py_ssize_t i, c, q, n = self.n, size = self.n_points * n
        cdef const double* known = &self.known[depth * n]
        cdef const double* known_before = &self.known[visit.earlier * n]
        cdef const double* inverse_before = &self.inverses[visit.earlier * size]
        cdef const double* sums = &self.sums[depth * self.n_outputs * size]
        cdef double* parent = &self.sums[(depth - 1) * self.n_outputs * size]
        cdef double* credit = &self.inverses[depth * size]  # nothing reads these inverses again
        cdef double* out
        cdef double unknown_before = self.path[visit.earlier].unknown
        for q in range(self.n_points):
            for i in range(n):
                credit[q * n + i] = (
                    (known[i] - visit.unknown) * credit[q * n + i]
                    - (known_before[i] - unknown_before) * inverse_before[q * n + i]
                )
        for c in range(self.n_outputs):
            out = &self.out[visit.slot, c, self.first]
            for q in range(self.n_points):
                for i in range(n):
                    out[i] += credit[q * n + i] * sums[c * size + q * n + i]
        for i in range(self.n_outputs * size):
            parent[i] += sums[i]
