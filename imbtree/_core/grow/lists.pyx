"""Divides a node's sorted lists among its children, keeping their order.

One child, the largest, keeps the front of the parent's lists. The others follow it there if they
fit, which they always do unless rows were split into fragments.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.memory cimport make_shared

from ..data.ranks cimport FLAG_BITS, SORTED, TIED, row_of
from ..platform.masks cimport first_bits, flagged, pick, prefetch_word
from ..platform.simd cimport WIDEST, count_bits, vectorised
from ..platform.vectors cimport refill
from ..split.open_node cimport list_at

cdef enum:
    WORDS = 4
    BLOCK = 64 * WORDS

cdef struct Output:  # a child's list, while it is written
    uint32_t* cursor
    Py_ssize_t last_value  # `scatter`: the number, from 1, of the value that it last received
    uint64_t is_in_tie  # `divide`: it has an entry of the value that the last word ended with


@cython.final
cdef class ListPartitioner:
    """One thread's scratch."""

    def __cinit__(self, Problem problem not None, WorkQueue queue not None, Router router not None):
        self.problem, self.ranks, self.queue, self.router = problem, problem.ranks, queue, router

    cdef int note_branches(self, OpenNode* parent) except -1 nogil:
        """Record where the router sends each row. Call this before it partitions the rows."""
        cdef const int* rows = parent.items.rows.data()
        cdef Py_ssize_t i
        cdef int column
        self.parent, self.n_entries = parent, parent.items.rows.size()
        self.places.clear()
        for column in parent.live:
            if self.ranks.methods[column] == SORTED:
                self.places.push_back(self.ranks.places[column])
        if self.router.n_branches > 2 and not self.places.empty():
            self.branches.resize(self.problem.table.n_rows)
            for i in range(self.n_entries):
                self.branches[rows[i]] = self.router.branches[i]
        return 0

    cdef int partition(
        self, Worker* worker, OpenNode** children, RowSet** parts, int largest
    ) except -1 nogil:
        """Give lists to the children that are not NULL, once the router has divided the rows."""
        if self.places.empty():
            return 0
        self.children, self.largest = children, largest
        self.make_room()
        cdef bint is_binary = self.router.n_branches == 2
        cdef RowSet* leaving = parts[1 - largest] if is_binary else NULL
        cdef RowSet* staying = parts[largest] if is_binary and self.router.sizes[2] else NULL
        set_bits(self.leaves, self.problem.table.n_rows, leaving)
        set_bits(self.stays, self.problem.table.n_rows, staying)
        self.queue.share(
            worker, partition_part, <void*>self, self.places.size(),
            self.places.size() * self.n_entries,
        )
        clear_bits(self.leaves, leaving)
        clear_bits(self.stays, staying)
        return 0

    cdef int make_room(self) except -1 nogil:
        cdef Py_ssize_t size, used = self.router.size_of(self.largest)
        cdef int branch
        cdef OpenNode* child
        self.n_spilled = 0
        refill(self.offsets, self.router.n_branches, -1)
        for branch in range(self.router.n_branches):
            child, size = self.children[branch], self.router.size_of(branch)
            if child == NULL:
                continue
            child.lists, child.list_stride = self.parent.lists, self.parent.list_stride
            child.own_lists = self.parent.own_lists
            if branch == self.largest:
                continue
            self.offsets[branch] = self.n_spilled
            self.n_spilled += size
            if used + size <= self.n_entries:
                child.lists += used
                used += size
            else:
                child.own_lists = make_shared[vector[uint32_t]](size * (self.places.back() + 1))
                child.lists, child.list_stride = child.own_lists.get().data(), size
        return 0

    cdef int partition_list(self, Py_ssize_t index, vector[uint32_t]& spill) except -1 nogil:
        cdef Py_ssize_t place = self.places[index]
        cdef uint32_t* entries = list_at(self.parent, place)
        cdef int branch
        if <Py_ssize_t>spill.size() < self.n_spilled:
            spill.resize(self.n_spilled)
        if self.router.n_branches == 2:
            vectorised(self.problem.table.simd, divide(WIDEST, self, entries, spill.data()))
        else:
            self.scatter(entries, spill.data())
        for branch in range(self.router.n_branches):
            if self.offsets[branch] >= 0:
                memcpy(
                    list_at(self.children[branch], place),
                    spill.data() + self.offsets[branch],
                    self.router.size_of(branch) * sizeof(uint32_t),
                )
        return 0

    cdef int scatter(self, uint32_t* entries, uint32_t* spill) except -1 nogil:
        cdef vector[Output] outputs
        cdef vector[int] sharing
        cdef Py_ssize_t i, n_values = 0
        cdef uint32_t entry
        cdef int branch, missing = self.router.n_branches
        outputs.resize(missing)
        outputs[self.largest].cursor = entries
        for branch in range(missing):
            if self.offsets[branch] >= 0:
                outputs[branch].cursor = spill + self.offsets[branch]
            if outputs[branch].cursor != NULL and self.router.shares[branch]:
                sharing.push_back(branch)
        for i in range(self.n_entries):
            entry = entries[i]
            n_values += not entry & TIED
            branch = self.branches[row_of(entry)]
            if branch == missing:
                for branch in sharing:
                    append(&outputs[branch], entry, n_values)
            elif outputs[branch].cursor != NULL:
                append(&outputs[branch], entry, n_values)
        return 0


cdef int partition_part(Worker* worker, void* owner, Py_ssize_t index) except -1 nogil:
    return (<ListPartitioner>owner).partition_list(
        index, (<ListPartitioner>worker.partitioner).spill
    )


cdef inline void append(Output* output, uint32_t entry, Py_ssize_t value) noexcept nogil:
    output.cursor[0] = entry & ~TIED | TIED * (output.last_value == value)
    output.cursor += 1
    output.last_value = value


cdef int set_bits(vector[uint32_t]& bits, Py_ssize_t n_rows, RowSet* items) except -1 nogil:
    cdef int row
    bits.resize(n_rows // 32 + 1)
    if items != NULL:
        for row in items.rows:
            bits[row >> 5] |= 1U << (row & 31)
    return 0


cdef void clear_bits(vector[uint32_t]& bits, RowSet* items) noexcept nogil:
    cdef int row
    if items != NULL:
        for row in items.rows:
            bits[row >> 5] = 0


cdef inline int divide(
    int level, ListPartitioner partitioner, uint32_t* entries, uint32_t* spill
) noexcept nogil:
    cdef Output largest = Output(entries, 0, 0), other = Output(spill, 0, 0)
    cdef bint has_fragments = partitioner.router.sizes[2], spills = partitioner.n_spilled
    cdef uint64_t[WORDS] staying, leaving
    cdef Py_ssize_t start, size, i, n
    cdef uint64_t ties, kept
    for start from 0 <= start < partitioner.n_entries by BLOCK:
        size = min(partitioner.n_entries - start, <Py_ssize_t>BLOCK)
        look_up(level, entries + start, size, partitioner.leaves.data(), leaving)
        if has_fragments:
            look_up(level, entries + start, size, partitioner.stays.data(), staying)
        for i in range((size + 63) // 64):
            n = min(size - 64 * i, 64)
            kept = staying[i] if has_fragments else ~leaving[i] & first_bits(n)
            prefetch_word(entries + start + 64 * i + 2 * BLOCK)
            ties = flagged(level, entries + start + 64 * i, n, TIED)
            if spills:
                append_word(level, &other, entries + start + 64 * i, n, ties, leaving[i])
            append_word(level, &largest, entries + start + 64 * i, n, ties, kept)


cdef inline void look_up(
    int level, const uint32_t* entries, Py_ssize_t n, const uint32_t* bits, uint64_t* found
) noexcept nogil:
    """The bits of the entries' rows."""
    cdef uint32_t words[BLOCK]
    cdef volatile uint32_t* one_by_one = words  # plain loads are faster than vector gathers
    cdef Py_ssize_t i
    for i in range(n):
        one_by_one[i] = bits[entries[i] >> FLAG_BITS + 5]
    for i in range(n):
        words[i] >>= row_of(entries[i]) & 31
    for i in range((n + 63) // 64):
        found[i] = flagged(level, words + 64 * i, min(n - 64 * i, 64), 1)


cdef inline void append_word(
    int level, Output* output, const uint32_t* entries, int n, uint64_t ties, uint64_t kept
) noexcept nogil:
    """An entry stays tied only if an earlier one of its value is kept too."""
    # Addition carries a kept entry's bit up through the rest of its tie.
    cdef uint64_t seeds = (kept << 1 | output.is_in_tie) & ties
    cdef uint64_t reached = ((seeds + ties) ^ ties | seeds) & ties
    cdef uint64_t parted = kept & ties & ~reached
    pick[uint32_t](level, entries, n, kept, output.cursor)
    while parted:
        output.cursor[count_bits(kept & (parted - 1) & ~parted)] &= ~TIED
        parted &= parted - 1
    output.cursor += count_bits(kept)
    output.is_in_tie = (kept | reached) >> 63
