"""Finds the leaves that training rows reach in the newest tree, by the bins of the ranked table."""

cimport cython
from libc.stdint cimport uint16_t, uint32_t
from libcpp.algorithm cimport fill_n, upper_bound

from ..data.ranks cimport offset_t
from ..grow.builder cimport Test
from ..platform.common cimport SUBSET
from ..platform.simd cimport prefetch
from ..platform.vectors cimport refill

cdef enum:
    BLOCK = 32


@cython.final
cdef class LeafFinder:
    """For two classes, counted columns, and binary tests that send every row down one branch."""

    def __cinit__(self, RankedTable ranks not None, TreeBuilder tree not None):
        self.ranks, self.tree = ranks, tree

    cdef int load(self, int root) except -1 nogil:
        """List the branch of each bin, for the tests of the tree that starts at `root`."""
        cdef Py_ssize_t i, j, first, n_bins, n = self.tree.nodes.size() - root
        cdef const double* values
        cdef const Test* test
        cdef uint8_t* branches
        cdef int place, child
        self.root, self.depth = root, 0
        if self.ranks.table.is_sparse:
            return 0
        self.steps.resize(n)
        refill(self.depths, n, 0)
        refill(self.branches, self.ranks.first_bins[1], 0)  # what leaves read
        for i in range(n):
            self.steps[i], test = Step(0, i, 0), &self.tree.nodes[root + i].test
            if self.tree.is_leaf(root + i):
                continue
            place, child = self.ranks.places[test.column], self.tree.first_child(root + i) - root
            self.depths[child] = self.depths[child + 1] = self.depths[i] + 1
            self.depth = max(self.depth, self.depths[child])
            first = self.ranks.first_bins[place]
            n_bins, values = self.ranks.first_bins[place + 1] - first, &self.ranks.bin_values[first]
            self.steps[i] = Step(place, child, <Py_ssize_t>self.branches.size() - first)
            self.branches.resize(
                self.branches.size() + n_bins, test.unlisted_branch if test.kind == SUBSET else 1
            )
            branches = &self.branches[self.branches.size() - n_bins]
            if test.kind == SUBSET:
                for j in self.tree.listed_by(root + i)[:test.n_listed]:
                    branches[j >> 1] = j & 1
            else:  # a test for being missing has an infinite threshold
                fill_n(
                    branches, upper_bound(values, values + n_bins - 1, test.threshold) - values, 0
                )
            branches[n_bins - 1] = test.gap_branch
        return 0

    cdef void find(self, const int* rows, Py_ssize_t n, int* leaves) noexcept nogil:
        """Each row's leaf, numbered from the root."""
        cdef Py_ssize_t i
        if self.ranks.table.is_sparse:
            for i in range(n):
                leaves[i] = self.follow_stored_values(rows[i]) - self.root
        elif self.ranks.is_narrow:
            follow_bins(self, <const uint16_t*>self.ranks.offsets, rows, n, leaves)
        else:
            follow_bins(self, <const uint32_t*>self.ranks.offsets, rows, n, leaves)

    cdef int follow_stored_values(self, int row) noexcept nogil:
        cdef int node = self.root
        cdef const Test* test
        cdef double value
        while not self.tree.is_leaf(node):
            test = &self.tree.nodes[node].test
            value = self.ranks.table.look_up(row, test.column)
            node = self.tree.first_child(node) + (value > test.threshold)
            node += test.gap_branch * (value != value)
        return node


cdef inline void follow_bins(
    LeafFinder finder, const offset_t* offsets, const int* rows, Py_ssize_t n, int* leaves
) noexcept nogil:
    """A block of rows takes each step together, so that their reads overlap."""
    cdef Py_ssize_t _, start, size, i, width = finder.ranks.n_counted()
    cdef const Step* steps = finder.steps.data()
    cdef const uint8_t* branches = finder.branches.data()
    cdef const offset_t* bins[BLOCK]
    cdef unsigned int[BLOCK] nodes
    cdef const Step* step
    for start from 0 <= start < n by BLOCK:
        size = min(<Py_ssize_t>BLOCK, n - start)
        for i in range(BLOCK):  # a whole block, so that the loops have a fixed length
            bins[i], nodes[i] = offsets + rows[start + min(i, size - 1)] * width, 0
            prefetch(offsets + rows[min(start + BLOCK + i, n - 1)] * width)
        for _ in range(finder.depth):
            for i in range(BLOCK):
                step = steps + nodes[i]
                nodes[i] = step.first_child + branches[step.branches + (bins[i][step.place] >> 1)]
        for i in range(size):
            leaves[start + i] = nodes[i]
