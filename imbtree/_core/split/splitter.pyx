"""Chooses a node's test: each column has one best split, and C4.5's rules pick among them."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t
from libcpp.algorithm cimport sort

from ..data.rules cimport COVERAGE
from ..data.ranks cimport COUNTED, RANDOM, SORTED
from ..platform.common cimport (
    CLASS_BITS, EQUALS, MULTIWAY, PRESENCE, SUBSET, THRESHOLD, between, exceeds, log_2, power,
    reaches, total, uniform,
)
from ..platform.simd cimport leading_zeros
from ..platform.vectors cimport copy_into
from .open_node cimport CANDIDATE, CONSTANT, ONLY_GAPS, SHARED, UNTRIED, WANTED
from .random_split cimport draw_cuts
from .score cimport gain_ratio
from .shift cimport find_gap

cdef double MEAN_GAIN_SLACK = 0.001
cdef double TESTS_PER_DOUBLING = 3  # of a column's cuts; measured on shuffled labels
cdef uint64_t SHUFFLE_KEYS = 1ULL << 32  # apart from the columns' keys


@cython.final
cdef class Splitter:
    """One thread's scratch."""

    def __cinit__(
        self, Problem problem not None, WorkQueue queue not None, HistogramPool histograms not None
    ):
        self.problem, self.ranks = problem, problem.ranks
        self.queue, self.histograms = queue, histograms
        self.target = self.problem.target
        self.scorer = Scorer(self.problem)
        self.gaps = GapSearch(self.scorer)
        self.counted = CountedSearch(problem, self.gaps)
        self.sorted = SortedSearch(problem, self.gaps)
        self.infos.resize(self.problem.table.n_columns)
        self.scored_id = -1

    cdef int choose(self, OpenNode* node, Test* test) except -1 nogil:
        """Returns 0 if the node stays a leaf. Drops the constant columns from its live ones."""
        cdef int column, best, n_live = 0
        self.node = node
        self.summarise()
        self.candidates.clear()
        if self.problem.split.max_features < <int>node.live.size():
            best = self.search_sample()
        else:
            self.search(node.live)
            best = self.winner()
        for column in node.live:
            node.live[n_live] = column
            n_live += self.infos[column].status != CONSTANT
        node.live.resize(n_live)
        if best < 0:
            return 0
        self.describe(best, test)
        if self.problem.prune.pruning == COVERAGE:
            test.chance_bits = self.chance_bits(best)
        return 1

    cdef int summarise(self) except -1 nogil:
        cdef OpenNode* node = self.node
        cdef Py_ssize_t i
        self.weigh_classes()
        self.find_favoured()
        node.row_weights = NULL
        if node.lists != NULL and not node.items.weights.empty():
            self.row_weights.resize(self.problem.table.n_rows)
            for i in range(<Py_ssize_t>node.items.rows.size()):
                self.row_weights[node.items.rows[i]] = node.items.weights[i]
            node.row_weights = self.row_weights.data()
        return 0

    cdef int weigh_classes(self) except -1 nogil:
        """List the present classes, with factors that even them out as far as `balance` says."""
        cdef OpenNode* node = self.node
        cdef const double* totals = self.target.totals.data()
        cdef double factor, rare_factor = 1, evened = 0, balance = self.problem.split.balance
        cdef int c
        node.rare = -1
        node.present.clear()
        node.factors.clear()
        for c in range(self.target.n_classes):
            if node.items.starts[c] == node.items.starts[c + 1]:
                continue
            factor = power(node.counts[c] + 1, -balance) if balance else self.target.factors[c]
            evened += factor * node.counts[c]
            node.present.push_back(c)
            node.factors.push_back(factor)
            if node.rare < 0 or totals[c] <= totals[node.rare]:
                node.rare, node.rare_slot, rare_factor = c, node.present.size() - 1, factor
        node.weight = total(node.counts.data(), self.target.n_classes) if balance else evened
        for c in range(<int>node.factors.size()):
            node.factors[c] *= node.weight / evened
        rare_factor *= node.weight / evened
        node.floor = max(
            self.problem.split.coverage * sqrt(totals[node.rare]) * rare_factor,
            self.problem.split.min_leaf_weight,
        )
        return 0

    cdef void find_favoured(self) noexcept nogil:
        """A branch with no row of the class that the node predicts must outweigh one such row.

        A smaller one is too small to show that the class is absent there.
        """
        cdef OpenNode* node = self.node
        cdef double cost, stake, top_cost = 0, top_stake = 0, stakes = 0, rows = 0
        cdef int slot, c
        node.favoured_slot, node.min_unfavoured = 0, 0
        if not self.problem.split.max_unfavoured:
            return
        for slot in range(<int>node.present.size()):
            c = node.present[slot]
            cost = self.target.costs[c] * self.target.scales[c]
            stake = cost * node.counts[c]
            if exceeds(stake, top_stake) or reaches(stake, top_stake) and cost > top_cost:
                node.favoured_slot, top_cost, top_stake = slot, cost, stake
            stakes, rows = stakes + stake, rows + node.counts[c]
        rows -= node.counts[node.present[node.favoured_slot]]
        if exceeds(stakes, top_stake):
            node.min_unfavoured = min(
                top_cost * rows / (stakes - top_stake), self.problem.split.max_unfavoured
            )

    cdef int begin_node(self, OpenNode* node) except -1 nogil:
        if self.scored_id != node.id:
            self.scored_id = node.id
            self.scorer.begin_node(node)
            self.gaps.begin_node(node)
            if node.lists != NULL:
                self.sorted.begin_node(node)
        return 0

    cdef int search(self, vector[int]& columns) except -1 nogil:
        """Get the best splits of some ascending columns."""
        cdef Py_ssize_t n_sorted = 0
        cdef int column
        self.at_random.clear()
        self.searched.clear()
        for column in columns:
            n_sorted += self.ranks.methods[column] == SORTED
            if self.ranks.methods[column] == RANDOM:
                self.at_random.push_back(column)
            else:
                self.searched.push_back(column)
        self.histograms.count(self.node, self.searched)
        self.begin_node(self.node)
        draw_cuts(
            self.problem, self.gaps, self.at_random.data(), self.at_random.size(), self.infos.data()
        )
        self.queue.share(
            self.worker, search_part, <void*>self, self.searched.size(),
            n_sorted * self.node.items.rows.size(),
        )
        return self.select(columns, CANDIDATE, self.candidates)

    cdef int search_part(self, Splitter owner, Py_ssize_t index) except -1 nogil:
        cdef int column = owner.searched[index]
        self.begin_node(owner.node)
        if self.ranks.methods[column] == COUNTED:
            return self.counted.search(owner.node, column, &owner.infos[column])
        self.sorted.search(column, &owner.infos[column])
        return 0

    cdef int search_sample(self) except -2 nogil:
        """Search `max_features` random columns that vary, and more until there is a winner."""
        cdef vector[int]* order = &self.shuffled
        cdef Py_ssize_t i, j, n_tried = 0, n_wanted = self.problem.split.max_features
        cdef Py_ssize_t n_live = self.node.live.size()
        cdef int column, best = -1
        copy_into(self.shuffled, self.node.live)
        for column in self.node.live:
            self.infos[column].status = UNTRIED
        while n_wanted and n_tried < n_live:
            self.batch.clear()
            for i in range(n_tried, min(n_tried + n_wanted, n_live)):
                if i % 1024 == 1023:
                    self.problem.interrupt.poll()
                j = i + <Py_ssize_t>(uniform(self.node.seed, SHUFFLE_KEYS + i) * (n_live - i))
                self.infos[order[0][j]].status = WANTED
                self.batch.push_back(order[0][j])
                order[0][j] = order[0][i]
            if <Py_ssize_t>self.batch.size() * 16 < n_live:
                sort(self.batch.begin(), self.batch.end())
            else:  # picking them out in order is quicker
                self.batch.clear()
                self.select(self.node.live, WANTED, self.batch)
            self.search(self.batch)
            n_tried += self.batch.size()
            for column in self.batch:
                n_wanted -= self.infos[column].status != CONSTANT
            if n_wanted == 0 or n_tried == n_live:
                if n_tried > <Py_ssize_t>self.batch.size():
                    sort(self.candidates.begin(), self.candidates.end())
                best = self.winner()
                n_wanted = self.problem.split.max_features if best < 0 else 0
        return best

    cdef int select(self, vector[int]& columns, int status, vector[int]& out) except -1 nogil:
        """Append those of the columns that have a status."""
        cdef Py_ssize_t n = out.size()
        cdef int column
        out.resize(n + columns.size())
        for column in columns:
            out[n] = column
            n += self.infos[column].status == status
        out.resize(n)
        return 0

    cdef int winner(self) noexcept nogil:
        """The earliest best column, or -1. Gain ratio counts only with about the mean gain."""
        cdef bint by_ratio = self.problem.split.gain_ratio
        cdef double score, total_gain = 0, standing = 0 if by_ratio else -1
        cdef int column, best = -1, n_averaged = 0
        cdef SplitInfo* info
        for column in self.candidates:
            if self.problem.table.n_levels[column] < self.problem.split.many_levels:
                total_gain += self.infos[column].gain
                n_averaged += 1
        if n_averaged == 0:
            return -1
        cdef double least_gain = total_gain / n_averaged - MEAN_GAIN_SLACK if by_ratio else -1
        for column in self.candidates:
            info = &self.infos[column]
            score = gain_ratio(info, self.node.weight) if by_ratio else info.gain
            if (info.gain >= least_gain) & (score - standing > self.problem.split.tie):
                best, standing = column, score
        return best

    cdef double chance_bits(self, int best) noexcept nogil:
        """About what the best of the node's splits would save if the labels were noise.

        Neighbouring cuts are much alike, so a column's cuts count only as their logarithm.
        """
        cdef Py_ssize_t n_cuts
        cdef double n_tests = 0
        cdef int column
        for column in self.candidates:
            n_cuts = max(self.infos[column].n_cuts, 1)
            n_tests += 1 + TESTS_PER_DOUBLING * (63 - leading_zeros(n_cuts))
        # Laurent and Massart's bound on chi-squared, for the classes after the first two.
        cdef double bits = log_2(n_tests), n_more = max(<int>self.node.present.size() - 2, 0)
        bits += CLASS_BITS * n_more + 1.2 * sqrt(n_more * bits)
        return bits + self.infos[best].level_bits

    cdef int describe(self, int column, Test* test) except -1 nogil:
        cdef SplitInfo* info = &self.infos[column]
        cdef double[2] values
        test[0] = Test(THRESHOLD, column, 2, 0, 0, 0, 0, 0, info.gap_branch, SHARED)
        if info.gap_branch == ONLY_GAPS:
            test.kind = PRESENCE
        elif not self.problem.has_order(column):
            test.kind = self.problem.split.nominal_test
        if test.kind == MULTIWAY:
            test.n_branches = self.problem.table.n_levels[column]
        elif test.kind == EQUALS:
            test.threshold = self.ranks.bin_values[info.below]
        elif test.kind == SUBSET:
            self.counted.list_levels(self.node, info, test, self.listed)
        elif test.kind == THRESHOLD and self.problem.split.random_cuts:
            test.threshold = test.ceiling = info.threshold
        elif test.kind == THRESHOLD:
            find_gap(self.problem, self.node, info, column, values)
            test.threshold, test.ceiling = between(values[0], values[1], 0.5), values[1]
            if self.problem.split.tidy and self.problem.table.n_levels[column] < 0:
                test.threshold = values[0]  # only the tests that pruning keeps are worth rounding
        if test.kind == PRESENCE:
            test.threshold, test.gap_branch, test.unlisted_branch = INFINITY, 1, 0
        elif test.kind == THRESHOLD and self.problem.table.n_levels[column] >= 0:
            list_cut(test, self.problem.table.n_levels[column], self.listed)
        return 0


cdef int list_cut(Test* test, int n_levels, vector[int]& listed) except -1 nogil:
    """Make a cut of ordered levels the subset of all that lie below it, seen or not."""
    cdef int level
    listed.resize(n_levels)
    for level in range(n_levels):
        listed[level] = 2 * level + (level > test.threshold)
    test.kind, test.n_listed, test.threshold = SUBSET, n_levels, 0
    return 0


cdef int search_part(Worker* worker, void* owner, Py_ssize_t index) except -1 nogil:
    return (<Splitter>worker.splitter).search_part(<Splitter>owner, index)
