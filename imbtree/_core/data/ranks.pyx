"""Codes each column once, so that no node sorts: bins if it has few values, else a sorted list."""

cimport cython
from libc.stdint cimport uint8_t
from libcpp.algorithm cimport partition, sort

from ..platform.common cimport MAX_CELLS
from ..platform.interrupt cimport Interrupt
from ..platform.simd cimport vectorised
from .numbering cimport Numbered, Numbering, number_columns
from .sorting cimport sort_columns

import numpy as np

from imbtree._utils.threads import map_ranges

cdef enum:
    BLOCK = 256
    TILE = 4


@cython.final
cdef class RankedTable:
    """It knows no labels, and no fit changes it. If `is_shared`, fits on any rows can use it.

    Otherwise it leaves sorting to its one fit, which saves a copy of the lists.
    """

    def __cinit__(
        self, Table table not None, int n_classes, bint for_random_cuts, bint is_shared,
        Tuning tuning, int n_threads, Interrupt interrupt not None,
    ):
        table.validate()
        self.table, self.tuning = table, tuning
        self.n_classes, self.for_random_cuts = n_classes, for_random_cuts
        self.first_bins.push_back(0)
        if table.is_sparse:
            bin_sparse(self, interrupt)
            return
        if for_random_cuts and table.panels == NULL:
            raise ValueError("Random cuts read a table that `take` has laid out.")
        cdef ColumnCoder coder = ColumnCoder(self, interrupt)
        if not for_random_cuts:
            map_ranges(coder.number_values, table.n_columns, n_threads, interrupt)
        coder.choose_methods()

        self.is_narrow = self.bin_values.size() * n_classes <= 1 << 16
        cdef uint8_t[::1] offsets = np.empty(
            table.n_rows * self.n_counted(), np.uint16 if self.is_narrow else np.uint32
        ).view(np.uint8)
        self.arrays = [offsets]
        if offsets.shape[0]:
            self.offsets = &offsets[0]
            map_ranges(coder.write_offsets, table.n_rows, n_threads, interrupt)
        coder.numberings.clear()
        cdef uint32_t[:, ::1] lists
        if is_shared and not self.sorted_columns.empty():
            lists = sort_columns(self, None, n_threads, interrupt)
            self.arrays.append(lists)
            self.lists = &lists[0, 0]

    @property
    def schema(self):
        return self.table.schema


cdef int check_bins(RankedTable ranks, Py_ssize_t n_bins) except -1:
    if n_bins * ranks.n_classes > MAX_CELLS:
        raise ValueError(
            f"{n_bins:,} distinct values times {ranks.n_classes:,} classes is over the limit "
            f"of {MAX_CELLS:,}. Drop identifier columns, or merge rare levels or classes."
        )
    return 0


cdef int bin_sparse(RankedTable ranks, Interrupt interrupt) except -1:
    """Count every column. Only stored entries have a bin; a histogram infers the zeros."""
    cdef Table table = ranks.table
    cdef Py_ssize_t i, column, n_entries = table.row_starts[table.n_rows]
    cdef uint32_t[::1] bins = np.empty(n_entries + 1, np.uint32)
    cdef vector[Numbered] entries  # their values and places, grouped by column
    cdef vector[Py_ssize_t] starts
    ranks.arrays, ranks.entry_bins = bins, &bins[0]
    with nogil:
        starts.resize(table.n_columns + 2)
        entries.resize(n_entries)
        for i in range(n_entries):
            starts[table.entry_columns[i] + 2] += 1
        for column in range(table.n_columns):
            starts[column + 2] += starts[column + 1]
        for i in range(n_entries):
            if i % 65_536 == 0:
                interrupt.poll()
            column = table.entry_columns[i] + 1
            entries[starts[column]] = Numbered(table.entry(i), i)
            starts[column] += 1
        for column in range(table.n_columns):
            interrupt.poll()
            bin_column(ranks, entries.data() + starts[column], entries.data() + starts[column + 1])
    return check_bins(ranks, ranks.bin_values.size())


cdef int bin_column(RankedTable ranks, Numbered* entry, Numbered* end) except -1 nogil:
    cdef vector[double]* values = &ranks.bin_values
    cdef uint32_t* bins = ranks.entry_bins
    cdef size_t first_bin = values.size()
    cdef bint has_zero = False
    cdef double value
    cdef Numbered* gaps = partition(entry, end, &is_known)  # libc++ needs the pointer
    sort(entry, gaps)
    while entry != gaps or not has_zero:
        value = entry.first if entry != gaps and (has_zero or entry.first < 0) else 0
        if values.size() == first_bin or values.back() != value:
            values.push_back(value)
        if value == 0 and not has_zero:
            has_zero = True
            ranks.zero_bins.push_back(values.size() - 1)
        else:
            bins[entry.second] = values.size() - 1
            entry += 1
    while entry != end:
        bins[entry.second] = values.size()
        entry += 1
    values.push_back(0)
    ranks.places.push_back(ranks.methods.size())
    ranks.methods.push_back(COUNTED)
    ranks.first_bins.push_back(values.size())
    return 0


cdef bint is_known(const Numbered& entry) noexcept nogil:
    return entry.first == entry.first


@cython.final
cdef class ColumnCoder:
    """The steps of coding a dense table. Threads run them on disjoint ranges."""

    cdef RankedTable ranks
    cdef Interrupt interrupt
    cdef Table table
    cdef vector[Numbering] numberings
    cdef vector[vector[uint32_t]] number_offsets
    cdef vector[int] counted_columns

    def __cinit__(self, RankedTable ranks, Interrupt interrupt):
        self.ranks, self.table, self.interrupt = ranks, ranks.table, interrupt
        self.numberings.resize(self.table.n_columns)
        self.number_offsets.resize(self.table.n_columns)

    def number_values(self, Py_ssize_t first, Py_ssize_t stop):
        with nogil:
            number_columns(self.ranks, first, stop, self.numberings.data(), self.interrupt)

    cdef int choose_methods(self) except -1:
        cdef RankedTable ranks = self.ranks
        cdef int column, level, n_random = 0, k = ranks.n_classes
        cdef Numbered value
        for column in range(self.table.n_columns):
            if self.table.n_levels[column] >= 0 or not self.numberings[column].numbers.empty():
                ranks.methods.push_back(COUNTED)
                ranks.places.push_back(self.counted_columns.size())
                self.counted_columns.push_back(column)
                check_bins(ranks, ranks.bin_values.size() + self.table.n_levels[column])
                for level in range(self.table.n_levels[column] + 1):
                    ranks.bin_values.push_back(level)
                self.number_offsets[column].resize(self.numberings[column].distinct.size() + 1)
                for value in self.numberings[column].distinct:
                    self.number_offsets[column][value.second] = ranks.bin_values.size() * k
                    ranks.bin_values.push_back(value.first)
                self.number_offsets[column][0] = ranks.bin_values.size() * k
                ranks.bin_values.push_back(0)
                ranks.first_bins.push_back(ranks.bin_values.size())
            elif ranks.for_random_cuts:
                ranks.methods.push_back(RANDOM)
                ranks.places.push_back(n_random)
                n_random += 1
            else:
                ranks.methods.push_back(SORTED)
                ranks.places.push_back(ranks.sorted_columns.size())
                ranks.sorted_columns.push_back(column)
        return 0

    def write_offsets(self, Py_ssize_t first, Py_ssize_t stop):
        cdef Py_ssize_t start, size
        cdef int simd = self.table.simd
        cdef void* offsets = self.ranks.offsets
        with nogil:
            for start from first <= start < stop by BLOCK:
                self.interrupt.poll()
                size = min(<Py_ssize_t>BLOCK, stop - start)
                if self.ranks.is_narrow:
                    vectorised(simd, write_block(self, <uint16_t*>offsets, start, size))
                else:
                    vectorised(simd, write_block(self, <uint32_t*>offsets, start, size))


cdef inline int write_block(
    ColumnCoder coder, offset_t* offsets, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """The offsets of some rows, a few columns at a time."""
    cdef Py_ssize_t first, i, j, width = coder.counted_columns.size()
    cdef Py_ssize_t n_tiled = width - width % TILE
    cdef offset_t[TILE][BLOCK] tile
    offsets += start * width
    for first from 0 <= first < n_tiled by TILE:
        for j in range(TILE):
            find_offsets(coder, first + j, start, n, &tile[j][0])
        for i in range(n):
            for j in range(TILE):
                offsets[i * width + first + j] = tile[j][i]
    for first in range(n_tiled, width):
        find_offsets(coder, first, start, n, &tile[0][0])
        for i in range(n):
            offsets[i * width + first] = tile[0][i]


cdef inline void find_offsets(
    ColumnCoder coder, Py_ssize_t place, Py_ssize_t start, Py_ssize_t n, offset_t* offsets
) noexcept nogil:
    cdef int column = coder.counted_columns[place]
    cdef const uint32_t* number_offsets = coder.number_offsets[column].data()
    cdef const uint16_t* numbers = coder.numberings[column].numbers.data()
    cdef uint32_t first_bin = coder.ranks.first_bins[place], k = coder.ranks.n_classes
    cdef double values[BLOCK]
    cdef double gap = coder.table.n_levels[column] + 1
    cdef offset_t one, two, missing
    cdef Py_ssize_t i
    if gap > 0:
        coder.table.read(column, start, n, values)
        for i in range(n):
            offsets[i] = (first_bin + <int>(values[i] if values[i] < gap else gap)) * k
    elif coder.number_offsets[column].size() == 3:  # selecting vectorises, and looking up does not
        missing, one, two = number_offsets[0], number_offsets[1], number_offsets[2]
        for i in range(n):
            offsets[i] = one if numbers[start + i] == 1 else two if numbers[start + i] else missing
    else:
        for i in range(n):
            offsets[i] = number_offsets[numbers[start + i]]
