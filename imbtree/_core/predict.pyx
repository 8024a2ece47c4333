"""Walks blocks of rows down trees in step, so that their memory reads overlap and none branches."""

cimport cython
from libc.stdint cimport uint32_t
from libcpp.algorithm cimport lower_bound

from .common cimport EQUALS, bits_of, earliest_best
from .forest cimport Fork, Step, targets_of

cdef double LEVEL_OFFSET = 4503599627370496.0  # adding 2^52 leaves a level in the low bits
cdef enum:
    # One tree is fastest when its block stays in the first-level cache. A forest gains more from
    # reading each tree's nodes less often.
    TREE_BLOCK_ROWS = 256
    FOREST_BLOCK_ROWS = 2048
    MAX_BLOCK_CELLS = 1 << 17


@cython.final
cdef class Walk:
    """One thread's scratch for one call."""

    def __cinit__(self, Forest forest not None, Table table not None, Watch watch not None):
        forest.check(table)
        self.forest, self.table, self.watch = forest, table, watch
        self.block_rows = min(
            TREE_BLOCK_ROWS if forest.roots.size() == 1 else FOREST_BLOCK_ROWS,
            max(<Py_ssize_t>(MAX_BLOCK_CELLS // (forest.columns.size() + 1)), 64),
            max(table.n_rows, 1),
        )
        # An odd number of cache lines keeps the columns from competing for one cache set.
        self.stride = self.block_rows if self.block_rows < 64 else (self.block_rows + 7) & -8 | 8
        self.block.resize(forest.columns.size() * self.stride)
        self.walkers.resize(self.block_rows)
        self.active.resize(self.block_rows)

    cdef int average(
        self, Py_ssize_t first, Py_ssize_t stop, double* out, const double* costs,
        const int* tie_order,
    ) except -1 nogil:
        """The trees' mean values for a range of rows or, given `costs`, their shares of the votes."""
        cdef Py_ssize_t start, n, i, k = self.forest.n_outputs, n_trees = self.forest.roots.size()
        cdef vector[double] scores
        cdef double* sums
        cdef int root
        start = first
        while start < stop:
            n, sums = min(self.block_rows, stop - start), out + start * k
            self.load(start, n)
            for i in range(n * k):
                sums[i] = 0
            for root in self.forest.roots:
                if costs == NULL:
                    self.walk(root, n, sums, NULL)
                    continue
                scores.assign(n * k, 0)
                self.walk(root, n, scores.data(), NULL)
                for i in range(n):
                    sums[i * k + earliest_best(&scores[i * k], costs, tie_order, k)] += 1
            for i in range(n * k if n_trees > 1 else 0):
                sums[i] /= n_trees
            self.scatter(start, n, True)
            start += n
        return 0

    cdef int reach(self, vector[Walker]& found) except -1 nogil:
        """List every leaf that a row reaches in the first tree, as the walker's place."""
        cdef Py_ssize_t n, i, n_before, start = 0
        while start < self.table.n_rows:
            n, n_before = min(self.block_rows, self.table.n_rows - start), found.size()
            self.load(start, n)
            self.walk(self.forest.roots[0], n, NULL, &found)
            for i in range(n_before, <Py_ssize_t>found.size()):
                found[i].row += start
            self.scatter(start, n, True)
            start += n
        return 0

    cdef int load(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil:
        """Copy the tested columns of some rows into the block."""
        cdef Py_ssize_t slot, i
        cdef double* values
        self.watch.poll()
        self.table.check_finite(start, n)
        self.scatter(start, n, False)
        for slot in range(<Py_ssize_t>self.forest.columns.size()):
            values = &self.block[slot * self.stride]
            if self.table.n_levels[self.forest.columns[slot]] >= 0:
                self.table.read(self.forest.columns[slot], start, n, values)
                for i in range(n):
                    values[i] = values[i] + LEVEL_OFFSET
            elif not self.table.is_sparse:
                self.table.read(self.forest.columns[slot], start, n, values)
        return 0

    cdef void scatter(self, Py_ssize_t start, Py_ssize_t n, bint erase) noexcept nogil:
        """Write a sparse table's stored values into the block, or zero them again."""
        cdef Py_ssize_t row, i, slot
        for row in range(n if self.table.is_sparse else 0):
            for i in range(self.table.row_starts[start + row], self.table.row_starts[start + row + 1]):
                slot = self.forest.slots[self.table.entry_columns[i]]
                if slot >= 0:
                    self.block[slot * self.stride + row] = 0 if erase else self.table.entry(i)

    cdef int walk(self, int root, Py_ssize_t n, double* out, vector[Walker]* found) except -1 nogil:
        """Add the values of the leaves that the block's rows reach to `out`, or list the leaves."""
        cdef Py_ssize_t i, c, k = self.forest.n_outputs
        cdef Walker* walkers = self.walkers.data()
        cdef const double* values
        cdef Walker walker
        for i in range(n):
            walkers[i] = Walker(root, i, 1)
        while n:
            self.descend(n)
            for i in range(n):
                walker = walkers[i]
                walker.place = ~walker.place >> 1
                if ~walkers[i].place & 1:
                    self.fork(walker)
                elif out == NULL:
                    found.push_back(walker)
                else:
                    values = &self.forest.values[walker.place * k]
                    for c in range(k):
                        out[walker.row * k + c] += walker.weight * values[c]
            # Taking the newest fragments first bounds how many wait.
            n = min(<Py_ssize_t>self.waiting.size(), self.block_rows)
            for i in range(n):
                walkers[i] = self.waiting[self.waiting.size() - n + i]
            self.waiting.resize(self.waiting.size() - n)
            if n >= 64:
                self.watch.poll()
        return 0

    cdef void descend(self, Py_ssize_t n) noexcept nogil:
        """Advance the first `n` walkers until each is at a leaf or a fork."""
        cdef const double* steps = self.forest.steps.data()
        cdef const double* block = self.block.data()
        cdef Walker* walkers = self.walkers.data()
        cdef int* active = self.active.data()
        cdef Py_ssize_t i, branch, n_active = 0, stride = self.stride
        cdef const Step* step
        cdef double value
        cdef int index, place
        for i in range(n):
            active[n_active] = i
            n_active += walkers[i].place >= 0
        while n_active:
            n, n_active = n_active, 0
            for i in range(n):
                index = active[i]
                step = <const Step*>(steps + walkers[index].place)
                value = block[step.slot * stride + walkers[index].row]
                branch = <uint32_t>bits_of(value) & step.level_mask
                branch += (value > step.threshold) - (value != value)
                walkers[index].place = place = targets_of(step)[branch]
                active[n_active] = index
                n_active += place >= 0

    cdef int fork(self, Walker walker) except -1 nogil:
        """Look a level up in a long list. Without an answer, follow every branch in part."""
        cdef const Fork* fork = &self.forest.forks[walker.place]
        cdef double value = self.block[fork.slot * self.stride + walker.row]
        cdef const int* listed = self.forest.listed.data() + fork.first_listed
        cdef const int* entry
        cdef int child = -1, level = <uint32_t>bits_of(value)
        if value == value:
            entry = lower_bound(listed, listed + fork.n_listed, 2 * level)
            if entry != listed + fork.n_listed and entry[0] >> 1 == level:
                child = fork.first_child + (entry[0] & 1)
            elif fork.kind == EQUALS:
                child = fork.first_child + 1
        if child >= 0:
            self.waiting.push_back(Walker(self.forest.places[child], walker.row, walker.weight))
            return 0
        for child in range(fork.first_child, fork.first_child + fork.n_children):
            if self.forest.shares[child] > 0:
                self.waiting.push_back(Walker(
                    self.forest.places[child], walker.row, walker.weight * self.forest.shares[child]
                ))
        return 0
