"""Subtree raising that routes only the rows whose path could change.

The heaviest branch's own rows stay where they are held, and enter a trial through each node's
`whole` counts. Only the other branches' rows, and fragments, whose shares move, are sent down.
"""

cimport cython
from libc.math cimport INFINITY
from libcpp.memory cimport make_shared

from .common cimport reaches
from .risk cimport leaf_risk
from .route cimport add_rows
from .vectors cimport copy_into, refill


@cython.final
cdef class Raiser:
    def __cinit__(self, Draft draft not None):
        cdef Problem problem = draft.problem
        cdef Py_ssize_t node, child, c, k = problem.n_classes
        cdef int row
        self.problem, self.draft, self.router = problem, draft, Router(problem)
        self.fragments.resize(draft.nodes.size())
        self.stands.resize(draft.nodes.size())
        if not draft.has_fragments:
            copy_into(self.whole, draft.all_counts)
            return
        with nogil:
            self.whole.resize(draft.all_counts.size())
            for node in reversed(range(<Py_ssize_t>draft.nodes.size())):
                for row in draft.held_by(node)[:draft.holdings[node].n_own]:
                    self.whole[node * k + problem.labels[row]] += problem.weight_of(row)
                for child in range(draft.first_child(node), draft.end_child(node)):
                    for c in range(k):
                        self.whole[node * k + c] += self.whole[child * k + c]

    cdef int pass_down(self, int node) except -1 nogil:
        """Renew the counts and fragments of a node's children."""
        cdef Py_ssize_t branch, c, k = self.problem.n_classes, first = self.draft.first_child(node)
        cdef Parcel items
        self.copy_fragments(node, &items)
        self.spread(node, items)
        for branch in range(self.router.n_branches):
            for c in range(k):
                self.draft.counts(first + branch)[c] = self.router.counts[branch * k + c]
            self.fragments[first + branch] = self.parcels[branch]
            self.stands[first + branch] &= self.router.size_of(branch) == 0
            if self.router.size_of(branch) and self.draft.is_leaf(first + branch):
                self.new_parcel(&self.fragments[first + branch])  # only marks that some arrive
        return 0

    cdef int settle(self, int node) except -1 nogil:
        """Note that a node has been judged."""
        self.stands[node] = not self.fragments[node]
        if self.fragments[node]:
            self.spare.push_back(self.fragments[node])
            self.fragments[node].reset()
        return 0

    cdef int heaviest_child(self, int node) noexcept nogil:
        cdef int child, heaviest = 0
        cdef double weight, standing = 0
        for child in range(self.draft.first_child(node), self.draft.end_child(node)):
            weight = self.problem.weigh(self.draft.counts(child))
            if reaches(weight, standing):
                heaviest, standing = child, weight
        return heaviest

    cdef double trial(self, int node, const double* risks, double enough) except -1 nogil:
        """The risk of the heaviest branch if it got all the node's rows, or any above `enough`."""
        cdef int branch, child, heaviest = self.heaviest_child(node)
        cdef Py_ssize_t k = self.problem.n_classes
        cdef double risk = 0
        cdef Parcel items
        if self.draft.is_leaf(heaviest):  # the same as making the node a leaf, which comes first
            return INFINITY
        self.copy_fragments(node, &items)
        self.collect_others(node, heaviest)
        add_rows(self.problem, items.get(), self.rows.data(), self.rows.size())
        self.deliveries.push_back(Delivery(heaviest, items))
        while not self.deliveries.empty():
            node, items = self.deliveries.back().first, self.deliveries.back().second
            self.deliveries.pop_back()
            if not items:
                self.new_parcel(&items)
            if risk > enough:
                self.spare.push_back(items)
                continue
            self.spread(node, items)
            for branch in range(self.router.n_branches):
                child = self.draft.first_child(node) + branch
                if self.stands[child] and self.router.size_of(branch) == 0:
                    risk += risks[child]
                elif self.draft.is_leaf(child):
                    risk += leaf_risk(self.problem, &self.router.counts[branch * k])
                else:
                    self.deliveries.push_back(Delivery(child, self.parcels[branch]))
        return risk

    cdef int lift(self, int node) except -1 nogil:
        """Replace a node by its heaviest child, and find new holders for the other rows."""
        cdef int branch, top = node, heaviest = self.heaviest_child(node)
        cdef Py_ssize_t c, child, k = self.problem.n_classes, start = self.draft.holdings[top].start
        cdef Parcel items
        self.collect_others(node, heaviest)
        self.draft.nodes[node] = self.draft.nodes[heaviest]
        self.draft.holdings[node].start = self.draft.holdings[heaviest].start
        self.draft.holdings[node].n_own = self.draft.holdings[heaviest].n_own
        self.new_parcel(&items)
        add_rows(self.problem, items.get(), self.rows.data(), self.rows.size())
        self.deliveries.push_back(Delivery(node, items))
        while not self.deliveries.empty():
            node, items = self.deliveries.back().first, self.deliveries.back().second
            self.deliveries.pop_back()
            self.stands[node] = False
            if self.draft.is_leaf(node):
                self.draft.add_held(node, items.get().rows)
                self.spare.push_back(items)
                continue
            self.divide(node, items.get())
            if self.router.sizes[self.router.n_branches]:
                self.router.list_missing(items.get(), self.rows)
                self.draft.add_held(node, self.rows)
            refill(self.router.shares, self.router.n_branches, 0)
            self.deal(node, items, True)
            for branch in range(self.router.n_branches):
                child = self.draft.first_child(node) + branch
                for c in range(k):
                    self.whole[child * k + c] += self.router.counts[branch * k + c]
                if self.parcels[branch]:
                    self.deliveries.push_back(Delivery(child, self.parcels[branch]))
        return self.draft.line_up(top, start)

    cdef int collect_others(self, int node, int heaviest) except -1 nogil:
        """Set `rows` to those held at or under a node, outside its heaviest branch."""
        cdef const int* first = self.draft.held_by(node)
        cdef const int* skipped = self.draft.held_by(heaviest)
        self.rows.assign(first, skipped)
        self.rows.insert(
            self.rows.end(), skipped + self.draft.holdings[heaviest].size,
            first + self.draft.holdings[node].size,
        )
        return 0

    cdef int spread(self, int node, Parcel items) except -1 nogil:
        """Send extra items, and the node's held rows, down its test, with shares worked afresh.

        The router is left with each child's full counts, and `parcels` with the items for
        those that are not leaves.
        """
        cdef Py_ssize_t i, first = <Py_ssize_t>self.draft.first_child(node) * self.problem.n_classes
        cdef int n_held = self.draft.holdings[node].n_own
        if items.get().rows.size() + n_held > 1000:
            self.problem.watch.poll()
        if n_held:
            add_rows(self.problem, items.get(), self.draft.held_by(node), n_held)
        self.divide(node, items.get())
        cdef double* counts = self.router.counts.data()
        for i in range(<Py_ssize_t>self.router.n_branches * self.problem.n_classes):
            counts[i] += self.whole[first + i]
        self.router.share_missing(&self.draft.nodes[node].test)
        return self.deal(node, items, False)

    cdef int divide(self, int node, Bundle* items) except -1 nogil:
        return self.router.divide(&self.draft.nodes[node].test, self.draft.listed_by(node), items)

    cdef int deal(self, int node, Parcel items, bint to_leaves) except -1 nogil:
        """Deal divided items into `parcels`. The largest reuses the one that they came in."""
        cdef int branch, largest = -1, first = self.draft.first_child(node)
        self.parcels.clear()
        self.parcels.resize(self.router.n_branches)
        refill(self.bundles, self.router.n_branches, NULL)
        for branch in range(self.router.n_branches):
            if self.draft.is_leaf(first + branch) and not to_leaves:
                continue
            if self.router.size_of(branch):
                self.new_parcel(&self.parcels[branch])
                self.bundles[branch] = self.parcels[branch].get()
                if largest < 0 or self.router.size_of(branch) > self.router.size_of(largest):
                    largest = branch
        if largest < 0:
            self.spare.push_back(items)
            return 0
        self.spare.push_back(self.parcels[largest])
        self.parcels[largest], self.bundles[largest] = items, items.get()
        return self.router.deal(items.get(), self.bundles.data())

    cdef int copy_fragments(self, int node, Parcel* copy) except -1 nogil:
        cdef Bundle* fragments = self.fragments[node].get()
        self.new_parcel(copy)
        if fragments != NULL:
            copy_into(copy.get().rows, fragments.rows)
            copy_into(copy.get().weights, fragments.weights)
            copy_into(copy.get().starts, fragments.starts)
        return 0

    cdef int new_parcel(self, Parcel* parcel) except -1 nogil:
        if self.spare.empty():
            parcel[0] = make_shared[Bundle]()
            return 0
        parcel[0] = self.spare.back()
        self.spare.pop_back()
        parcel.get().rows.clear()
        parcel.get().weights.clear()
        parcel.get().starts.clear()
        return 0
