"""Divides a node's sorted lists among its children, keeping their order.

One child, the heir, keeps the front of the parent's lists. The others follow it there if they
fit, which they always do unless rows were split into fragments.
"""

cimport cython
from libc.string cimport memcpy
from libcpp.memory cimport make_shared

from .ranks cimport SORTED, row_of
from .simd cimport vectorised
from .vectors cimport refill


@cython.final
cdef class ListDealer:
    """One thread's scratch."""

    def __cinit__(self, Ranks ranks not None, Crew crew not None, Router router not None):
        self.ranks, self.crew, self.router = ranks, crew, router

    cdef int note_branches(self, Bud* parent, Bud** children, int heir) except -1 nogil:
        """Record where the router sends each row. Call this before it deals the rows."""
        cdef const int* rows = parent.items.rows.data()
        cdef const int* branches = self.router.branches.data()
        cdef uint8_t[3] side_of
        cdef uint8_t* sides
        cdef Py_ssize_t i, n = parent.items.rows.size()
        cdef int column
        self.parent, self.children, self.heir, self.n_entries = parent, children, heir, n
        self.places.clear()
        for column in parent.live:
            if self.ranks.methods[column] == SORTED:
                self.places.push_back(self.ranks.places[column])
        if self.places.empty():
            return 0
        self.is_plain = self.router.n_branches == 2 and self.router.sizes[2] == 0
        if self.is_plain:
            self.stays.resize(self.ranks.problem.table.n_rows // 64 + 1)
            set_bits(self.stays.data(), rows, branches, n, heir)
            return 0
        if self.router.n_branches > 2:
            self.branches.resize(self.ranks.problem.table.n_rows)
            for i in range(n):
                self.branches[rows[i]] = branches[i]
            return 0
        self.sides.resize(self.ranks.problem.table.n_rows)
        side_of[heir], side_of[1 - heir] = 1, 2 * (children[1 - heir] != NULL)
        side_of[2] = self.router.shares[heir] > 0
        side_of[2] += side_of[1 - heir] * (self.router.shares[1 - heir] > 0)
        sides = self.sides.data()
        for i in range(n):
            sides[rows[i]] = side_of[branches[i]]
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
                child.own_lists = make_shared[vector[uint64_t]](size * (self.places.back() + 1))
                child.lists, child.list_stride = child.own_lists.get().data(), size
        return self.crew.share(
            worker, deal_part, <void*>self, self.places.size(), self.places.size() * self.n_entries
        )

    cdef int deal_list(self, Py_ssize_t index, vector[uint64_t]& spill) except -1 nogil:
        cdef Py_ssize_t place = self.places[index]
        cdef uint64_t* entries = self.parent.lists + place * self.parent.list_stride
        cdef int branch, simd = self.ranks.problem.tuning.simd
        if <Py_ssize_t>spill.size() <= self.n_spilled:
            spill.resize(self.n_spilled + 1)
        if self.is_plain and self.n_spilled:
            vectorised(simd, divide(entries, self.n_entries, self.stays.data(), spill.data()))
        elif self.is_plain:
            vectorised(simd, compact(entries, self.n_entries, self.stays.data()))
        elif self.router.n_branches == 2:
            divide_fragments(entries, self.n_entries, self.sides.data(), spill.data())
        else:
            self.scatter(entries, spill.data())
        for branch in range(self.router.n_branches):
            if self.offsets[branch] >= 0:
                memcpy(
                    self.children[branch].lists + place * self.children[branch].list_stride,
                    spill.data() + self.offsets[branch],
                    self.router.size_of(branch) * sizeof(uint64_t),
                )
        return 0

    cdef int scatter(self, uint64_t* entries, uint64_t* spill) except -1 nogil:
        cdef vector[uint64_t*] cursors
        cdef vector[int] sharing
        cdef Py_ssize_t i
        cdef uint64_t entry
        cdef int branch, missing = self.router.n_branches
        cursors.resize(missing)
        cursors[self.heir] = entries
        for branch in range(missing):
            if self.offsets[branch] >= 0:
                cursors[branch] = spill + self.offsets[branch]
            if cursors[branch] != NULL and self.router.shares[branch]:
                sharing.push_back(branch)
        for i in range(self.n_entries):
            entry = entries[i]
            branch = self.branches[row_of(entry)]
            if branch == missing:
                for branch in sharing:
                    cursors[branch][0] = entry
                    cursors[branch] += 1
            elif cursors[branch] != NULL:
                cursors[branch][0] = entry
                cursors[branch] += 1
        return 0


cdef int deal_part(Worker* worker, void* owner, Py_ssize_t index) except -1 nogil:
    return (<ListDealer>owner).deal_list(index, (<ListDealer>worker.dealer).spill)


cdef void set_bits(
    uint64_t* stays, const int* rows, const int* branches, Py_ssize_t n, int heir
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t bit
    for i in range(n):
        bit = 1ULL << (rows[i] & 63)
        stays[rows[i] >> 6] = stays[rows[i] >> 6] & ~bit | bit * (branches[i] == heir)


cdef inline Py_ssize_t stays_put(const uint64_t* stays, uint64_t entry) noexcept nogil:
    cdef unsigned int row = row_of(entry)
    return stays[row >> 6] >> (row & 63) & 1


cdef inline int divide(
    uint64_t* entries, Py_ssize_t n, const uint64_t* stays, uint64_t* spill
) noexcept nogil:
    """Write each entry to both outputs and advance one: there is no branch to mispredict."""
    cdef Py_ssize_t i, n_kept = 0
    cdef uint64_t entry
    for i in range(n):
        entries[n_kept] = spill[i - n_kept] = entry = entries[i]
        n_kept += stays_put(stays, entry)


cdef inline int compact(uint64_t* entries, Py_ssize_t n, const uint64_t* stays) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    cdef uint64_t entry
    for i in range(n):
        entries[n_kept] = entry = entries[i]
        n_kept += stays_put(stays, entry)


cdef void divide_fragments(
    uint64_t* entries, Py_ssize_t n, const uint8_t* sides, uint64_t* spill
) noexcept nogil:
    cdef Py_ssize_t i, side, n_kept = 0, n_spilled = 0
    cdef uint64_t entry
    for i in range(n):
        entry = entries[i]
        side = sides[row_of(entry)]
        entries[n_kept] = spill[n_spilled] = entry
        n_kept += side & 1
        n_spilled += side >> 1
