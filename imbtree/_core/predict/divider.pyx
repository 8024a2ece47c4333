"""Sends many rows down one small tree by dividing them at each node, as growth does.

A row is then read only where its own path tests it, and no row waits for a deeper one.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX, uint32_t, uint64_t
from libcpp.algorithm cimport copy_n

from ..platform.common cimport from_bits
from ..platform.masks cimport first_bits, flagged, pick
from ..platform.simd cimport WIDEST, count_bits, vectorised
from ..platform.vectors cimport refill
from .forest cimport Fork, targets_of

cdef enum:
    READ_ROWS = 256
    SET_UP_NODES = 32  # what a `Divider` costs to make
    FIRST = 1  # these two flag the branch that a row takes
    SECOND = 2

cdef struct Halves:  # where the next rows of each branch go
    int* first
    int* second
    int* undecided


cdef bint suits_division(Forest forest, Table table, double rows_per_node) noexcept:
    """Each node that a block reaches has a fixed cost, which enough rows must share."""
    cdef Py_ssize_t n_nodes = forest.forks.size() + SET_UP_NODES
    is_small = n_nodes * rows_per_node <= min(table.n_rows, <Py_ssize_t>DIVIDED_ROWS)
    return is_small and forest.roots.size() == 1 and not table.is_sparse


@cython.final
cdef class Divider:
    """One thread's scratch for one call. `predictor` takes the rows that must be split in parts."""

    def __cinit__(self, Predictor predictor not None):
        self.predictor, self.forest, self.table = predictor, predictor.forest, predictor.table
        self.rows.resize(min(self.table.n_rows, <Py_ssize_t>DIVIDED_ROWS))
        self.spare.resize(self.rows.size())
        self.branches.resize(self.rows.size())

    cdef int predict(self, Py_ssize_t first, Py_ssize_t stop, double* out) except -1 nogil:
        """What `Predictor.average` does."""
        cdef Py_ssize_t start, n
        for start from first <= start < stop by DIVIDED_ROWS:
            n = min(<Py_ssize_t>DIVIDED_ROWS, stop - start)
            self.predictor.interrupt.poll()
            if self.divide_block(start, n, out):
                self.predictor.walk_listed(self.undecided.data(), self.undecided.size(), out)
            else:
                self.predictor.average(start, start + n, out, NULL, NULL)
        return 0

    cdef int divide_block(self, Py_ssize_t start, Py_ssize_t n, double* out) except -1 nogil:
        """Returns 0 as soon as so many rows are undecided that walking them all is quicker."""
        cdef int* rows = self.rows.data()
        cdef const Step* step
        cdef Group group
        cdef Py_ssize_t i
        self.table.check_finite(start, n)
        for i in range(n):
            rows[i] = start + i
        self.undecided.clear()
        refill(self.waiting, 1, Group(0, 0, n))
        while not self.waiting.empty():
            group = self.waiting.back()
            self.waiting.pop_back()
            step = self.forest.step_at(self.forest.places[group.node])
            if step.node >= 0:
                write_leaf(<const double*>(step + 1), self.forest.n_outputs, rows + group.start,
                           group.size, out)
            elif self.forest.forks[group.node].n_children == 2:
                self.divide_in_two(step, group)
            else:
                self.divide_by_level(step, group)
            if 3 * <Py_ssize_t>self.undecided.size() > n:
                return 0
        return 1

    cdef int divide_in_two(self, const Step* step, Group group) except -1 nogil:
        cdef int child = self.forest.forks[group.node].first_child
        cdef int column = self.forest.columns[step.offset // <uint32_t>self.forest.stride]
        cdef bint is_nominal = self.table.n_levels[column] >= 0
        cdef const uint32_t* places = &self.forest.places[child]
        cdef int* rows = &self.rows[group.start]
        cdef Halves halves = Halves(rows, self.spare.data(), self.branches.data())
        cdef double values[READ_ROWS]
        cdef int start, n
        for start from 0 <= start < group.size by READ_ROWS:
            n = min(<int>READ_ROWS, group.size - start)
            self.table.gather(column, rows + start, n, values)
            vectorised(self.table.simd, deal(
                WIDEST, step, places, is_nominal, values, rows + start, n, &halves
            ))
        cdef int n_first = halves.first - rows, n_second = halves.second - self.spare.data()
        copy_n(self.spare.data(), n_second, halves.first)
        for start in range(group.size - n_first - n_second):
            self.undecided.push_back(self.branches[start])
        if n_second:
            self.waiting.push_back(Group(child + 1, group.start + n_first, n_second))
        if n_first:
            self.waiting.push_back(Group(child, group.start, n_first))
        return 0

    cdef int divide_by_level(self, const Step* step, Group group) except -1 nogil:
        """Sort the rows by counting. Gaps and unlisted levels come last, and are undecided."""
        cdef const Fork* fork = &self.forest.forks[group.node]
        cdef int column = self.forest.columns[step.offset // <uint32_t>self.forest.stride]
        cdef int* rows = &self.rows[group.start]
        cdef int* branches = self.branches.data()
        cdef int* spare = self.spare.data()
        cdef double values[READ_ROWS]
        cdef double last = fork.n_children
        cdef int start, n, i, branch
        refill(self.starts, fork.n_children + 1, 0)
        cdef int* starts = self.starts.data()
        for start from 0 <= start < group.size by READ_ROWS:
            n = min(<int>READ_ROWS, group.size - start)
            self.table.gather(column, rows + start, n, values)
            for i in range(n):
                branches[start + i] = branch = <int>(values[i] if values[i] < last else last)
                starts[branch] += 1
        start = 0
        for branch in range(fork.n_children + 1):
            n, starts[branch] = starts[branch], start
            if n and branch < fork.n_children:
                self.waiting.push_back(Group(fork.first_child + branch, group.start + start, n))
            start += n
        copy_n(rows, group.size, spare)
        for i in range(group.size):
            rows[starts[branches[i]]] = spare[i]
            starts[branches[i]] += 1
        for i in range(starts[fork.n_children - 1], group.size):
            self.undecided.push_back(rows[i])
        return 0


cdef inline int deal(
    int level, const Step* step, const uint32_t* places, bint is_nominal, const double* values,
    const int* rows, int n, Halves* halves,
) noexcept nogil:
    """Append each row to its branch's list. The first list may be the one that `rows` is in."""
    cdef uint32_t flags[READ_ROWS]
    cdef uint64_t first, second, undecided
    cdef int start, size
    if is_nominal:
        flag_levels(step, places, values, n, flags)
    else:
        flag_numbers(step, places, values, n, flags)
    for start from 0 <= start < n by 64:
        size = min(64, n - start)
        first = flagged(level, flags + start, size, FIRST)
        second = flagged(level, flags + start, size, SECOND)
        if undecided := first_bits(size) & ~(first | second):
            halves.undecided = append(level, rows + start, size, undecided, halves.undecided)
        halves.second = append(level, rows + start, size, second, halves.second)
        halves.first = append(level, rows + start, size, first, halves.first)


cdef inline int* append(int level, const int* rows, int n, uint64_t kept, int* out) noexcept nogil:
    pick(level, <const uint32_t*>rows, n, kept, <uint32_t*>out)
    return out + count_bits(kept)


cdef inline uint32_t flag_of(uint32_t place, uint32_t first, uint32_t second) noexcept nogil:
    return FIRST * (place == first) | SECOND * (place == second)


cdef inline void flag_numbers(
    const Step* step, const uint32_t* places, const double* values, int n, uint32_t* flags
) noexcept nogil:
    cdef uint64_t key = step.threshold, sign = 1ULL << 63
    cdef double cutoff = from_bits(key ^ sign if key >= sign else -key)  # undoes `numeric_key`
    cdef uint32_t gap = flag_of(step.targets[0], places[0], places[1])
    cdef int i
    if key == UINT64_MAX:  # a test for being missing
        cutoff = INFINITY
    for i in range(n):
        flags[i] = FIRST if values[i] <= cutoff else SECOND if values[i] > cutoff else gap


cdef inline void flag_levels(
    const Step* step, const uint32_t* places, const double* values, int n, uint32_t* flags
) noexcept nogil:
    cdef const uint32_t* targets = targets_of(step)
    cdef uint32_t first = places[0], second = places[1], cap = step.cap
    cdef int i
    for i in range(n):
        flags[i] = min(<uint32_t>(<int>(values[i] if values[i] >= 0 else -1) + 1), cap)
    for i in range(n):
        flags[i] = targets[flags[i]]
    for i in range(n):
        flags[i] = flag_of(flags[i], first, second)


cdef inline void write_leaf(
    const double* values, Py_ssize_t k, const int* rows, int n, double* out
) noexcept nogil:
    cdef double first = values[0], last = values[k - 1]
    cdef Py_ssize_t i, c
    if k == 2:
        for i in range(n):
            out[rows[i] * k], out[rows[i] * k + 1] = first, last
    else:
        for i in range(n):
            for c in range(k):
                out[rows[i] * k + c] = values[c]
