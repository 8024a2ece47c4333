"""Shares one tree's growth between threads: whole subtrees, or the columns of a large node.

No result depends on which thread does what, so the tree is the same for any number of them.
"""

cimport cython

from ..platform.threads cimport give_way, sleep_microseconds

cdef enum:
    POLLED_CELLS = 10_000  # reading the clock would slow a smaller part
    SPINS_BEFORE_SLEEP = 2000  # work usually turns up within microseconds


@cython.final
cdef class WorkQueue:
    def __cinit__(self, Problem problem not None, int n_workers):
        self.problem, self.n_workers = problem, n_workers

    cdef int push(self, shared_ptr[OpenNode]& node) except -1 nogil:
        """Hand over a subtree, unless one is waiting already. Returns whether it was taken."""
        cdef bint taken
        self.lock.lock()
        try:
            taken = self.waiting.empty()
            if taken:
                self.waiting.push_back(node)
                self.n_unfinished.fetch_add(1)
        finally:
            self.lock.unlock()
        return taken

    cdef int take(self, Worker* worker, shared_ptr[OpenNode]* node) except -1 nogil:
        """Wait for a subtree, helping others meanwhile. Returns 0 once the tree is grown."""
        cdef int spins = 0
        cdef bint helping
        node.reset()
        self.n_idle.fetch_add(1)
        while self.n_unfinished.load():
            self.problem.interrupt.poll()
            self.lock.lock()
            if not self.waiting.empty():
                node.swap(self.waiting.back())
                self.waiting.pop_back()
            helping = node.get() == NULL and self.is_open.load()
            self.n_inside.fetch_add(helping)
            self.lock.unlock()
            if node.get() != NULL:
                break
            if helping:
                self.work(worker)
            spins = 0 if helping else spins + 1
            if spins < SPINS_BEFORE_SLEEP:
                give_way()
            else:
                sleep_microseconds(50)
        self.n_idle.fetch_sub(1)
        return node.get() != NULL

    cdef int share(
        self, Worker* worker, Part part, void* job, Py_ssize_t n_parts, Py_ssize_t n_cells
    ) except -1 nogil:
        """Do all the parts of a job, with help if it is large."""
        cdef Py_ssize_t index
        cdef bint shared = False
        if self.n_workers > 1 and n_cells >= self.problem.tuning.min_shared_cells:
            self.lock.lock()
            shared = self.job == NULL
            if shared:
                self.part, self.job, self.n_parts = part, job, n_parts
                self.next_part.store(0)
                self.n_inside.store(1)
                self.is_open.store(True)
            self.lock.unlock()
        if not shared:
            for index in range(n_parts):
                if n_cells > n_parts * POLLED_CELLS:
                    self.problem.interrupt.poll()
                part(worker, job, index)
            return 0
        try:
            self.work(worker)
        finally:  # the job must outlive its helpers
            while self.n_inside.load():
                give_way()
            self.lock.lock()
            self.job = NULL
            self.lock.unlock()
        return self.problem.interrupt.poll()

    cdef int work(self, Worker* worker) except -1 nogil:
        """Do parts of the open job until none is left, then leave it."""
        cdef Py_ssize_t index = self.next_part.fetch_add(1)
        try:
            while index < self.n_parts:
                if index % 8 == 0:
                    self.problem.interrupt.poll()
                self.part(worker, self.job, index)
                index = self.next_part.fetch_add(1)
        finally:
            if index < self.n_parts:  # a part failed, so nobody may use the job's results
                self.problem.interrupt.cancelled.store(True)
            self.lock.lock()
            self.is_open.store(False)
            self.n_inside.fetch_sub(1)
            self.lock.unlock()
        return 0
