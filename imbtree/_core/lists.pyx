"""Divides a node's sorted lists among its children, keeping their order.

One child, the heir, keeps the front of the parent's lists. The others follow it there if they
fit, which they always do unless rows were split into fragments.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.memory cimport make_shared

from .masks cimport first_bits, flagged, pick
from .ranks cimport SORTED, TIED, row_of
from .simd cimport WIDEST, count_bits, vectorised
from .vectors cimport refill

cdef struct Output:  # a child's list, while it is written
    uint32_t* cursor
    Py_ssize_t last_value  # `scatter`: the number, from 1, of the value that it last received
    uint64_t is_in_tie  # `divide`: it has an entry of the value that the last word ended with


@cython.final
cdef class ListDealer:
    """One thread's scratch."""

    def __cinit__(self, Ranks ranks not None, Crew crew not None, Router router not None):
        self.ranks, self.crew, self.router = ranks, crew, router

    cdef int note_branches(self, Bud* parent, Bud** children, int heir) except -1 nogil:
        """Record where the router sends each row. Call this before it deals the rows."""
        cdef const int* rows = parent.items.rows.data()
        cdef const int* branches = self.router.branches.data()
        cdef Py_ssize_t i, n = parent.items.rows.size()
        cdef int column
        self.parent, self.children, self.heir, self.n_entries = parent, children, heir, n
        self.places.clear()
        for column in parent.live:
            if self.ranks.methods[column] == SORTED:
                self.places.push_back(self.ranks.places[column])
        if self.places.empty():
            return 0
        if self.router.n_branches > 2:
            self.branches.resize(self.ranks.problem.table.n_rows)
            for i in range(n):
                self.branches[rows[i]] = branches[i]
            return 0
        self.note_side(self.stays, heir)
        if self.router.sizes[2] and children[1 - heir] != NULL:
            self.note_side(self.leaves, 1 - heir)
        return 0

    cdef int note_side(self, vector[uint32_t]& bits, int branch) except -1 nogil:
        """Set the bits of the rows that go down a branch, whole or in part."""
        bits.resize(self.ranks.problem.table.n_rows // 32 + 1)
        set_bits(
            bits.data(), self.parent.items.rows.data(), self.router.branches.data(),
            self.n_entries, 1 << branch | (self.router.shares[branch] > 0) << 2,
        )
        return 0

    cdef int deal(self, Worker* worker) except -1 nogil:
        """Give lists to the children that are not NULL."""
        if self.places.empty():
            return 0
        cdef Py_ssize_t size, used = self.router.size_of(self.heir)
        cdef int branch
        cdef Bud* child
        self.n_spilled = 0
        refill(self.offsets, self.router.n_branches, -1)
        for branch in range(self.router.n_branches):
            child, size = self.children[branch], self.router.size_of(branch)
            if child == NULL:
                continue
            child.lists, child.list_stride = self.parent.lists, self.parent.list_stride
            child.own_lists = self.parent.own_lists
            if branch == self.heir:
                continue
            self.offsets[branch] = self.n_spilled
            self.n_spilled += size
            if used + size <= self.n_entries:
                child.lists += used
                used += size
            else:
                child.own_lists = make_shared[vector[uint32_t]](size * (self.places.back() + 1))
                child.lists, child.list_stride = child.own_lists.get().data(), size
        return self.crew.share(
            worker, deal_part, <void*>self, self.places.size(), self.places.size() * self.n_entries
        )

    cdef int deal_list(self, Py_ssize_t index, vector[uint32_t]& spill) except -1 nogil:
        cdef Py_ssize_t place = self.places[index]
        cdef uint32_t* entries = self.parent.lists + place * self.parent.list_stride
        cdef int branch
        if <Py_ssize_t>spill.size() < self.n_spilled:
            spill.resize(self.n_spilled)
        if self.router.n_branches == 2:
            vectorised(self.ranks.problem.tuning.simd, divide(WIDEST, self, entries, spill.data()))
        else:
            self.scatter(entries, spill.data())
        for branch in range(self.router.n_branches):
            if self.offsets[branch] >= 0:
                memcpy(
                    self.children[branch].lists + place * self.children[branch].list_stride,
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
        outputs[self.heir].cursor = entries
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


cdef int deal_part(Worker* worker, void* owner, Py_ssize_t index) except -1 nogil:
    return (<ListDealer>owner).deal_list(index, (<ListDealer>worker.dealer).spill)


cdef inline void append(Output* output, uint32_t entry, Py_ssize_t value) noexcept nogil:
    output.cursor[0] = entry & ~TIED | TIED * (output.last_value == value)
    output.cursor += 1
    output.last_value = value


cdef void set_bits(
    uint32_t* bits, const int* rows, const int* branches, Py_ssize_t n, uint32_t wanted
) noexcept nogil:
    """`wanted` has a bit for each branch."""
    cdef Py_ssize_t i
    cdef uint32_t bit
    for i in range(n):
        bit = 1U << (rows[i] & 31)
        bits[rows[i] >> 5] = bits[rows[i] >> 5] & ~bit | bit * (wanted >> branches[i] & 1)


cdef inline int divide(
    int level, ListDealer dealer, uint32_t* entries, uint32_t* spill
) noexcept nogil:
    cdef Output heir = Output(entries, 0, 0), other = Output(spill, 0, 0)
    cdef const uint32_t* stays = dealer.stays.data()
    cdef const uint32_t* leaves = dealer.leaves.data() if dealer.router.sizes[2] else NULL
    cdef Output* wanted = &other if dealer.n_spilled else NULL
    cdef Py_ssize_t start, n = dealer.n_entries
    for start from 0 <= start <= n - 64 by 64:  # a constant length unrolls
        divide_word(level, entries + start, 64, stays, leaves, &heir, wanted)
    if n % 64:
        divide_word(level, entries + n - n % 64, n % 64, stays, leaves, &heir, wanted)


cdef inline void divide_word(
    int level, const uint32_t* entries, int n, const uint32_t* stays, const uint32_t* leaves,
    Output* heir, Output* other,
) noexcept nogil:
    cdef uint64_t ties = flagged(level, entries, n, TIED), kept = look_up(level, entries, n, stays)
    if other != NULL:
        append_word(
            level, other, entries, n, ties,
            look_up(level, entries, n, leaves) if leaves != NULL else ~kept & first_bits(n),
        )
    append_word(level, heir, entries, n, ties, kept)


cdef inline uint64_t look_up(
    int level, const uint32_t* entries, int n, const volatile uint32_t* bits
) noexcept nogil:
    """The bits of the entries' rows. Being volatile keeps the loads from slower gathers."""
    cdef uint32_t words[64]
    cdef int i, j
    for i from 0 <= i <= n - 4 by 4:
        for j in range(4):
            words[i + j] = bits[row_of(entries[i + j]) >> 5]
    for i in range(n - n % 4, n):
        words[i] = bits[row_of(entries[i]) >> 5]
    for i in range(n):
        words[i] >>= row_of(entries[i]) & 31
    return flagged(level, words, n, 1)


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
