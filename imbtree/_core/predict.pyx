"""Walks many rows down a tree in step, so that their memory reads overlap and none branches."""

cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libcpp.algorithm cimport fill_n, lower_bound

from .common cimport EQUALS, bits_of, earliest_best
from .forest cimport Fork, numeric_key, targets_of
from .simd cimport prefetch, simd_level, vectorised
from .vectors cimport refill

cdef enum:
    READ_ROWS = 256
    STEPS_PER_ROUND = 4

cdef int SIMD_LEVEL = simd_level()


@cython.final
cdef class Walk:
    """One thread's scratch for one call."""

    def __cinit__(self, Forest forest not None, Table table not None, Watch watch not None):
        forest.check(table)
        self.forest, self.table, self.watch = forest, table, watch
        # Not cleared: one row must not pay for a whole block. A leaf reads slot 0 even if no
        # column is tested.
        cdef Py_ssize_t n_bytes = (forest.columns.size() + 1) * forest.stride * sizeof(uint64_t)
        self.memory = PyByteArray_FromStringAndSize(NULL, n_bytes)
        self.block = <uint64_t*><char*>self.memory
        cdef Py_ssize_t slot, n_rows = min(forest.block_rows, table.n_rows)
        if table.is_sparse:  # `scatter` writes only the stored values
            for slot in range(<Py_ssize_t>forest.columns.size()):
                fill_n(self.block + slot * forest.stride, n_rows, numeric_key(0))

    cdef int average(
        self, Py_ssize_t first, Py_ssize_t stop, double* out, const double* costs,
        const int* tie_order,
    ) except -1 nogil:
        """The trees' mean values for a range of rows or, given `costs`, their mean votes."""
        cdef Py_ssize_t start, n, i, k = self.forest.n_outputs, n_trees = self.forest.roots.size()
        cdef vector[double] scores
        cdef double* sums
        cdef uint32_t root
        start = first
        while start < stop:
            n, sums = min(self.forest.block_rows, stop - start), out + start * k
            self.load(start, n)
            for i in range(n * k):
                sums[i] = 0
            for root in self.forest.roots:
                if costs == NULL:
                    self.walk(root, n, sums, NULL)
                    continue
                refill(scores, n * k, 0)
                self.walk(root, n, scores.data(), NULL)
                for i in range(n):
                    sums[i * k + earliest_best(&scores[i * k], costs, tie_order, k)] += 1
            for i in range(n * k if n_trees > 1 else 0):
                sums[i] /= n_trees
            start += n
        return 0

    cdef int reach(self, vector[Walker]& found) except -1 nogil:
        """List every leaf that a row reaches in the first tree, with its node as the place."""
        cdef Py_ssize_t n, i, n_before, start = 0
        while start < self.table.n_rows:
            n, n_before = min(self.forest.block_rows, self.table.n_rows - start), found.size()
            self.load(start, n)
            self.walk(self.forest.roots[0], n, NULL, &found)
            for i in range(n_before, <Py_ssize_t>found.size()):
                found[i].row += start
                found[i].place = self.forest.step_at(found[i].place).node
            start += n
        return 0

    cdef int load(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil:
        """Put the keys of some rows' tested columns in the block."""
        cdef Py_ssize_t first, size, slot
        cdef double values[READ_ROWS]
        cdef int column
        self.watch.poll()
        if self.table.is_sparse:
            self.scatter(start, n)
            return self.table.check_finite(start, n)
        for first from 0 <= first < n by READ_ROWS:
            size = min(<Py_ssize_t>READ_ROWS, n - first)
            self.table.check_finite(start + first, size)
            for slot in range(<Py_ssize_t>self.forest.columns.size()):
                column = self.forest.columns[slot]
                self.table.read(column, start + first, size, values)
                vectorised(SIMD_LEVEL, make_keys(
                    values, size, self.table.n_levels[column] >= 0,
                    self.block + slot * self.forest.stride + first,
                ))
        return 0

    cdef int scatter(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil:
        """Write a sparse table's stored values into the block, over zeros."""
        cdef const Py_ssize_t* starts = self.table.row_starts + start
        cdef const int* columns = self.table.entry_columns
        cdef const int* slots = self.forest.slots.data()
        cdef Py_ssize_t first, i, n_hits, row = 0, stride = self.forest.stride
        cdef uint64_t* block = self.block
        cdef int hits[READ_ROWS]
        cdef uint32_t cell
        for cell in self.written:
            block[cell] = numeric_key(0)
        self.written.clear()
        for first from starts[0] <= first < starts[n] by READ_ROWS:
            n_hits = 0
            for i in range(first, min(first + READ_ROWS, starts[n])):  # most columns are untested
                hits[n_hits] = i
                n_hits += slots[columns[i]] >= 0
            for i in hits[:n_hits]:
                while starts[row + 1] <= i:
                    row += 1
                cell = slots[columns[i]] * stride + row
                block[cell] = numeric_key(self.table.entry(i))
                self.written.push_back(cell)
        return 0

    cdef int walk(
        self, uint32_t root, Py_ssize_t n_rows, double* out, vector[Walker]* found
    ) except -1 nogil:
        """Add the values of the leaves that the block's rows reach to `out`, or list the leaves."""
        cdef Py_ssize_t i, c, n_stopped, n = 0, row = 0, n_rounds = 0, k = self.forest.n_outputs
        cdef const uint64_t* steps = self.forest.steps.data()
        cdef Walker[POOL] walkers, stopped
        cdef const double* values
        cdef const Step* step
        while n or row < n_rows or not self.waiting.empty():
            while n < POOL and not self.waiting.empty():  # the newest first, so that few wait
                walkers[n] = self.waiting.back()
                self.waiting.pop_back()
                n += 1
            while n < POOL and row < n_rows:
                walkers[n] = Walker(root, row, 1)
                n, row = n + 1, row + 1
            n_stopped = advance(steps, self.block, walkers, n, stopped)
            n -= n_stopped
            for i in range(n_stopped):
                step = <const Step*>(steps + stopped[i].place)
                if step.node < 0:
                    self.fork(step, stopped[i])
                elif out == NULL:
                    found.push_back(stopped[i])
                else:
                    values = <const double*>(step + 1)
                    for c in range(k):
                        out[stopped[i].row * k + c] += stopped[i].weight * values[c]
            n_rounds += 1
            if n_rounds % 128 == 0:
                self.watch.poll()
        return 0

    cdef int fork(self, const Step* step, Walker walker) except -1 nogil:
        """Look a level up in a long list. Without an answer, follow every branch in part."""
        cdef const Fork* fork = &self.forest.forks[~step.node]
        cdef const int* listed = self.forest.listed.data() + fork.first_listed
        cdef const int* entry
        cdef uint64_t key = self.block[step.offset + walker.row]
        cdef const double* shares = (
            self.forest.unlisted_shares.data() if key else self.forest.shares.data()
        )
        cdef int child = -1, level = key - 1
        if step.cap == 0 and 0 <= level < fork.n_levels:
            entry = lower_bound(listed, listed + fork.n_listed, 2 * <Py_ssize_t>level)
            if entry != listed + fork.n_listed and entry[0] >> 1 == level:
                child = fork.first_child + (entry[0] & 1)
            elif fork.kind == EQUALS:
                child = fork.first_child + 1
        if child >= 0:
            self.waiting.push_back(Walker(self.forest.places[child], walker.row, walker.weight))
            return 0
        for child in range(fork.first_child, fork.first_child + fork.n_children):
            if shares[child] > 0:
                self.waiting.push_back(
                    Walker(self.forest.places[child], walker.row, walker.weight * shares[child])
                )
        return 0


cdef inline int make_keys(
    const double* values, Py_ssize_t n, bint nominal, uint64_t* keys
) noexcept nogil:
    cdef Py_ssize_t i
    if nominal:  # adding 2^52 leaves a whole number in the low bits
        for i in range(n):
            keys[i] = <uint32_t>bits_of(
                (values[i] + 1 if values[i] == values[i] else 0) + 4503599627370496.0
            )
    else:
        for i in range(n):
            keys[i] = numeric_key(values[i])


cdef inline uint32_t take_step(
    const uint64_t* steps, uint32_t place, const uint64_t* keys
) noexcept nogil:
    cdef const Step* step = <const Step*>(steps + place)
    cdef uint64_t key = keys[step.offset], cap = step.cap
    return targets_of(step)[min(key, cap) + (key > step.threshold)]


cdef Py_ssize_t advance(
    const uint64_t* steps, const uint64_t* block, Walker* walkers, Py_ssize_t n, Walker* stopped
) noexcept nogil:
    """Take a few steps with each walker, and move those that stood still to `stopped`.

    A walker's next node is fetched while all the others take their step.
    """
    cdef Py_ssize_t i, _, n_moving = 0, n_stopped = 0
    cdef uint32_t place
    cdef Walker walker
    for _ in range(STEPS_PER_ROUND - 1):
        for i in range(n):
            walkers[i].place = place = take_step(steps, walkers[i].place, block + walkers[i].row)
            prefetch(steps + place)
    for i in range(n):
        place, walker.row, walker.weight = walkers[i].place, walkers[i].row, walkers[i].weight
        walker.place = take_step(steps, place, block + walker.row)
        prefetch(steps + walker.place)
        walkers[n_moving] = stopped[n_stopped] = walker
        n_moving += walker.place != place
        n_stopped += walker.place == place
    return n_stopped
