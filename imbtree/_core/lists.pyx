"""Divides a node's sorted lists among its children, keeping their order.

One child, the heir, keeps the front of the parent's lists. The others follow it there if they
fit, which they always do unless rows were split into fragments.
"""

cimport cython
from libc.string cimport memcpy
from libcpp.memory cimport make_shared

from .ranks cimport SORTED, row_of


@cython.final
cdef class ListDealer:
    """One thread's scratch."""

    def __cinit__(self, Ranks ranks not None, Crew crew not None, Router router not None):
        self.ranks, self.crew, self.router = ranks, crew, router

    cdef int note_branches(self, Bud* parent, int heir) except -1 nogil:
        """Record where the router sends each row. Call this before it deals the rows."""
        cdef const int* rows = parent.items.rows.data()
        cdef const int* branches = self.router.branches.data()
        cdef uint8_t[3] side_of = [2, 2, 0]
        cdef uint8_t* sides
        cdef Py_ssize_t i, n = parent.items.rows.size()
        cdef int column
        self.parent, self.heir, self.n_entries = parent, heir, n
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
        self.sides.resize(self.ranks.problem.table.n_rows)
        side_of[heir] = 1
        side_of[2] = (self.router.shares[heir] > 0) + 2 * (self.router.shares[1 - heir] > 0)
        sides = self.sides.data()
        for i in range(n):
            sides[rows[i]] = side_of[branches[i]]
        return 0

    cdef int deal(self, Worker* worker, Bud** children) except -1 nogil:
        """Give lists to the children that are not NULL."""
        if self.places.empty():
            return 0
        cdef Py_ssize_t size, used = self.router.size_of(self.heir)
        cdef int branch
        cdef Bud* child
        self.children, self.n_spilled = children, 0
        self.offsets.assign(self.router.n_branches, -1)
        for branch in range(self.router.n_branches):
            child, size = children[branch], self.router.size_of(branch)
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
        cdef int branch
        if <Py_ssize_t>spill.size() <= self.n_spilled:
            spill.resize(self.n_spilled + 1)
        if self.router.n_branches > 2:
            self.scatter(entries, spill.data())
        elif self.n_spilled:
            divide(entries, self.n_entries, self.sides.data(), spill.data())
        else:
            compact(entries, self.n_entries, self.sides.data())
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


cdef void divide(
    uint64_t* entries, Py_ssize_t n, const uint8_t* sides, uint64_t* spill
) noexcept nogil:
    """Write each entry to both outputs and advance one: there is no branch to mispredict."""
    cdef Py_ssize_t i, side, n_kept = 0, n_spilled = 0
    cdef uint64_t entry
    for i in range(n):
        entry = entries[i]
        side = sides[<unsigned int>row_of(entry)]
        entries[n_kept] = spill[n_spilled] = entry
        n_kept += side & 1
        n_spilled += side >> 1


cdef void compact(uint64_t* entries, Py_ssize_t n, const uint8_t* sides) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    cdef uint64_t entry
    for i in range(n):
        entries[n_kept] = entry = entries[i]
        n_kept += sides[<unsigned int>row_of(entry)] & 1
