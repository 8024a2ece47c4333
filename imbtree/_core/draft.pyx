"""The tree while it is grown and pruned."""

cimport cython

from .common cimport MAX_CELLS
from .vectors cimport copy_into

cdef Node NEW_LEAF = Node(Test(LEAF, -1, 0, 0, 0, 0), 0)


@cython.final
cdef class Draft:
    """Nodes and their raw class counts. Pruning unlinks nodes and never renumbers them."""

    def __cinit__(self, Problem problem not None):
        self.problem, self.n_classes = problem, problem.n_classes
        self.nodes.push_back(NEW_LEAF)
        copy_into(self.all_counts, problem.totals)
        if problem.rules.raising:
            self.held.resize(1)
            self.is_held.resize(problem.table.n_rows)

    cdef int split(
        self, int node, Test test, const int* listed, const double* counts
    ) except -1 nogil:
        """Give a leaf a test and children. Returns the first child. Safe between threads."""
        cdef Py_ssize_t first
        self.lock.lock()
        try:
            first = self.nodes.size()
            if (first + test.n_branches) * (self.n_classes + 8) > MAX_CELLS:
                refuse_size(self.n_classes)
            test.first_listed = self.listed.size()
            self.listed.insert(self.listed.end(), listed, listed + test.n_listed)
            self.nodes.resize(first + test.n_branches, NEW_LEAF)
            self.nodes[node] = Node(test, first)
            self.all_counts.insert(
                self.all_counts.end(), counts, counts + test.n_branches * self.n_classes
            )
            if self.problem.rules.raising:
                self.held.resize(self.nodes.size())
        finally:
            self.lock.unlock()
        return first

    cdef int hold(self, int node, vector[int]& rows) except -1 nogil:
        """Give a node those of `rows` that no ancestor holds. Safe between threads."""
        cdef int row, n = 0
        for row in rows:
            if not self.is_held[row]:
                self.is_held[row], rows[n] = True, row
                n += 1
        rows.resize(n)
        self.lock.lock()
        self.held[node].swap(rows)
        self.has_fragments |= not self.is_leaf(node)
        self.lock.unlock()
        return 0

    cdef int list_subtree(self, int top, vector[int]& found) except -1 nogil:
        """Append a subtree's nodes, parents before children and siblings together."""
        cdef size_t i = found.size()
        cdef int child
        found.push_back(top)
        while i < found.size():
            for child in range(self.first_child(found[i]), self.end_child(found[i])):
                found.push_back(child)
            i += 1
        return 0

    cdef int cut_back(self, int node) except -1 nogil:
        """Make a node a leaf."""
        cdef vector[int] subtree
        cdef vector[int]* rows
        cdef size_t i
        if self.problem.rules.raising:
            self.list_subtree(node, subtree)
            for i in range(1, subtree.size()):
                rows = &self.held[subtree[i]]
                self.held[node].insert(self.held[node].end(), rows.begin(), rows.end())
                rows.clear()
                rows.shrink_to_fit()
        self.nodes[node] = NEW_LEAF
        return 0


cdef int refuse_size(int n_classes) except -1 with gil:
    raise ValueError(
        f"The tree outgrew the limit of {MAX_CELLS // (n_classes + 8):,} nodes for {n_classes} "
        "classes. Limit its depth, or use binary tests on columns with many levels."
    )
