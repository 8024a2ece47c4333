"""The tree while it is grown and pruned."""

cimport cython
from libcpp.algorithm cimport copy_n

from ..platform.common cimport MAX_CELLS
from ..platform.vectors cimport copy_into

cdef Node NEW_LEAF = Node(Test(LEAF, -1, 0, 0, 0, 0, 0, 0, -1, -1), 0)


@cython.final
cdef class TreeBuilder:
    """Nodes and their raw class counts. Pruning unlinks nodes and never renumbers them."""

    def __cinit__(self, Problem problem not None):
        self.problem, self.n_classes = problem, problem.target.n_classes
        self.nodes.push_back(NEW_LEAF)
        copy_into(self.all_counts, problem.target.totals)
        cdef Py_ssize_t i
        if problem.target.has_uneven_rows:
            self.all_rows.resize(self.n_classes)
            for i in range(problem.target.n_rows):
                self.all_rows[problem.target.labels[problem.target.row_at(i)]] += 1
        if problem.prune.raising:
            self.held.reserve(problem.target.n_rows)
            self.held_ranges.resize(1)
            self.is_split.resize(problem.table.n_rows)

    cdef int add_root(self, const double* counts) except -1 nogil:
        """Start one more tree, as boosting does. Returns its root."""
        self.nodes.push_back(NEW_LEAF)
        self.all_counts.insert(self.all_counts.end(), counts, counts + self.n_classes)
        return self.nodes.size() - 1

    cdef int split(
        self, int node, Test test, const int* listed, const double* counts, const double* rows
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
            if not self.all_rows.empty():
                self.all_rows.insert(
                    self.all_rows.end(), rows, rows + test.n_branches * self.n_classes
                )
            if self.problem.prune.raising:
                self.held_ranges.resize(self.nodes.size())
        finally:
            self.lock.unlock()
        return first

    cdef int hold(self, int node, vector[int]& rows, bint any_split) except -1 nogil:
        """Give a node those of `rows` that no ancestor holds. Safe between threads."""
        cdef int row, n = 0
        if any_split:
            for row in rows:
                rows[n] = row
                n += not self.is_split[row]
            rows.resize(n)
        if rows.empty():
            return 0
        self.lock.lock()
        try:
            self.add_held(node, rows)
            if not self.is_leaf(node):
                self.has_fragments = True
                for row in rows:
                    self.is_split[row] = True
        finally:
            self.lock.unlock()
        return 0

    cdef int add_held(self, int node, vector[int]& rows) except -1 nogil:
        """Move a node's rows, with some more, to the end of `held`, to wait for `line_up`."""
        cdef HeldRange* held_range = &self.held_ranges[node]
        cdef Py_ssize_t end = self.held.size()
        self.held.resize(end + held_range.n_own)
        copy_n(self.held.begin() + held_range.start, held_range.n_own, self.held.begin() + end)
        self.held.insert(self.held.end(), rows.begin(), rows.end())
        held_range.start, held_range.n_own = end, held_range.n_own + rows.size()
        return 0

    cdef int line_up(self, int top, Py_ssize_t start) except -1 nogil:
        """Put a subtree's rows together from `start` on, so that each branch's are a range too."""
        cdef vector[int] rows, stack  # a node to enter, or the complement of one to leave
        cdef int node, child
        cdef HeldRange* held_range
        rows.reserve(self.held_ranges[top].size if top else self.problem.target.n_rows)
        stack.push_back(top)
        while not stack.empty():
            node = stack.back()
            stack.pop_back()
            held_range = &self.held_ranges[max(node, ~node)]
            if node >= 0:
                rows.insert(rows.end(), self.held_by(node), self.held_by(node) + held_range.n_own)
                held_range.start = start + rows.size() - held_range.n_own
            if node >= 0 and not self.is_leaf(node):
                stack.push_back(~node)
                for child in range(self.first_child(node), self.end_child(node)):
                    stack.push_back(child)
            else:
                held_range.size = start + rows.size() - held_range.start
        copy_n(rows.begin(), rows.size(), self.held.begin() + start)
        self.held.resize(self.problem.target.n_rows)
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

    cdef void cut_back(self, int node) noexcept nogil:
        """Make a node a leaf."""
        if self.problem.prune.raising:
            self.held_ranges[node].n_own = self.held_ranges[node].size
        self.nodes[node] = NEW_LEAF


cdef int refuse_size(int n_classes) except -1 with gil:
    raise ValueError(
        f"The tree outgrew the limit of {MAX_CELLS // (n_classes + 8):,} nodes for {n_classes} "
        "classes. Limit its depth, or use binary tests on columns with many levels."
    )
