"""Subtree raising that routes only the rows whose path could change.

The heaviest branch's own rows stay where they are held, and enter a trial through each node's
`whole` counts. Only the other branches' rows, and fragments, whose shares move, are sent down.
"""

cimport cython
from libc.math cimport INFINITY
from libcpp.memory cimport make_shared

from ..grow.route cimport add_rows
from ..platform.common cimport reaches
from ..platform.vectors cimport copy_into, refill
from .risk cimport leaf_risk


@cython.final
cdef class Raiser:
    def __cinit__(self, TreeBuilder tree not None):
        cdef Problem problem = tree.problem
        cdef Py_ssize_t node, child, c, k = problem.target.n_classes
        cdef int row
        self.problem, self.tree, self.router = problem, tree, Router(problem)
        self.target = self.problem.target
        self.fragments.resize(tree.nodes.size())
        self.stands.resize(tree.nodes.size())
        if not tree.has_fragments:
            copy_into(self.whole, tree.all_counts)
            return
        with nogil:
            self.whole.resize(tree.all_counts.size())
            for node in reversed(range(<Py_ssize_t>tree.nodes.size())):
                for row in tree.held_by(node)[:tree.held_ranges[node].n_own]:
                    self.whole[node * k + self.target.labels[row]] += self.target.weight_of(row)
                for child in range(tree.first_child(node), tree.end_child(node)):
                    for c in range(k):
                        self.whole[node * k + c] += self.whole[child * k + c]

    cdef int pass_down(self, int node) except -1 nogil:
        """Renew the counts and fragments of a node's children."""
        cdef Py_ssize_t branch, c, k = self.target.n_classes, first = self.tree.first_child(node)
        cdef SharedRows items
        self.copy_fragments(node, &items)
        self.spread(node, items)
        for branch in range(self.router.n_branches):
            for c in range(k):
                self.tree.counts(first + branch)[c] = self.router.counts[branch * k + c]
            self.fragments[first + branch] = self.branch_rows[branch]
            self.stands[first + branch] &= self.router.size_of(branch) == 0
            if self.router.size_of(branch) and self.tree.is_leaf(first + branch):
                self.new_rows(&self.fragments[first + branch])  # only marks that some arrive
        return 0

    cdef int settle(self, int node) except -1 nogil:
        """Note that a node has been decided."""
        self.stands[node] = not self.fragments[node]
        if self.fragments[node]:
            self.spare.push_back(self.fragments[node])
            self.fragments[node].reset()
        return 0

    cdef int heaviest_child(self, int node) noexcept nogil:
        cdef int child, heaviest = 0
        cdef double weight, standing = 0
        for child in range(self.tree.first_child(node), self.tree.end_child(node)):
            weight = self.target.weigh(self.tree.counts(child))
            if reaches(weight, standing):
                heaviest, standing = child, weight
        return heaviest

    cdef double risk_if_raised(self, int node, const double* risks, double enough) except -1 nogil:
        """The risk of the heaviest branch if it got all the node's rows, or any above `enough`."""
        cdef int branch, child, heaviest = self.heaviest_child(node)
        cdef Py_ssize_t k = self.target.n_classes
        cdef double risk = 0
        cdef SharedRows items
        if self.tree.is_leaf(heaviest):  # the same as making the node a leaf, which comes first
            return INFINITY
        self.copy_fragments(node, &items)
        self.collect_others(node, heaviest)
        add_rows(self.problem, items.get(), self.rows.data(), self.rows.size())
        self.pending.push_back(PendingRows(heaviest, items))
        while not self.pending.empty():
            node, items = self.pending.back().first, self.pending.back().second
            self.pending.pop_back()
            if not items:
                self.new_rows(&items)
            if risk > enough:
                self.spare.push_back(items)
                continue
            self.spread(node, items)
            for branch in range(self.router.n_branches):
                child = self.tree.first_child(node) + branch
                if self.stands[child] and self.router.size_of(branch) == 0:
                    risk += risks[child]
                elif self.tree.is_leaf(child):
                    risk += leaf_risk(self.problem, &self.router.counts[branch * k])
                else:
                    self.pending.push_back(PendingRows(child, self.branch_rows[branch]))
        return risk

    cdef int lift(self, int node) except -1 nogil:
        """Replace a node by its heaviest child, and find new holders for the other rows."""
        cdef int branch, top = node, heaviest = self.heaviest_child(node)
        cdef Py_ssize_t c, child, k = self.target.n_classes
        cdef Py_ssize_t start = self.tree.held_ranges[top].start
        cdef SharedRows items
        self.collect_others(node, heaviest)
        self.tree.nodes[node] = self.tree.nodes[heaviest]
        self.tree.held_ranges[node].start = self.tree.held_ranges[heaviest].start
        self.tree.held_ranges[node].n_own = self.tree.held_ranges[heaviest].n_own
        self.new_rows(&items)
        add_rows(self.problem, items.get(), self.rows.data(), self.rows.size())
        self.pending.push_back(PendingRows(node, items))
        while not self.pending.empty():
            node, items = self.pending.back().first, self.pending.back().second
            self.pending.pop_back()
            self.stands[node] = False
            if self.tree.is_leaf(node):
                self.tree.add_held(node, items.get().rows)
                self.spare.push_back(items)
                continue
            self.divide(node, items.get())
            if self.router.sizes[self.router.n_branches]:
                self.router.list_missing(items.get(), self.rows)
                self.tree.add_held(node, self.rows)
            refill(self.router.shares, self.router.n_branches, 0)
            self.partition(node, items, True)
            for branch in range(self.router.n_branches):
                child = self.tree.first_child(node) + branch
                for c in range(k):
                    self.whole[child * k + c] += self.router.counts[branch * k + c]
                if self.branch_rows[branch]:
                    self.pending.push_back(PendingRows(child, self.branch_rows[branch]))
        return self.tree.line_up(top, start)

    cdef int collect_others(self, int node, int heaviest) except -1 nogil:
        """Set `rows` to those held at or under a node, outside its heaviest branch."""
        cdef const int* first = self.tree.held_by(node)
        cdef const int* skipped = self.tree.held_by(heaviest)
        self.rows.assign(first, skipped)
        self.rows.insert(
            self.rows.end(), skipped + self.tree.held_ranges[heaviest].size,
            first + self.tree.held_ranges[node].size,
        )
        return 0

    cdef int spread(self, int node, SharedRows items) except -1 nogil:
        """Send extra items, and the node's held rows, down its test, with shares worked afresh.

        The router is left with each child's full counts, and `branch_rows` with the items for
        those that are not leaves.
        """
        cdef Py_ssize_t i, first = <Py_ssize_t>self.tree.first_child(node) * self.target.n_classes
        cdef int n_held = self.tree.held_ranges[node].n_own
        if items.get().rows.size() + n_held > 1000:
            self.problem.interrupt.poll()
        if n_held:
            add_rows(self.problem, items.get(), self.tree.held_by(node), n_held)
        self.divide(node, items.get())
        cdef double* counts = self.router.counts.data()
        for i in range(<Py_ssize_t>self.router.n_branches * self.target.n_classes):
            counts[i] += self.whole[first + i]
        self.router.share_missing(&self.tree.nodes[node].test, items.get())
        return self.partition(node, items, False)

    cdef int divide(self, int node, RowSet* items) except -1 nogil:
        return self.router.divide(&self.tree.nodes[node].test, self.tree.listed_by(node), items)

    cdef int partition(self, int node, SharedRows items, bint to_leaves) except -1 nogil:
        """Partition routed items into `branch_rows`. The largest reuses the set they came in."""
        cdef int branch, largest = -1, first = self.tree.first_child(node)
        self.branch_rows.clear()
        self.branch_rows.resize(self.router.n_branches)
        refill(self.row_sets, self.router.n_branches, NULL)
        for branch in range(self.router.n_branches):
            if self.tree.is_leaf(first + branch) and not to_leaves:
                continue
            if self.router.size_of(branch):
                self.new_rows(&self.branch_rows[branch])
                self.row_sets[branch] = self.branch_rows[branch].get()
                if largest < 0 or self.router.size_of(branch) > self.router.size_of(largest):
                    largest = branch
        if largest < 0:
            self.spare.push_back(items)
            return 0
        self.spare.push_back(self.branch_rows[largest])
        self.branch_rows[largest], self.row_sets[largest] = items, items.get()
        return self.router.partition(items.get(), self.row_sets.data())

    cdef int copy_fragments(self, int node, SharedRows* copy) except -1 nogil:
        cdef RowSet* fragments = self.fragments[node].get()
        self.new_rows(copy)
        if fragments != NULL:
            copy_into(copy.get().rows, fragments.rows)
            copy_into(copy.get().weights, fragments.weights)
            copy_into(copy.get().starts, fragments.starts)
        return 0

    cdef int new_rows(self, SharedRows* shared) except -1 nogil:
        if self.spare.empty():
            shared[0] = make_shared[RowSet]()
            return 0
        shared[0] = self.spare.back()
        self.spare.pop_back()
        shared.get().rows.clear()
        shared.get().weights.clear()
        shared.get().starts.clear()
        return 0
