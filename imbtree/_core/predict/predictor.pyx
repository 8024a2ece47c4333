"""Walks many rows down a tree in step, so that their memory reads overlap and none branches."""

cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libcpp.algorithm cimport copy_n, fill_n, lower_bound

from ..platform.common cimport EQUALS, bits_of, earliest_best
from ..platform.simd cimport prefetch, vectorised
from ..platform.vectors cimport refill
from .forest cimport Fork, numeric_key, targets_of

cdef enum:
    READ_ROWS = 256
    STEPS_PER_ROUND = 4
    PLAIN_ROWS = 64

cdef int MAX_PLAIN_DEPTH = 12  # in a deeper tree too many rows would wait at their leaves


@cython.final
cdef class Predictor:
    """One thread's scratch for one call."""

    def __cinit__(self, Forest forest not None, Table table not None, Interrupt interrupt not None):
        forest.check(table)
        self.forest, self.table, self.interrupt = forest, table, interrupt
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
        cdef Py_ssize_t tree, depth
        start = first
        while start < stop:
            n, sums = min(self.forest.block_rows, stop - start), out + start * k
            self.load(start, n)
            for i in range(n * k):
                sums[i] = 0
            for tree in range(n_trees):
                root, depth = self.forest.roots[tree], self.forest.depths[tree]
                if costs == NULL and 0 <= depth <= MAX_PLAIN_DEPTH:
                    self.descend(root, depth, n, sums)
                    continue
                if costs == NULL:
                    self.walk(root, n, sums, NULL)
                    continue
                refill(scores, n * k, 0)
                self.walk(root, n, scores.data(), NULL)
                for i in range(n):
                    sums[i * k + earliest_best(&scores[i * k], costs, tie_order, k)] += 1
            for i in range(n * k if n_trees > 1 and not self.forest.is_sum else 0):
                sums[i] /= n_trees
            start += n
        return 0

    cdef int walk_listed(self, const int* rows, Py_ssize_t n_rows, double* out) except -1 nogil:
        """The first tree's values for some rows of a dense table, which are known to be finite."""
        cdef Py_ssize_t start, n, slot, i, k = self.forest.n_outputs
        cdef Py_ssize_t most = min(self.forest.block_rows, <Py_ssize_t>READ_ROWS)
        cdef double values[READ_ROWS]
        cdef vector[double] sums
        for start from 0 <= start < n_rows by most:
            n = min(most, n_rows - start)
            for slot in range(<Py_ssize_t>self.forest.columns.size()):
                self.table.gather(self.forest.columns[slot], rows + start, n, values)
                self.put_keys(slot, 0, values, n)
            refill(sums, n * k, 0)
            self.walk(self.forest.roots[0], n, sums.data(), NULL)
            for i in range(n):
                copy_n(&sums[i * k], k, out + rows[start + i] * k)
        return 0

    cdef int reach(self, vector[Cursor]& found) except -1 nogil:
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
        self.interrupt.poll()
        if self.table.is_sparse:
            self.scatter(start, n)
            return self.table.check_finite(start, n)
        for first from 0 <= first < n by READ_ROWS:
            size = min(<Py_ssize_t>READ_ROWS, n - first)
            self.table.check_finite(start + first, size)
            for slot in range(<Py_ssize_t>self.forest.columns.size()):
                self.table.read(self.forest.columns[slot], start + first, size, values)
                self.put_keys(slot, first, values, size)
        return 0

    cdef void put_keys(
        self, Py_ssize_t slot, Py_ssize_t first, const double* values, Py_ssize_t n
    ) noexcept nogil:
        vectorised(self.table.simd, make_keys(
            values, n, self.table.n_levels[self.forest.columns[slot]] >= 0,
            self.block + slot * self.forest.stride + first,
        ))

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
        self, uint32_t root, Py_ssize_t n_rows, double* out, vector[Cursor]* found
    ) except -1 nogil:
        """Add the values of the leaves that the block's rows reach to `out`, or list the leaves."""
        cdef Py_ssize_t i, c, n_stopped, n = 0, row = 0, n_rounds = 0, k = self.forest.n_outputs
        cdef const uint64_t* steps = self.forest.steps.data()
        cdef Cursor[POOL] cursors, stopped
        cdef const double* values
        cdef const Step* step
        while n or row < n_rows or not self.waiting.empty():
            while n < POOL and not self.waiting.empty():  # the newest first, so that few wait
                cursors[n] = self.waiting.back()
                self.waiting.pop_back()
                n += 1
            while n < POOL and row < n_rows:
                cursors[n] = Cursor(root, row, 1)
                n, row = n + 1, row + 1
            n_stopped = advance(steps, self.block, cursors, n, stopped)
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
                self.interrupt.poll()
        return 0

    cdef void descend(
        self, uint32_t root, int depth, Py_ssize_t n_rows, double* out
    ) noexcept nogil:
        """What `walk` does, for a shallow tree in which every row takes one branch at each test."""
        cdef Py_ssize_t _, start, i, c, n, k = self.forest.n_outputs
        cdef const uint64_t* steps = self.forest.steps.data()
        cdef const uint64_t* keys
        cdef const double* values
        cdef uint32_t[PLAIN_ROWS] places
        for start from 0 <= start < n_rows by PLAIN_ROWS:
            n, keys = min(<Py_ssize_t>PLAIN_ROWS, n_rows - start), self.block + start
            for i in range(n):
                places[i] = take_step(steps, root, keys + i)
            for _ in range(1, depth):
                for i in range(n):
                    places[i] = take_step(steps, places[i], keys + i)
            for c in range(k):
                for i in range(n):
                    values = <const double*>(<const Step*>(steps + places[i]) + 1)
                    out[(start + i) * k + c] += values[c]

    cdef int fork(self, const Step* step, Cursor cursor) except -1 nogil:
        """Look a level up in a long list. Without an answer, follow every branch in part."""
        cdef const Fork* fork = &self.forest.forks[~step.node]
        cdef const int* listed = self.forest.listed.data() + fork.first_listed
        cdef const int* entry
        cdef uint64_t key = self.block[step.offset + cursor.row]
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
            self.waiting.push_back(Cursor(self.forest.places[child], cursor.row, cursor.weight))
            return 0
        for child in range(fork.first_child, fork.first_child + fork.n_children):
            if shares[child] > 0:
                self.waiting.push_back(
                    Cursor(self.forest.places[child], cursor.row, cursor.weight * shares[child])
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
    const uint64_t* steps, const uint64_t* block, Cursor* cursors, Py_ssize_t n, Cursor* stopped
) noexcept nogil:
    """Take a few steps with each cursor, and move those that stood still to `stopped`.

    A cursor's next node is fetched while all the others take their step.
    """
    cdef Py_ssize_t i, _, n_moving = 0, n_stopped = 0
    cdef uint32_t place
    cdef Cursor cursor
    for _ in range(STEPS_PER_ROUND - 1):
        for i in range(n):
            cursors[i].place = place = take_step(steps, cursors[i].place, block + cursors[i].row)
            prefetch(steps + place)
    for i in range(n):
        place, cursor.row, cursor.weight = cursors[i].place, cursors[i].row, cursors[i].weight
        cursor.place = take_step(steps, place, block + cursor.row)
        prefetch(steps + cursor.place)
        cursors[n_moving] = stopped[n_stopped] = cursor
        n_moving += cursor.place != place
        n_stopped += cursor.place == place
    return n_stopped
