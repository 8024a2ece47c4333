"""Class weights for each value of the counted columns. The largest child inherits its parent's
tally less its siblings', so a lopsided split counts only the few rows that it sets aside."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libcpp.memory cimport make_shared

from .common cimport total
from .ranks cimport COUNTED
from .simd cimport lowest_bit, prefetch

# Subtracting fractions leaves rounding residue. It stays far below an item that weighs at least
# this share of what was counted, so an emptied bin can be told from an occupied one.
cdef double LIGHTEST_SHARE = 1e-8
cdef enum:
    PREFETCH_ROWS = 12


@cython.final
cdef class Counter:
    """One thread's stock of tallies."""

    def __cinit__(self, Ranks ranks not None):
        self.problem, self.ranks = ranks.problem, ranks

    cdef int focus(self, Bud* bud) except -1 nogil:
        cdef int column
        self.places.clear()
        for column in bud.live:
            if self.ranks.methods[column] == COUNTED:
                self.places.push_back(self.ranks.places[column])
        return 0

    cdef int count_node(self, Bud* bud) except -1 nogil:
        """See that a node has a tally, if it needs one."""
        self.focus(bud)
        if not self.places.empty() and not bud.tally:
            self.acquire(&bud.tally)
            self.add(bud.tally.get(), &bud.items)
            bud.tally.get().counted_weight = total(bud.counts.data(), bud.counts.size())
        if self.problem.table.is_sparse:
            self.infer_zeros(bud)
        return 0

    cdef int bequeath(self, Bud* parent, vector[Bud*]& children, Bud* heir) except -1 nogil:
        """Pass the parent's tally to one of its children, if that beats counting afresh."""
        cdef Py_ssize_t n_others = 0, n_inherited = heir.items.rows.size()
        cdef Py_ssize_t size = self.ranks.bin_values.size() * self.problem.n_classes
        cdef shared_ptr[Tally] others
        cdef Bud* child
        cdef Bud* sibling = children[children[0] == heir] if children.size() == 2 else NULL
        if not parent.tally:
            return 0
        self.focus(parent)
        for child in children:
            n_others += child.items.rows.size() if child != heir else 0
        cdef double least = lightest(&heir.items)
        if (
            n_others > n_inherited
            or self.n_cells(n_inherited) < size * self.problem.tuning.cells_per_inherited_bin
            or least < LIGHTEST_SHARE * parent.tally.get().counted_weight
        ):
            return 0

        self.acquire(&others)
        for child in children:
            if child != heir:
                self.add(others.get(), &child.items)
        subtract(parent.tally.get(), others.get(), self.problem.n_classes, least / 2)
        heir.tally.swap(parent.tally)
        if sibling != NULL:
            others.get().counted_weight = total(sibling.counts.data(), sibling.counts.size())
            sibling.tally.swap(others)
        return self.release(&others)

    cdef int acquire(self, shared_ptr[Tally]* tally) except -1 nogil:
        cdef Py_ssize_t n_bins = self.ranks.bin_values.size()
        if self.spare.empty():
            tally[0] = make_shared[Tally]()
            tally.get().cells.resize(n_bins * self.problem.n_classes)
            tally.get().occupied.resize(n_bins // 64 + 1)
        else:
            tally.swap(self.spare.back())
            self.spare.pop_back()
        return 0

    cdef int release(self, shared_ptr[Tally]* tally) except -1 nogil:
        """Empty a tally, if there is one, and keep it for reuse."""
        if tally.get() != NULL:
            subtract(tally.get(), tally.get(), self.problem.n_classes, INFINITY)
            self.spare.push_back(tally[0])
            tally.reset()
        return 0

    cdef double n_cells(self, Py_ssize_t n_rows) noexcept nogil:
        """About how many additions it takes to count so many rows."""
        cdef Py_ssize_t n_all = self.problem.table.n_rows
        if self.problem.table.is_sparse:
            return <double>n_rows * self.problem.table.row_starts[n_all] / n_all
        return <double>n_rows * self.places.size()

    cdef void add(self, Tally* tally, Bundle* items) noexcept nogil:
        cdef Py_ssize_t c, i, j, row, k = self.problem.n_classes, n_places = self.places.size()
        cdef Py_ssize_t n_bins = self.ranks.bin_values.size(), width = self.ranks.n_counted()
        cdef Py_ssize_t last = items.rows.size() - 1
        cdef const Py_ssize_t* row_starts = self.problem.table.row_starts
        cdef const int* places = self.places.data()
        cdef uint64_t* occupied = tally.occupied.data()
        cdef const uint32_t* bins
        cdef double* cells
        cdef double weight = 1
        # With many rows it is cheaper to look for the occupied bins afterwards.
        cdef bint few = self.n_cells(items.rows.size()) < n_bins * k
        for c in range(<Py_ssize_t>items.starts.size() - 1):
            cells = tally.cells.data() + c
            for i in range(items.starts[c], items.starts[c + 1]):
                row = items.rows[i]
                if not items.weights.empty():
                    weight = items.weights[i]
                if row_starts != NULL:
                    for j in range(row_starts[row], row_starts[row + 1]):
                        cells[self.ranks.bins[j] * k] += weight
                        mark(occupied, self.ranks.bins[j])
                    continue
                bins = self.ranks.bins + items.rows[min(i + PREFETCH_ROWS, last)] * width
                prefetch(bins)
                prefetch(bins + width - 1)
                bins = self.ranks.bins + row * width
                for j in range(n_places):
                    cells[bins[places[j]] * k] += weight
                if few:
                    for j in range(n_places):
                        mark(occupied, bins[places[j]])
        if not few and row_starts == NULL:
            for i in range(n_bins):
                occupied[i >> 6] |= <uint64_t>(total(&tally.cells[i * k], k) > 0) << (i & 63)

    cdef void infer_zeros(self, Bud* bud) noexcept nogil:
        """Give each column's zero bin all the weight that its stored entries lack."""
        cdef Tally* tally = bud.tally.get()
        cdef Py_ssize_t c, i, zero, stop, k = self.problem.n_classes
        cdef double* zeros
        cdef int place
        for place in self.places:
            zero, stop = self.ranks.zero_bins[place], self.ranks.first_bins[place + 1]
            zeros = &tally.cells[zero * k]
            for c in range(k):
                zeros[c] = bud.counts[c]
            i = next_occupied(tally, self.ranks.first_bins[place], stop)
            while i < stop:
                if i != zero:
                    for c in range(k):
                        zeros[c] -= tally.cells[i * k + c]
                i = next_occupied(tally, i + 1, stop)
            mark(tally.occupied.data(), zero)
            drop_residue(
                tally, zero, k, max(bud.lightest, LIGHTEST_SHARE * tally.counted_weight) / 2
            )


cdef inline void mark(uint64_t* occupied, Py_ssize_t index) noexcept nogil:
    occupied[index >> 6] |= 1ULL << (index & 63)


cdef inline void drop_residue(
    Tally* tally, Py_ssize_t index, Py_ssize_t k, double residue
) noexcept nogil:
    cdef Py_ssize_t c
    if total(&tally.cells[index * k], k) < residue:
        tally.occupied[index >> 6] &= ~(1ULL << (index & 63))
        for c in range(k):
            tally.cells[index * k + c] = 0


cdef void subtract(Tally* tally, Tally* part, Py_ssize_t k, double residue) noexcept nogil:
    cdef Py_ssize_t word, index, c
    cdef uint64_t bits
    for word in range(<Py_ssize_t>part.occupied.size()):
        bits = part.occupied[word]
        while bits:
            index = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            for c in range(index * k, index * k + k):
                tally.cells[c] -= part.cells[c]
            drop_residue(tally, index, k, residue)


cdef inline Py_ssize_t next_occupied(Tally* tally, Py_ssize_t i, Py_ssize_t stop) noexcept nogil:
    """The first occupied bin from `i` on, or something at or past `stop`."""
    cdef uint64_t bits
    while i < stop:
        bits = tally.occupied[i >> 6] >> (i & 63)
        if bits:
            return i + lowest_bit(bits)
        i = (i | 63) + 1
    return i


cdef Py_ssize_t list_occupied(
    Tally* tally, Py_ssize_t first, Py_ssize_t stop, int* bins
) noexcept nogil:
    cdef Py_ssize_t word, n = 0
    cdef uint64_t bits
    for word in range(first >> 6, (stop >> 6) + 1):
        bits = tally.occupied[word]
        if word == first >> 6:
            bits &= ~0ULL << (first & 63)
        if word == stop >> 6:
            bits &= ~(~0ULL << (stop & 63))
        while bits:
            bins[n] = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            n += 1
    return n


cdef double lightest(Bundle* items) noexcept nogil:
    cdef double weight, least = 1 if items.weights.empty() else INFINITY
    for weight in items.weights:
        least = min(least, weight)
    return least
