"""Sorts columns into lists, by way of keys: a value's leading bits above the row's entry."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from ..platform.common cimport ordered_bits
from ..platform.simd cimport vectorised
from .numbering cimport Numbered
from .ranks cimport FLAG_BITS, MARKED, MAX_LISTED_ROWS, MISSING, TIED, row_of
from .table cimport Table

import numpy as np

from imbtree._utils.threads import map_ranges

cdef enum:
    BLOCK = 256
    GROUP = 8  # the most columns read together; in a row-major table they share cache lines


cdef sort_columns(RankedTable ranks, Target target, int n_threads, Interrupt interrupt):
    """Return a list of all the rows for each sorted column, marked if there is a target."""
    cdef Py_ssize_t n_rows = ranks.table.n_rows, n_lists = ranks.sorted_columns.size()
    if n_rows > MAX_LISTED_ROWS:
        raise ValueError(f"{n_rows:,} rows are over the limit of {MAX_LISTED_ROWS:,} for one tree.")
    cdef Sorter sorter = Sorter()
    sorter.lists = lists = np.empty((n_lists, n_rows), np.uint32)
    sorter.table, sorter.target, sorter.interrupt = ranks.table, target, interrupt
    sorter.columns = ranks.sorted_columns.data()
    sorter.entry_bits = (1 << (n_rows - 1).bit_length() + FLAG_BITS) - 1
    map_ranges(sorter.sort_range, n_lists, n_threads, interrupt)
    return lists


@cython.final
cdef class Sorter:
    """Threads run `sort_range` on disjoint ranges of places."""

    cdef Table table
    cdef Target target
    cdef Interrupt interrupt
    cdef uint32_t[:, ::1] lists
    cdef const int* columns  # by place
    cdef uint64_t entry_bits  # of a key

    def sort_range(self, Py_ssize_t first, Py_ssize_t stop):
        # The keys take no more than half the memory of the lists, unless those are very few.
        cdef Py_ssize_t i, size, group = min(max((stop - first) // 4, 1), <Py_ssize_t>GROUP)
        scratch = np.empty((group, self.table.n_rows), np.uint64)
        cdef uint64_t[:, ::1] keys = scratch
        cdef uint64_t[GROUP] set_bits
        for first from first <= first < stop by group:
            size = min(group, stop - first)
            with nogil:
                self.make_keys(first, size, &keys[0, 0], set_bits)
            for i in range(size):
                scratch[i].sort()
                with nogil:
                    self.interrupt.poll()
                    self.write_list(first + i, &keys[i, 0], set_bits[i] & self.entry_bits != 0)

    cdef int make_keys(
        self, Py_ssize_t first, Py_ssize_t n_places, uint64_t* keys, uint64_t* set_bits
    ) except -1 nogil:
        """`set_bits` gets the bits that any of a column's values has."""
        cdef Py_ssize_t start, size, i, n = self.table.n_rows
        cdef double values[BLOCK]
        for i in range(n_places):
            set_bits[i] = 0
        for start from 0 <= start < n by BLOCK:
            if start % (64 * BLOCK) == 0:
                self.interrupt.poll()
            size = min(<Py_ssize_t>BLOCK, n - start)
            for i in range(n_places):
                self.table.read(self.columns[first + i], start, size, values)
                vectorised(self.table.simd, pack(
                    self, values, start, size, keys + i * n + start, &set_bits[i]
                ))
        return 0

    cdef int write_list(self, Py_ssize_t place, const uint64_t* keys, bint is_cut) except -1 nogil:
        """`is_cut` says that some values did not fit their keys."""
        cdef Py_ssize_t n = self.table.n_rows
        cdef uint32_t* entries = &self.lists[place, 0]
        cdef uint64_t missing = ordered_bits(NAN) & ~self.entry_bits
        while n and keys[n - 1] >= missing:
            n -= 1
            entries[n] = keys[n] & self.entry_bits | MISSING
        vectorised(self.table.simd, unpack(keys, n, self.entry_bits, entries))
        if is_cut:
            self.settle_ties(self.columns[place], entries, n)
        return 0

    cdef int settle_ties(self, int column, uint32_t* entries, Py_ssize_t n) except -1 nogil:
        """Where the keys tie, let the full values decide."""
        cdef vector[int] positions, rows
        cdef vector[double] values
        cdef vector[Numbered] run
        cdef Py_ssize_t i, start, stop = 0
        cdef bint is_mixed
        while stop < n:
            start, stop = stop, min(stop + 8 * BLOCK, n)
            while stop < n and entries[stop] & TIED:
                stop += 1
            list_tied(entries, start, stop, positions, rows)
            values.resize(rows.size())
            self.table.gather(column, rows.data(), rows.size(), values.data())
            is_mixed = False
            for i in range(1, <Py_ssize_t>rows.size()):
                is_mixed |= (entries[positions[i]] & TIED != 0) & (values[i] != values[i - 1])
            if not is_mixed:
                continue
            # Sorting across runs leaves each in its place, since their keys are in order.
            run.resize(rows.size())
            for i in range(<Py_ssize_t>rows.size()):
                run[i] = Numbered(values[i], entries[positions[i]] & ~TIED)
            sort(run.begin(), run.end())
            for i in range(<Py_ssize_t>rows.size()):
                entries[positions[i]] = run[i].second
                if i and run[i].first == run[i - 1].first:
                    entries[positions[i]] |= TIED
        return 0


cdef inline int pack(
    Sorter sorter, const double* values, Py_ssize_t start, Py_ssize_t n, uint64_t* keys,
    uint64_t* set_bits,
) noexcept nogil:
    cdef uint64_t bits, seen = 0, lead = ~sorter.entry_bits
    cdef Py_ssize_t i
    for i in range(n):
        bits = ordered_bits(values[i])
        seen |= bits
        keys[i] = bits & lead | (start + i) << FLAG_BITS
    set_bits[0] |= seen
    if sorter.target is None:
        return 0
    cdef const int* labels = sorter.target.labels + start
    cdef int commonest = sorter.target.commonest
    for i in range(n):
        keys[i] |= MARKED * (labels[i] != commonest)


cdef inline int unpack(
    const uint64_t* keys, Py_ssize_t n, uint64_t entry_bits, uint32_t* entries
) noexcept nogil:
    cdef Py_ssize_t i
    if n:
        entries[0] = keys[0] & entry_bits
    for i in range(1, n):
        entries[i] = keys[i] & entry_bits | TIED * (keys[i] ^ keys[i - 1] <= entry_bits)


cdef int list_tied(
    const uint32_t* entries, Py_ssize_t start, Py_ssize_t stop, vector[int]& positions,
    vector[int]& rows,
) except -1 nogil:
    """The entries from `start` to `stop` that tie with a neighbour."""
    cdef Py_ssize_t i, n = 0
    positions.resize(stop - start)
    for i in range(start, stop):
        positions[n] = i
        n += (entries[i] | entries[min(i + 1, stop - 1)]) & TIED != 0
    rows.resize(n)
    for i in range(n):
        rows[i] = row_of(entries[positions[i]])
    return 0
