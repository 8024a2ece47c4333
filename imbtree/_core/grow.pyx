"""Grows a tree depth first from an explicit stack, the largest child last."""

cimport cython
from libcpp.memory cimport make_shared, shared_ptr
from libcpp.vector cimport vector

from .bud cimport Bud, list_at
from .common cimport EPSILON, THRESHOLD, derive_seed, exceeds, total
from .crew cimport Crew, Worker
from .draft cimport Test
from .lists cimport ListDealer
from .problem cimport COVERAGE, Problem
from .ranks cimport SORTED
from .risk cimport leaf_risk
from .route cimport Bundle, Router, add_rows
from .split cimport Splitter
from .tally cimport Counter
from .vectors cimport copy_into, refill

from imbtree._utils.threads import map_threads

cdef enum:
    MAX_RECYCLED = 2048  # rows and columns; a larger bud's memory is given back


cdef Draft grow(Ranks ranks, int n_threads):
    cdef Problem problem = ranks.problem
    cdef Draft draft = Draft(problem)
    cdef Crew crew = Crew(problem, n_threads)
    cdef shared_ptr[Bud] root = make_shared[Bud]()
    cdef Bud* bud = root.get()
    cdef int column
    cdef double weight
    bud.seed = problem.rules.seed
    copy_into(bud.counts, problem.totals)
    bud.lists, bud.list_stride = ranks.lists, problem.table.n_rows
    with nogil:
        for column in range(problem.table.n_columns):
            bud.live.push_back(column)
        add_rows(problem, &bud.items, NULL, problem.table.n_rows)
        bud.lightest = 1
        for weight in bud.items.weights:
            bud.lightest = min(bud.lightest, weight)
    if may_split(problem, draft.counts(0), draft.rows(0), 0):
        crew.offer(root)
        root.reset()
        growers = [Grower(ranks, draft, crew) for _ in range(n_threads)]
        map_threads(Grower.run, growers, n_threads, problem.watch)
        growers.clear()
        if problem.rules.raising:
            with nogil:
                draft.line_up(0, 0)
    return draft


cdef bint may_split(
    Problem problem, const double* counts, const double* rows, int depth
) noexcept nogil:
    return not (
        depth >= problem.rules.max_depth
        or exceeds(problem.rules.min_split, total(rows, problem.n_classes))
        or problem.error(counts) < EPSILON
        # Two leaves risk at least their price, so pruning would undo any split of this node.
        or problem.rules.pruning == COVERAGE
        and leaf_risk(problem, counts) <= 2 * problem.rules.leaf_bits
    )


@cython.final
cdef class Grower:
    """One thread's share of the growth."""

    cdef Problem problem
    cdef Ranks ranks
    cdef Draft draft
    cdef Crew crew
    cdef Counter counter
    cdef Splitter splitter
    cdef Router router
    cdef ListDealer dealer
    cdef Worker worker
    cdef vector[shared_ptr[Bud]] stack, born, spare
    cdef vector[Bud*] filled, growing
    cdef vector[Bundle*] bundles

    def __cinit__(self, Ranks ranks, Draft draft, Crew crew):
        self.problem, self.ranks, self.draft, self.crew = ranks.problem, ranks, draft, crew
        self.counter, self.router = Counter(ranks, crew), Router(self.problem)
        self.splitter = Splitter(ranks, crew, self.counter)
        self.dealer = ListDealer(ranks, crew, self.router)
        self.worker = Worker(<void*>self.splitter, <void*>self.dealer)
        self.splitter.worker = self.counter.worker = &self.worker

    def run(self):
        cdef shared_ptr[Bud] bud
        with nogil:
            while self.crew.take(&self.worker, &bud):
                self.stack.push_back(bud)
                while not self.stack.empty():
                    self.problem.watch.poll()
                    if self.stack.size() > 1 and self.crew.wants_work():
                        if self.crew.offer(self.stack.front()):
                            self.stack.erase(self.stack.begin())
                    bud = self.stack.back()
                    self.stack.pop_back()
                    self.expand(bud.get())
                    self.recycle(bud)
                self.crew.finish()

    cdef int expand(self, Bud* bud) except -1 nogil:
        cdef Test test
        if not self.find_test(bud, &test) or (
            self.problem.rules.min_decrease and self.decrease(bud) < self.problem.rules.min_decrease
        ):
            return self.retire(bud)
        cdef int first_child = self.draft.split(
            bud.node, test, self.splitter.listed.data(), self.router.counts.data(),
            self.router.row_counts.data(),
        )
        cdef int branch, heir = self.make_children(bud, first_child)
        if self.problem.rules.raising and self.router.sizes[test.n_branches]:
            self.hold_missing(bud)

        if self.growing[heir] != NULL:
            self.dealer.note_branches(bud)
        self.bundles[heir].rows.swap(bud.items.rows)
        self.bundles[heir].weights.swap(bud.items.weights)
        self.bundles[heir].starts.swap(bud.items.starts)
        self.router.deal(self.bundles[heir], self.bundles.data())
        if self.growing[heir] != NULL:
            self.dealer.deal(&self.worker, self.growing.data(), self.bundles.data(), heir)
            # Subtraction is wrong if a branch too light for a share made the shares fall short.
            if total(self.router.shares.data(), test.n_branches) > 1 - 1e-12:
                self.counter.bequeath(bud, self.filled, self.growing[heir])
            self.stack.push_back(self.born[heir])
        self.counter.release(&bud.tally)

        for branch in range(test.n_branches):
            if self.growing[branch] == NULL and self.born[branch]:
                self.retire(self.born[branch].get())
                self.recycle(self.born[branch])
            elif self.growing[branch] != NULL and branch != heir:
                self.stack.push_back(self.born[branch])
        self.born.clear()
        return 0

    cdef int find_test(self, Bud* bud, Test* test) except -1 nogil:
        """Choose a test and route the node's rows by it. Returns 0 if there is none.

        The search sees only weights. If heavy rows made a branch look larger than it is, the
        search is repeated with a higher minimum.
        """
        cdef double shortfall
        bud.min_leaf = self.problem.rules.min_leaf
        while self.splitter.choose(bud, test):
            if test.kind == THRESHOLD and self.ranks.methods[test.column] == SORTED:
                self.router.divide_listed(
                    list_at(bud, self.ranks.places[test.column]),
                    self.splitter.offers[test.column].above, &bud.items,
                )
            else:
                self.router.divide(test, self.splitter.listed.data(), &bud.items)
            self.router.share_missing(test)
            if self.problem.has_uneven_rows():
                self.router.count_rows(&bud.items)
            shortfall = max(self.weight_needed(0), self.weight_needed(1))
            if shortfall == 0:
                return 1
            bud.min_leaf = max(shortfall, 1.25 * bud.min_leaf)
            self.counter.release(&bud.tally)
        return 0

    cdef double weight_needed(self, int branch) noexcept nogil:
        """What a branch of such rows must weigh to be large enough, or 0 if it is already."""
        cdef Py_ssize_t c, k = self.problem.n_classes
        cdef const double* counts = &self.router.counts[branch * k]
        cdef double rows, mass = 0, factor = 0
        if self.problem.has_uneven_rows():
            rows = total(&self.router.row_counts[branch * k], k)
            if exceeds(self.problem.rules.min_leaf_rows, rows):
                factor = self.problem.rules.min_leaf_rows / rows
        if self.problem.rules.min_leaf_mass:
            for c in range(k):
                mass += self.problem.scales[c] * counts[c]
            if exceeds(self.problem.rules.min_leaf_mass, mass):
                factor = max(factor, self.problem.rules.min_leaf_mass / mass)
        return factor * total(counts, k)

    cdef double decrease(self, Bud* bud) noexcept nogil:
        """By how much the test just routed lowers weight x impurity."""
        cdef double decrease = self.problem.impurity(bud.counts.data())
        cdef Py_ssize_t branch
        for branch in range(self.router.n_branches):
            decrease -= self.problem.impurity(&self.router.counts[branch * self.problem.n_classes])
        return decrease

    cdef int make_children(self, Bud* parent, int first_child) except -1 nogil:
        """A bud for each branch that gets rows. Returns the largest, preferring one that grows."""
        cdef int branch, heir = 0, n_branches = self.router.n_branches, k = self.problem.n_classes
        cdef Py_ssize_t rank, heir_rank = 0
        cdef const double* counts
        cdef const double* rows
        cdef Bud* child
        self.born.resize(n_branches)
        refill(self.growing, n_branches, NULL)
        refill(self.bundles, n_branches, NULL)
        self.filled.clear()
        for branch in range(n_branches):
            rank, counts = self.router.size_of(branch), &self.router.counts[<Py_ssize_t>branch * k]
            if rank == 0:
                continue
            if self.spare.empty():
                self.spare.push_back(make_shared[Bud]())
            self.born[branch].swap(self.spare.back())
            self.spare.pop_back()
            child = self.born[branch].get()
            child.node, child.depth = first_child + branch, parent.depth + 1
            child.seed = derive_seed(~parent.seed, branch)
            child.lightest = parent.lightest
            if self.router.size_of(branch) > self.router.sizes[branch]:
                child.lightest *= self.router.shares[branch]
            child.counts.assign(counts, counts + k)
            self.filled.push_back(child)
            self.bundles[branch] = &child.items
            rows = counts
            if self.problem.has_uneven_rows():
                rows = &self.router.row_counts[<Py_ssize_t>branch * k]
            if may_split(self.problem, counts, rows, child.depth):
                copy_into(child.live, parent.live)
                self.growing[branch] = child
                rank += self.problem.table.n_rows
            if rank > heir_rank:
                heir, heir_rank = branch, rank
        return heir

    cdef int hold_missing(self, Bud* bud) except -1 nogil:
        cdef vector[int] rows
        self.router.list_missing(&bud.items, rows)
        return self.draft.hold(bud.node, rows, not bud.items.weights.empty())

    cdef int retire(self, Bud* bud) except -1 nogil:
        """Leave a node as a leaf."""
        if self.problem.rules.raising:
            self.draft.hold(bud.node, bud.items.rows, not bud.items.weights.empty())
        return self.counter.release(&bud.tally)

    cdef int recycle(self, shared_ptr[Bud]& used) except -1 nogil:
        """Keep a small bud's vectors for another node: allocating costs as much as a search."""
        cdef Bud* bud = used.get()
        if bud.items.rows.capacity() + bud.live.capacity() <= MAX_RECYCLED:
            bud.own_lists.reset()
            bud.lists = NULL
            self.spare.push_back(used)
        used.reset()
        return 0
