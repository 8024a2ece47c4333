"""Fitted trees, checked and laid out for prediction. Nothing else trusts a tree's arrays."""

cimport cython
from libc.math cimport INFINITY, isfinite

from .common cimport EQUALS, LEAF, MULTIWAY, SUBSET, THRESHOLD

import numpy as np

cdef enum:
    MAX_TABLED_LEVELS = 64  # a binary test on more levels searches its list instead
    MAX_PLACE = 1 << 30


@cython.final
cdef class Forest:
    """Trees, and for each a row of `values` per node, to be averaged over the leaves reached."""

    def __cinit__(self, trees, values, const int[::1] n_levels not None):
        if not 0 < len(trees) == len(values) or n_levels.shape[0] == 0:
            raise ValueError("A model needs at least one tree and one column.")
        self.n_levels.assign(&n_levels[0], &n_levels[0] + n_levels.shape[0])
        self.slots.assign(n_levels.shape[0], -1)
        self.n_outputs = values[0].shape[1]
        for tree, tree_values in zip(trees, values):
            self.add_tree(tree, tree_values)
        self.needed = np.zeros(n_levels.shape[0], bool)
        self.needed[list(self.columns)] = True

    cdef int add_tree(self, tree, node_values) except -1:
        cdef const double[:, ::1] values = node_values
        cdef const int[:] kind = tree.kind, feature = tree.feature, n_listed = tree.n_listed
        cdef const int[:] first_child = tree.first_child, n_children = tree.n_children
        cdef const int[:] levels = tree.listed_levels, branches = tree.listed_branches
        cdef const double[:] threshold = tree.threshold, share = tree.share
        cdef Py_ssize_t i, j, n = kind.shape[0], base = self.places.size()
        cdef Py_ssize_t n_numbered = 1, n_read = 0
        cdef int n_levels
        cdef Fork fork
        lengths = {len(feature), len(n_listed), len(first_child), len(n_children), len(threshold)}
        require(lengths | {len(share), len(values)} == {n} and n, "its arrays differ in length")
        require(0 < values.shape[1] == self.n_outputs, "its values have the wrong shape")
        require(len(levels) == len(branches), "its listed levels and branches differ in number")
        require(base + n < MAX_PLACE, "it has too many nodes")

        for i in range(n):
            require(i < n_numbered, "a node has no parent")
            require(0 <= share[i] <= 1 + 1e-6, "a branch's share is not between 0 and 1")
            self.shares.push_back(share[i])
            fork = Fork(base + n_numbered, n_children[i], kind[i], 0, self.listed.size(), 0)
            require(kind[i] == SUBSET or n_listed[i] == 0, "a node lists levels that it cannot")
            if kind[i] == LEAF:
                require(n_children[i] == 0, "a leaf has children")
                self.forks.push_back(fork)
                self.places.push_back(~(2 * (base + i)))
                continue

            require(0 <= feature[i] < <int>self.n_levels.size(), "a test names no column")
            n_levels = self.n_levels[feature[i]]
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
            if self.slots[feature[i]] < 0:
                self.slots[feature[i]] = self.columns.size()
                self.columns.push_back(feature[i])
            fork.slot, fork.n_listed = self.slots[feature[i]], self.listed.size() - fork.first_listed
            self.forks.push_back(fork)
            self.add_step(base + i, threshold[i])
        require(n_read == levels.shape[0], "it lists levels that no test uses")

        for i in range(n):
            if kind[i] != LEAF:
                self.link_step(base + i)
        self.roots.push_back(self.places[base])
        self.values.insert(self.values.end(), &values[0, 0], &values[0, 0] + n * self.n_outputs)
        return 0

    cdef int add_step(self, int node, double threshold) except -1 nogil:
        cdef Fork* fork = &self.forks[node]
        cdef Py_ssize_t place = self.steps.size(), n_levels = self.n_levels[self.columns[fork.slot]]
        cdef bint tabled = fork.kind == MULTIWAY or 0 <= n_levels <= MAX_TABLED_LEVELS
        cdef Py_ssize_t n_words = 3 + (n_levels if tabled else 2) // 2
        require(place + n_words < MAX_PLACE, "it has too many nodes")
        self.steps.resize(place + n_words)
        self.places.push_back(place)
        cdef Step* step = <Step*>&self.steps[place]
        step.threshold = threshold if fork.kind == THRESHOLD else INFINITY
        step.slot, step.level_mask = fork.slot, 0xFFFFFFFFU if tabled else 0
        return 0

    cdef void link_step(self, int node) noexcept nogil:
        cdef Fork* fork = &self.forks[node]
        cdef Step* step = <Step*>&self.steps[self.places[node]]
        cdef int* branches = targets_of(step)
        cdef const int* children = &self.places[fork.first_child]
        cdef Py_ssize_t i
        cdef int stuck = ~(2 * node + 1)
        (branches - 1)[0] = branches[0] = stuck
        if fork.kind == THRESHOLD or fork.kind == MULTIWAY:
            for i in range(fork.n_children):
                branches[i] = children[i]
        elif step.level_mask:
            for i in range(self.n_levels[self.columns[fork.slot]]):
                branches[i] = children[1] if fork.kind == EQUALS else stuck
            for i in range(fork.first_listed, fork.first_listed + fork.n_listed):
                branches[self.listed[i] >> 1] = children[self.listed[i] & 1]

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
    return kind == SUBSET and n_children == 2 and n_levels >= 2


cdef inline int require(bint condition, const char* fault) except -1 nogil:
    return 0 if condition else refuse(fault)


cdef int refuse(const char* fault) except -1 with gil:
    raise ValueError(f"The tree is corrupt: {fault.decode()}.")
