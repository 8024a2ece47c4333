"""Grows a tree depth first from an explicit stack, the largest child last."""

cimport cython
from libc.stdint cimport uint32_t
from libcpp.memory cimport make_shared

from ..data.rules cimport COVERAGE
from ..data.ranks cimport SORTED
from ..data.root_lists cimport root_lists
from ..platform.common cimport EPSILON, THRESHOLD, derive_seed, exceeds, total
from ..platform.vectors cimport copy_into, refill
from ..prune.risk cimport leaf_risk
from ..split.open_node cimport list_at
from .route cimport add_rows

from imbtree._utils.threads import map_threads

cdef enum:
    MAX_RECYCLED = 2048  # rows and columns; a larger node's memory is given back


cdef TreeBuilder grow(Problem problem, int n_threads):
    cdef TreeBuilder tree = TreeBuilder(problem)
    cdef WorkQueue queue = WorkQueue(problem, n_threads)
    cdef shared_ptr[OpenNode] root = make_shared[OpenNode]()
    cdef OpenNode* node = root.get()
    cdef int column
    cdef double weight
    node.seed = problem.grow.seed
    copy_into(node.counts, problem.target.totals)
    cdef uint32_t[:, ::1] lists
    if not problem.ranks.sorted_columns.empty():
        lists = root_lists(problem, n_threads)
        node.lists, node.list_stride = &lists[0, 0], problem.target.n_rows
    with nogil:
        for column in range(problem.table.n_columns):
            node.live.push_back(column)
        add_rows(problem, &node.items, problem.target.rows, problem.target.n_rows)
        node.lightest = 1
        for weight in node.items.weights:
            node.lightest = min(node.lightest, weight)
    if may_split(problem, tree.counts(0), tree.rows(0), 0):
        queue.push(root)
        root.reset()
        growers = [Grower(problem, tree, queue) for _ in range(n_threads)]
        map_threads(Grower.run, growers, n_threads, problem.interrupt)
        growers.clear()
        if problem.prune.raising:
            with nogil:
                tree.line_up(0, 0)
    return tree


cdef bint may_split(
    Problem problem, const double* counts, const double* rows, int depth
) noexcept nogil:
    return not (
        depth >= problem.grow.max_depth
        or exceeds(problem.grow.min_split, total(rows, problem.target.n_classes))
        or problem.target.error(counts) < EPSILON
        # Two leaves risk at least their price, so pruning would undo any split of this node.
        or problem.prune.pruning == COVERAGE
        and leaf_risk(problem, counts) <= 2 * problem.prune.leaf_bits
    )


@cython.final
cdef class Grower:
    """One thread's share of the growth."""

    def __cinit__(self, Problem problem, TreeBuilder tree, WorkQueue queue):
        self.problem, self.ranks, self.tree, self.queue = problem, problem.ranks, tree, queue
        self.target = self.problem.target
        self.histograms, self.router = HistogramPool(problem, queue), Router(self.problem)
        self.splitter = Splitter(problem, queue, self.histograms)
        self.partitioner = ListPartitioner(problem, queue, self.router)
        self.worker = Worker(<void*>self.splitter, <void*>self.partitioner)
        self.splitter.worker = self.histograms.worker = &self.worker

    def run(self):
        cdef shared_ptr[OpenNode] node
        with nogil:
            while self.queue.take(&self.worker, &node):
                self.grow_subtree(node)
                self.queue.finish()

    cdef int grow_subtree(self, shared_ptr[OpenNode]& node) except -1 nogil:
        self.stack.push_back(node)
        while not self.stack.empty():
            self.problem.interrupt.poll()
            if self.stack.size() > 1 and self.queue.wants_work():
                if self.queue.push(self.stack.front()):
                    self.stack.erase(self.stack.begin())
            node.swap(self.stack.back())
            self.stack.pop_back()
            self.expand(node.get())
            self.recycle(node)
        return 0

    cdef int expand(self, OpenNode* node) except -1 nogil:
        cdef Test test
        if not self.find_test(node, &test) or (
            self.problem.grow.min_decrease and self.decrease(node) < self.problem.grow.min_decrease
        ):
            return self.make_leaf(node)
        cdef int first_child = self.tree.split(
            node.id, test, self.splitter.listed.data(), self.router.counts.data(),
            self.router.row_counts.data(),
        )
        cdef int branch, largest = self.make_children(node, first_child)
        if self.problem.prune.raising and self.router.sizes[test.n_branches]:
            self.hold_missing(node)
        # A leaf has its counts already. Among many, listing its fragments is most of the work.
        if <size_t>self.router.sizes[test.n_branches] * (test.n_branches - 2) > (
            node.items.rows.size()
        ):
            for branch in range(test.n_branches):
                if self.growing[branch] == NULL:
                    self.router.shares[branch] = 0

        if self.growing[largest] != NULL:
            self.partitioner.note_branches(node)
        self.row_sets[largest].rows.swap(node.items.rows)
        self.row_sets[largest].weights.swap(node.items.weights)
        self.row_sets[largest].starts.swap(node.items.starts)
        if self.growing[largest] != NULL or self.problem.prune.raising:  # or leaves need no rows
            self.router.partition(self.row_sets[largest], self.row_sets.data())
        if self.growing[largest] != NULL:
            self.partitioner.partition(
                &self.worker, self.growing.data(), self.row_sets.data(), largest
            )
            # Subtraction is wrong if some branch went without its fragments.
            if total(self.router.shares.data(), test.n_branches) > 1 - 1e-12:
                self.histograms.subtract_siblings(node, self.filled, self.growing[largest])
            self.stack.push_back(self.children[largest])
        self.histograms.release(&node.histogram)

        for branch in range(test.n_branches):
            if self.growing[branch] == NULL and self.children[branch]:
                self.make_leaf(self.children[branch].get())
                self.recycle(self.children[branch])
            elif self.growing[branch] != NULL and branch != largest:
                self.stack.push_back(self.children[branch])
        self.children.clear()
        return 0

    cdef int find_test(self, OpenNode* node, Test* test) except -1 nogil:
        """Choose a test and route the node's rows by it. Returns 0 if there is none.

        The search sees only weights. If heavy rows made a branch look larger than it is, the
        search is repeated with a higher minimum.
        """
        cdef double shortfall
        node.min_leaf = self.problem.grow.min_leaf
        while self.splitter.choose(node, test):
            if test.kind == THRESHOLD and self.ranks.methods[test.column] == SORTED:
                self.router.divide_listed(
                    list_at(node, self.ranks.places[test.column]),
                    self.splitter.infos[test.column].above, &node.items,
                )
            else:
                self.router.divide(test, self.splitter.listed.data(), &node.items)
            self.router.share_missing(test, &node.items)
            if self.target.has_uneven_rows:
                self.router.count_rows(&node.items)
            shortfall = max(self.weight_needed(0), self.weight_needed(1))
            if shortfall == 0:
                return 1
            node.min_leaf = max(shortfall, 1.25 * node.min_leaf)
            self.histograms.release(&node.histogram)
        return 0

    cdef double weight_needed(self, int branch) noexcept nogil:
        """What a branch of such rows must weigh to be large enough, or 0 if it is already."""
        cdef Py_ssize_t c, k = self.target.n_classes
        cdef const double* counts = &self.router.counts[branch * k]
        cdef double rows, mass = 0, factor = 0
        if self.target.has_uneven_rows:
            rows = total(&self.router.row_counts[branch * k], k)
            if exceeds(self.problem.grow.min_leaf_rows, rows):
                factor = self.problem.grow.min_leaf_rows / rows
        if self.problem.grow.min_leaf_mass:
            for c in range(k):
                mass += self.target.scales[c] * counts[c]
            if exceeds(self.problem.grow.min_leaf_mass, mass):
                factor = max(factor, self.problem.grow.min_leaf_mass / mass)
        return factor * total(counts, k)

    cdef double decrease(self, OpenNode* node) noexcept nogil:
        """By how much the test just routed lowers weight x impurity."""
        cdef double decrease = self.problem.impurity(node.counts.data())
        cdef Py_ssize_t branch
        for branch in range(self.router.n_branches):
            decrease -= self.problem.impurity(&self.router.counts[branch * self.target.n_classes])
        return decrease

    cdef int make_children(self, OpenNode* parent, int first_child) except -1 nogil:
        """A node for each branch that gets rows. Returns the largest, preferring one that grows."""
        cdef int branch, largest = 0, n_branches = self.router.n_branches, k = self.target.n_classes
        cdef Py_ssize_t rank, largest_rank = 0
        cdef const double* counts
        cdef const double* rows
        cdef OpenNode* child
        self.children.resize(n_branches)
        refill(self.growing, n_branches, NULL)
        refill(self.row_sets, n_branches, NULL)
        self.filled.clear()
        for branch in range(n_branches):
            rank, counts = self.router.size_of(branch), &self.router.counts[<Py_ssize_t>branch * k]
            if rank == 0:
                continue
            if self.spare.empty():
                self.spare.push_back(make_shared[OpenNode]())
            self.children[branch].swap(self.spare.back())
            self.spare.pop_back()
            child = self.children[branch].get()
            child.id, child.depth = first_child + branch, parent.depth + 1
            child.seed = derive_seed(~parent.seed, branch)
            child.lightest = parent.lightest
            if self.router.size_of(branch) > self.router.sizes[branch]:
                child.lightest *= self.router.shares[branch]
            child.counts.assign(counts, counts + k)
            self.filled.push_back(child)
            self.row_sets[branch] = &child.items
            rows = counts
            if self.target.has_uneven_rows:
                rows = &self.router.row_counts[<Py_ssize_t>branch * k]
            if may_split(self.problem, counts, rows, child.depth):
                copy_into(child.live, parent.live)
                self.growing[branch] = child
                rank += self.problem.table.n_rows
            if rank > largest_rank:
                largest, largest_rank = branch, rank
        return largest

    cdef int hold_missing(self, OpenNode* node) except -1 nogil:
        cdef vector[int] rows
        self.router.list_missing(&node.items, rows)
        return self.tree.hold(node.id, rows, not node.items.weights.empty())

    cdef int make_leaf(self, OpenNode* node) except -1 nogil:
        """Leave a node as a leaf."""
        if self.problem.prune.raising:
            self.tree.hold(node.id, node.items.rows, not node.items.weights.empty())
        return self.histograms.release(&node.histogram)

    cdef int recycle(self, shared_ptr[OpenNode]& used) except -1 nogil:
        """Keep a small node's vectors for another node: allocating costs as much as a search."""
        cdef OpenNode* node = used.get()
        if node.items.rows.capacity() + node.live.capacity() <= MAX_RECYCLED:
            node.own_lists.reset()
            node.lists = NULL
            self.spare.push_back(used)
        used.reset()
        return 0
