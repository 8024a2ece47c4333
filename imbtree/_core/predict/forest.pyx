"""Fitted trees, checked and laid out for prediction. Nothing else trusts a tree's arrays."""

cimport cython
from libc.math cimport isfinite
from libc.stdint cimport UINT64_MAX
from libc.string cimport memcpy
from libcpp.algorithm cimport fill_n

from ..platform.common cimport EQUALS, LEAF, MULTIWAY, PRESENCE, SUBSET, THRESHOLD
from ..platform.vectors cimport refill

import numpy as np

cdef enum:
    # One tree is fastest when its block stays in the first-level cache. A forest gains more from
    # reading each tree's nodes less often.
    TREE_BLOCK_ROWS = 512
    FOREST_BLOCK_ROWS = 4096
    MAX_BLOCK_CELLS = 1 << 17
    # A binary test on more levels than both of these allow searches its list instead.
    MAX_TABLED_LEVELS = 128
    TABLED_PER_LISTED = 16
    MAX_PLACE = 1 << 30


@cython.final
cdef class Forest:
    """Trees, each with a row of `values` per node, to be averaged or added over a row's leaves."""

    def __cinit__(self, trees, values, const int[::1] n_levels not None, bint is_sum):
        self.is_sum = is_sum
        if not 0 < len(trees) == len(values) or n_levels.shape[0] == 0:
            raise ValueError("A model needs at least one tree and one column.")
        self.n_levels.assign(&n_levels[0], &n_levels[0] + n_levels.shape[0])
        refill(self.slots, n_levels.shape[0], -1)
        self.n_outputs = values[0].shape[1]
        for tree, tree_values in zip(trees, values):
            self.add_tree(tree, tree_values)
        self.link()
        self.measure_depths()
        self.needed = np.zeros(n_levels.shape[0], bool)
        self.needed[list(self.columns)] = True

    cdef int add_tree(self, tree, node_values) except -1:
        cdef const double[:, ::1] values = node_values
        cdef const int[:] kind = tree.kind, feature = tree.feature, n_listed = tree.n_listed
        cdef const int[:] first_child = tree.first_child, n_children = tree.n_children
        cdef const int[:] levels = tree.listed_levels, branches = tree.listed_branches
        cdef const double[:] threshold = tree.cutoff, share = tree.share
        cdef const double[:] unlisted_share = tree.unlisted_share
        cdef Py_ssize_t i, j, n = kind.shape[0], base = self.places.size()
        cdef Py_ssize_t n_numbered = 0, n_read = 0
        cdef int n_levels
        cdef Fork fork
        lengths = {len(feature), len(n_listed), len(first_child), len(n_children), len(threshold)}
        lengths |= {len(share), len(unlisted_share), len(values)}
        require(lengths == {n} and n, "its arrays differ in length")
        require(0 < values.shape[1] == self.n_outputs, "its values have the wrong shape")
        require(len(levels) == len(branches), "its listed levels and branches differ in number")
        require(base + n < MAX_PLACE, "it has too many nodes")

        for i in range(n):
            if i == n_numbered:
                require(i == 0 or self.is_sum, "a node has no parent")
                self.roots.push_back(self.steps.size())
                n_numbered += 1
            require(0 <= share[i] <= 1 + 1e-6 and 0 <= unlisted_share[i] <= 1 + 1e-6,
                    "a branch's share is not between 0 and 1")
            self.shares.push_back(share[i])
            self.unlisted_shares.push_back(unlisted_share[i])
            fork = Fork(base + n_numbered, n_children[i], kind[i], 0, self.listed.size(), 0)
            require(kind[i] == SUBSET or n_listed[i] == 0, "a node lists levels that it cannot")
            if kind[i] == LEAF:
                require(n_children[i] == 0, "a leaf has children")
                self.forks.push_back(fork)
                memcpy(self.add_step(self.n_outputs) + 1, &values[i, 0], self.n_outputs * 8)
                continue

            require(0 <= feature[i] < <int>self.n_levels.size(), "a test names no column")
            fork.n_levels = n_levels = self.n_levels[feature[i]]
            require(suits(kind[i], n_children[i], threshold[i], n_levels),
                    "a test does not suit its column")
            require(first_child[i] == n_numbered <= n - n_children[i], "children are misnumbered")
            n_numbered += n_children[i]
            require(0 <= n_listed[i] <= levels.shape[0] - n_read, "listed levels are missing")
            for j in range(n_read, n_read + n_listed[i]):
                require((levels[j - 1] if j > n_read else -1) < levels[j] < min(n_levels, MAX_PLACE)
                        and 0 <= branches[j] <= 1, "a test lists a level or branch out of range")
                self.listed.push_back(2 * levels[j] + branches[j])
            n_read += n_listed[i]
            if kind[i] == EQUALS:
                self.listed.push_back(2 * <int>threshold[i])
            fork.n_listed = self.listed.size() - fork.first_listed
            self.forks.push_back(fork)
            self.add_test(feature[i], threshold[i])
        require(n_read == levels.shape[0], "it lists levels that no test uses")
        return 0

    cdef Step* add_step(self, Py_ssize_t n_more_words) except NULL nogil:
        cdef Py_ssize_t place = self.steps.size()
        require(place + n_more_words < MAX_PLACE, "it has too many nodes")
        self.steps.resize(place + sizeof(Step) // 8 + n_more_words)
        cdef Step* step = self.step_at(place)
        step.threshold, step.node, step.targets[0] = UINT64_MAX, self.places.size(), place
        self.places.push_back(place)
        return step

    cdef int add_test(self, int column, double threshold) except -1 nogil:
        cdef int kind = self.forks.back().kind, n_levels = self.n_levels[column]
        cdef Py_ssize_t n_tabled = 0
        if kind == THRESHOLD or kind == PRESENCE:
            n_tabled = 1
        elif kind == MULTIWAY or n_levels <= MAX_TABLED_LEVELS or (
            n_levels <= TABLED_PER_LISTED * self.forks.back().n_listed
        ):
            n_tabled = <Py_ssize_t>n_levels + 1
        cdef Step* step = self.add_step((n_tabled + 1) // 2)
        if self.slots[column] < 0:
            self.slots[column] = self.columns.size()
            self.columns.push_back(column)
        step.offset, step.cap, step.node = self.slots[column], n_tabled, ~step.node
        if kind == THRESHOLD:
            step.threshold = numeric_key(threshold)
        return 0

    cdef int link(self) except -1 nogil:
        """Size the blocks, and point each test at its column and its children."""
        cdef Py_ssize_t node, i, n_slots = max(<Py_ssize_t>self.columns.size(), 1)
        cdef const uint32_t* children
        cdef uint32_t unlisted
        cdef uint32_t* targets
        cdef Fork* fork
        cdef Step* step
        self.block_rows = TREE_BLOCK_ROWS if self.roots.size() == 1 else FOREST_BLOCK_ROWS
        while self.block_rows > 16 and self.block_rows * n_slots > MAX_BLOCK_CELLS:
            self.block_rows //= 2
        # An odd number of cache lines keeps the columns from competing for one cache set.
        self.stride = self.block_rows + 8
        require(n_slots * self.stride < MAX_PLACE, "it tests too many columns")
        for node in range(<Py_ssize_t>self.forks.size()):
            fork, step = &self.forks[node], self.step_at(self.places[node])
            step.offset *= self.stride
            if step.cap == 0:
                continue
            targets, children = targets_of(step) + 1, &self.places[fork.first_child]
            step.targets[0] = self.whole_target(node, self.shares)
            unlisted = self.whole_target(node, self.unlisted_shares)
            if fork.kind == EQUALS or fork.kind == SUBSET:
                fill_n(targets, step.cap, children[1] if fork.kind == EQUALS else unlisted)
            else:
                memcpy(targets, children, fork.n_children * sizeof(uint32_t))
            if fork.n_levels >= 0 and fork.kind != PRESENCE:
                targets[fork.n_levels] = unlisted
            for i in range(fork.first_listed, fork.first_listed + fork.n_listed):
                targets[self.listed[i] >> 1] = children[self.listed[i] & 1]
        return 0

    cdef int measure_depths(self) except -1 nogil:
        cdef vector[int] depths
        cdef Py_ssize_t node, i
        cdef int depth
        cdef bint is_whole = True
        cdef const Step* step
        depths.resize(self.forks.size())
        for node in range(<Py_ssize_t>self.forks.size()):
            if depths[node] == 0:
                self.depths.push_back(0)
                is_whole = True
            step = self.step_at(self.places[node])
            for i in range(self.forks[node].n_children):
                depths[self.forks[node].first_child + i] = depths[node] + 1
            for i in range(step.cap + 1 if step.node < 0 else 0):
                is_whole &= step.cap > 0 and targets_of(step)[i] != self.places[node]
            depth = depths[node]  # Cython would make a dangling reference of `depths[node] if`
            self.depths[self.depths.size() - 1] = depth if is_whole else -1
        return 0

    cdef uint32_t whole_target(self, Py_ssize_t node, vector[double]& shares) noexcept nogil:
        """The place of the child that has all of a row by these shares, or else the node's own."""
        cdef int first = self.forks[node].first_child
        cdef double low = shares[first], high = shares[first + 1]
        if self.forks[node].n_children == 2 and low + high == 1 and low * high == 0:
            return self.places[first + (high == 1)]
        return self.places[node]

    cdef int check(self, Table table) except -1:
        """Refuse a table whose level codes could lead outside a step."""
        cdef int column
        if table.n_columns != <Py_ssize_t>self.n_levels.size():
            raise ValueError(f"X has {table.n_columns} columns, not {self.n_levels.size()}.")
        for column in self.columns:
            if table.n_levels[column] != self.n_levels[column]:
                raise ValueError(f"Column {column} does not have the levels that the model has.")
        return 0


cdef bint suits(int kind, int n_children, double threshold, int n_levels) noexcept nogil:
    if kind == THRESHOLD:
        return n_children == 2 and n_levels < 0 and isfinite(threshold)
    if kind == MULTIWAY:
        return 2 <= n_children == n_levels
    if kind == EQUALS:
        return n_children == 2 and 0 <= threshold < min(n_levels, MAX_PLACE)
    return n_children == 2 and (kind == PRESENCE or kind == SUBSET and n_levels >= 1)


cdef inline int require(bint condition, const char* fault) except -1 nogil:
    return 0 if condition else refuse(fault)


cdef int refuse(const char* fault) except -1 with gil:
    raise ValueError(f"The tree is corrupt: {fault.decode()}.")
