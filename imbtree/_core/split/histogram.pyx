"""Class weights for each value of the counted columns. The largest child inherits its parent's
histogram less its siblings', so a lopsided split counts only the few rows that it sets aside.

The loops take the number of classes as an argument. Passing the constant 2 where it applies lets
the compiler drop their inner loops.
"""

cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memset
from libcpp.memory cimport make_shared
from libcpp.numeric cimport iota

from ..data.ranks cimport COUNTED, offset_t
from ..grow.route cimport weights_of
from ..platform.common cimport bits_of, from_bits, total
from ..platform.simd cimport lowest_bit, prefetch

# Subtracting fractions leaves rounding residue. It stays far below an item that weighs at least
# this share of what was counted, so an emptied bin can be told from an occupied one.
cdef double LIGHTEST_SHARE = 1e-8
cdef enum:
    PREFETCH_ROWS = 12


@cython.final
cdef class HistogramPool:
    """One thread's stock of histograms."""

    def __cinit__(self, Problem problem not None, WorkQueue queue not None):
        self.problem, self.ranks, self.queue = problem, problem.ranks, queue
        self.target = self.problem.target
        # Under max_features a node counts just the columns that it draws, and passes nothing on.
        self.counts_all = self.problem.table.is_sparse or (
            self.problem.split.max_features >= self.problem.table.n_columns
        )

    cdef int focus(self, vector[int]& columns) except -1 nogil:
        cdef size_t n_all = self.ranks.n_counted()
        cdef int column
        self.places.clear()
        for column in columns:
            if self.ranks.methods[column] == COUNTED:
                self.places.push_back(self.ranks.places[column])
        # Counting a few constant columns too is quicker than picking out the others.
        if self.counts_all and self.ranks.offsets != NULL and 4 * self.places.size() > 3 * n_all:
            self.places.resize(n_all)
            iota(self.places.begin(), self.places.end(), 0)
        return 0

    cdef int count(self, OpenNode* node, vector[int]& columns) except -1 nogil:
        """See that a node's histogram covers some columns that it has not searched yet."""
        cdef bint is_counted = node.histogram.get() != NULL and self.counts_all
        self.focus(columns)
        if self.places.empty():
            return 0
        if not node.histogram:
            self.acquire(&node.histogram)
            node.histogram.get().counted_weight = total(node.counts.data(), node.counts.size())
        if not is_counted:
            self.add(node.histogram.get(), &node.items)
        if self.problem.table.is_sparse:
            self.infer_zeros(node)
        return 0

    cdef int subtract_siblings(
        self, OpenNode* parent, vector[OpenNode*]& children, OpenNode* largest
    ) except -1 nogil:
        """Pass the parent's histogram to one of its children, if that beats counting afresh."""
        cdef Py_ssize_t n_others = 0, n_inherited = largest.items.rows.size()
        cdef Py_ssize_t size = self.ranks.bin_values.size() * self.target.n_classes
        cdef shared_ptr[Histogram] others
        cdef OpenNode* child
        cdef OpenNode* sibling = children[children[0] == largest] if children.size() == 2 else NULL
        if not parent.histogram or not self.counts_all:
            return 0
        self.focus(parent.live)
        for child in children:
            n_others += child.items.rows.size() if child != largest else 0
        if (
            n_others > n_inherited
            or self.n_cells(n_inherited) < size * self.problem.tuning.cells_per_inherited_bin
            or largest.lightest < LIGHTEST_SHARE * parent.histogram.get().counted_weight
        ):
            return 0

        self.acquire(&others)
        for child in children:
            if child != largest:
                self.add(others.get(), &child.items)
        if self.target.n_classes == 2:
            subtract(parent.histogram.get(), others.get(), 2, largest.lightest / 2)
        else:
            subtract(
                parent.histogram.get(), others.get(), self.target.n_classes, largest.lightest / 2
            )
        largest.histogram.swap(parent.histogram)
        if sibling != NULL:
            others.get().counted_weight = total(sibling.counts.data(), sibling.counts.size())
            sibling.histogram.swap(others)
        return self.release(&others)

    cdef int acquire(self, shared_ptr[Histogram]* histogram) except -1 nogil:
        cdef Py_ssize_t n_bins = self.ranks.bin_values.size()
        if self.spare.empty():
            histogram[0] = make_shared[Histogram]()
            histogram.get().cells.resize(n_bins * self.target.n_classes)
            histogram.get().occupied.resize(n_bins // 64 + 1)
        else:
            histogram.swap(self.spare.back())
            self.spare.pop_back()
        return 0

    cdef int release(self, shared_ptr[Histogram]* histogram) except -1 nogil:
        """Empty a histogram, if there is one, and keep it for reuse."""
        if histogram.get() != NULL:
            if self.target.n_classes == 2:
                empty(histogram.get(), 2)
            else:
                empty(histogram.get(), self.target.n_classes)
            self.spare.push_back(histogram[0])
            histogram.reset()
        return 0

    cdef double n_cells(self, Py_ssize_t n_rows) noexcept nogil:
        """About how many additions it takes to count so many rows."""
        cdef Py_ssize_t n_all = self.problem.table.n_rows
        if self.problem.table.is_sparse:
            return <double>n_rows * self.problem.table.row_starts[n_all] / n_all
        return <double>n_rows * self.places.size()

    cdef int add(self, Histogram* histogram, RowSet* items) except -1 nogil:
        cdef Py_ssize_t n_places = self.places.size(), n_cells = items.rows.size() * n_places
        if self.problem.table.is_sparse:
            add_entries(self.ranks, histogram, items)
            return 0
        # Idle threads each take some of the columns, whose bins are apart.
        self.histogram, self.items = histogram, items
        self.n_parts = min(self.queue.n_workers if self.queue.wants_work() else 1, n_places)
        self.queue.share(self.worker, add_part, <void*>self, self.n_parts, n_cells)
        if self.target.n_classes == 2:
            mark_occupied(self.ranks, self.places, histogram, items, 2)
        else:
            mark_occupied(self.ranks, self.places, histogram, items, self.target.n_classes)
        return 0

    cdef void add_part(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t first = index * self.places.size() // self.n_parts
        cdef Py_ssize_t n = (index + 1) * self.places.size() // self.n_parts - first
        cdef const int* places = self.places.data() + first
        if self.ranks.is_narrow:
            add_cells(self, <uint16_t*>self.ranks.offsets, places, n)
        else:
            add_cells(self, <uint32_t*>self.ranks.offsets, places, n)

    cdef int infer_zeros(self, OpenNode* node) except -1 nogil:
        """Give each column's zero bin all the weight that its stored entries lack."""
        cdef Histogram* histogram = node.histogram.get()
        cdef Py_ssize_t c, d, i, n, first, stop, zero, k = self.target.n_classes
        cdef double rest, other
        cdef int* bins
        cdef double residue = max(node.lightest, LIGHTEST_SHARE * histogram.counted_weight) / 2
        cdef double* cells = histogram.cells.data()
        cdef int place
        for place in self.places:
            first, stop = self.ranks.first_bins[place], self.ranks.first_bins[place + 1]
            zero = self.ranks.zero_bins[place]
            if <Py_ssize_t>self.bins.size() < stop - first:
                self.bins.resize(stop - first)
            histogram.occupied[zero >> 6] &= ~(1ULL << (zero & 63))
            bins = self.bins.data()
            n = list_occupied(histogram, first, stop, bins)
            for c from 0 <= c < k by 2:  # two classes at a time, whose subtractions can overlap
                d = min(c + 1, k - 1)
                rest, other = node.counts[c], node.counts[d]
                for i in range(n):
                    rest, other = rest - cells[bins[i] * k + c], other - cells[bins[i] * k + d]
                cells[zero * k + c], cells[zero * k + d] = rest, other
            if not drop_residue(cells + zero * k, k, residue):
                mark(histogram.occupied.data(), zero)
        return 0


cdef int add_part(Worker* worker, void* owner, Py_ssize_t index) except -1 nogil:
    (<HistogramPool>owner).add_part(index)
    return 0


cdef inline void add_cells(
    HistogramPool histograms, const offset_t* all_offsets, const int* places, Py_ssize_t n_places
) noexcept nogil:
    cdef RowSet* items = histograms.items
    cdef Py_ssize_t c, i, j, width = histograms.ranks.n_counted(), last = items.rows.size() - 1
    cdef bint is_range = places[n_places - 1] - places[0] == n_places - 1
    cdef Py_ssize_t step = 64 // sizeof(offset_t) if is_range else width  # between prefetches
    cdef const int* rows = items.rows.data()
    cdef const double* weights = weights_of(items)
    cdef const offset_t* offsets
    cdef double* cells
    cdef double weight
    for c in range(histograms.problem.target.n_classes):
        cells = histograms.histogram.cells.data() + c
        for i in range(items.starts[c], items.starts[c + 1]):
            offsets = all_offsets + rows[min(i + PREFETCH_ROWS, last)] * width
            for j from places[0] <= j < places[n_places - 1] by step:
                prefetch(offsets + j)
            prefetch(offsets + places[n_places - 1])
            offsets, weight = all_offsets + rows[i] * width, weights[i] if weights != NULL else 1
            if is_range:
                for j in range(places[0], places[0] + n_places):
                    cells[offsets[j]] += weight
            else:
                for j in range(n_places):
                    cells[offsets[places[j]]] += weight


cdef inline void mark_occupied(
    RankedTable ranks, vector[int]& places, Histogram* histogram, RowSet* items, Py_ssize_t k
) noexcept nogil:
    """Mark the bins of the rows just counted or, if they are many, look at every bin."""
    cdef Py_ssize_t i, j, n_bins = ranks.bin_values.size(), width = ranks.n_counted()
    cdef uint64_t* occupied = histogram.occupied.data()
    cdef const double* cells = histogram.cells.data()
    cdef uint64_t word
    cdef int row, place
    if <Py_ssize_t>(items.rows.size() * places.size()) < n_bins // 2:
        for row in items.rows:
            for place in places:
                mark(occupied, ranks.offset_at(row * width + place) // <uint32_t>k)
        return
    for i in range((n_bins + 63) // 64):
        word = 0
        for j in range(min(n_bins - 64 * i, 64)):
            word |= <uint64_t>(total(cells + (64 * i + j) * k, k) > 0) << j
        occupied[i] = word


cdef void add_entries(RankedTable ranks, Histogram* histogram, RowSet* items) noexcept nogil:
    cdef Py_ssize_t c, i, j, k = ranks.n_classes
    cdef const uint32_t* bins = ranks.entry_bins
    cdef const Py_ssize_t* row_starts = ranks.table.row_starts
    cdef const double* weights = weights_of(items)
    for c in range(k):
        for i in range(items.starts[c], items.starts[c + 1]):
            for j in range(row_starts[items.rows[i]], row_starts[items.rows[i] + 1]):
                histogram.cells[bins[j] * k + c] += weights[i] if weights != NULL else 1
                mark(histogram.occupied.data(), bins[j])


cdef inline void mark(uint64_t* occupied, Py_ssize_t index) noexcept nogil:
    occupied[index >> 6] |= 1ULL << (index & 63)


cdef inline bint drop_residue(double* cells, Py_ssize_t k, double residue) noexcept nogil:
    """Zero a bin that holds only rounding residue. Returns whether it did."""
    cdef bint is_empty = total(cells, k) < residue
    cdef Py_ssize_t c
    for c in range(k):
        cells[c] = from_bits(bits_of(cells[c]) & (<uint64_t>is_empty - 1))
    return is_empty


cdef inline void subtract(
    Histogram* histogram, Histogram* part, Py_ssize_t k, double residue
) noexcept nogil:
    cdef Py_ssize_t word, first, c
    cdef uint64_t bits, emptied
    cdef double* cells = histogram.cells.data()
    cdef const double* part_cells = part.cells.data()
    for word in range(<Py_ssize_t>part.occupied.size()):
        bits, emptied = part.occupied[word], 0
        while bits:
            first = (word * 64 + lowest_bit(bits)) * k
            for c in range(k):
                cells[first + c] -= part_cells[first + c]
            emptied |= bits & -bits & -<uint64_t>drop_residue(cells + first, k, residue)
            bits &= bits - 1
        histogram.occupied[word] &= ~emptied


cdef inline void empty(Histogram* histogram, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t word
    cdef uint64_t bits
    for word in range(<Py_ssize_t>histogram.occupied.size()):
        bits, histogram.occupied[word] = histogram.occupied[word], 0
        while bits:
            memset(&histogram.cells[(word * 64 + lowest_bit(bits)) * k], 0, k * sizeof(double))
            bits &= bits - 1


cdef Py_ssize_t list_occupied(
    Histogram* histogram, Py_ssize_t first, Py_ssize_t stop, int* bins
) noexcept nogil:
    cdef Py_ssize_t word, n = 0
    cdef uint64_t bits
    for word in range(first >> 6, (stop >> 6) + 1):
        bits = histogram.occupied[word]
        if word == first >> 6:
            bits &= ~0ULL << (first & 63)
        if word == stop >> 6:
            bits &= ~(~0ULL << (stop & 63))
        while bits:
            bins[n] = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            n += 1
    return n
