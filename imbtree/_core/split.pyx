"""Chooses a node's test: each column makes one offer, and C4.5's rules pick among them."""

cimport cython
from libc.math cimport INFINITY, fabs, pow, rint, sqrt
from libc.stdint cimport uint64_t
from libcpp.algorithm cimport sort

from .bud cimport CANDIDATE, CONSTANT, ONLY_GAPS, SHARED, UNTRIED, WANTED
from .common cimport (
    CLASS_BITS, EQUALS, MULTIWAY, PRESENCE, SUBSET, THRESHOLD, between, exceeds, log_2, reaches,
    total, uniform,
)
from .drawn cimport draw_cuts
from .problem cimport COVERAGE
from .ranks cimport COUNTED, DRAWN, SORTED
from .score cimport gain_ratio
from .shift cimport find_gap
from .simd cimport leading_zeros
from .vectors cimport copy_into

cdef double MEAN_GAIN_SLACK = 0.001
cdef double TESTS_PER_DOUBLING = 3  # of a column's cuts; measured on shuffled labels
cdef uint64_t SHUFFLE_KEYS = 1ULL << 32  # apart from the columns' keys


@cython.final
cdef class Splitter:
    """One thread's scratch."""

    def __cinit__(self, Ranks ranks not None, Crew crew not None, Counter counter not None):
        self.problem, self.ranks, self.crew, self.counter = ranks.problem, ranks, crew, counter
        self.scorer = Scorer(self.problem)
        self.gaps = GapSearch(self.scorer)
        self.counted = CountedSearch(ranks, self.gaps)
        self.sorted = SortedSearch(ranks, self.gaps)
        self.offers.resize(self.problem.table.n_columns)
        self.scored_node = -1

    cdef int choose(self, Bud* bud, Test* test) except -1 nogil:
        """Returns 0 if the node stays a leaf. Drops the constant columns from its live ones."""
        cdef int column, best, n_live = 0
        self.bud = bud
        self.summarise()
        self.candidates.clear()
        if self.problem.rules.max_features < <int>bud.live.size():
            best = self.search_sample()
        else:
            self.search(bud.live)
            best = self.winner()
        for column in bud.live:
            bud.live[n_live] = column
            n_live += self.offers[column].verdict != CONSTANT
        bud.live.resize(n_live)
        if best < 0:
            return 0
        self.describe(best, test)
        if self.problem.rules.pruning == COVERAGE:
            test.chance_bits = self.chance_bits(best)
        return 1

    cdef int summarise(self) except -1 nogil:
        cdef Bud* bud = self.bud
        cdef Py_ssize_t i
        self.weigh_classes()
        self.find_favoured()
        bud.row_weights = NULL
        if bud.lists != NULL and not bud.items.weights.empty():
            self.row_weights.resize(self.problem.table.n_rows)
            for i in range(<Py_ssize_t>bud.items.rows.size()):
                self.row_weights[bud.items.rows[i]] = bud.items.weights[i]
            bud.row_weights = self.row_weights.data()
        return 0

    cdef int weigh_classes(self) except -1 nogil:
        """List the present classes, with factors that even them out as far as `balance` says."""
        cdef Bud* bud = self.bud
        cdef const double* totals = self.problem.totals.data()
        cdef double factor, rare_factor = 1, evened = 0, balance = self.problem.rules.balance
        cdef int c
        bud.rare = -1
        bud.present.clear()
        bud.factors.clear()
        for c in range(self.problem.n_classes):
            if bud.items.starts[c] == bud.items.starts[c + 1]:
                continue
            factor = pow(bud.counts[c] + 1, -balance) if balance else self.problem.factors[c]
            evened += factor * bud.counts[c]
            bud.present.push_back(c)
            bud.factors.push_back(factor)
            if bud.rare < 0 or totals[c] <= totals[bud.rare]:
                bud.rare, bud.rare_slot, rare_factor = c, bud.present.size() - 1, factor
        bud.weight = total(bud.counts.data(), self.problem.n_classes) if balance else evened
        for c in range(<int>bud.factors.size()):
            bud.factors[c] *= bud.weight / evened
        rare_factor *= bud.weight / evened
        bud.floor = max(
            self.problem.rules.coverage * sqrt(totals[bud.rare]) * rare_factor,
            self.problem.rules.min_leaf_weight,
        )
        return 0

    cdef void find_favoured(self) noexcept nogil:
        """A branch with no row of the class that the node predicts must outweigh one such row.

        A smaller one is too small to show that the class is absent there.
        """
        cdef Bud* bud = self.bud
        cdef double cost, stake, top_cost = 0, top_stake = 0, stakes = 0, rows = 0
        cdef int slot, c
        bud.favoured_slot, bud.min_unfavoured = 0, 0
        if not self.problem.rules.max_unfavoured:
            return
        for slot in range(<int>bud.present.size()):
            c = bud.present[slot]
            cost = self.problem.costs[c] * self.problem.scales[c]
            stake = cost * bud.counts[c]
            if exceeds(stake, top_stake) or reaches(stake, top_stake) and cost > top_cost:
                bud.favoured_slot, top_cost, top_stake = slot, cost, stake
            stakes, rows = stakes + stake, rows + bud.counts[c]
        rows -= bud.counts[bud.present[bud.favoured_slot]]
        if exceeds(stakes, top_stake):
            bud.min_unfavoured = min(
                top_cost * rows / (stakes - top_stake), self.problem.rules.max_unfavoured
            )

    cdef int begin_node(self, Bud* bud) except -1 nogil:
        if self.scored_node != bud.node:
            self.scored_node = bud.node
            self.scorer.begin_node(bud)
            self.gaps.begin_node(bud)
            if bud.lists != NULL:
                self.sorted.begin_node(bud)
        return 0

    cdef int search(self, vector[int]& columns) except -1 nogil:
        """Get the offers of some ascending columns."""
        cdef Py_ssize_t n_sorted = 0
        cdef int column
        self.drawn.clear()
        self.searched.clear()
        for column in columns:
            n_sorted += self.ranks.methods[column] == SORTED
            if self.ranks.methods[column] == DRAWN:
                self.drawn.push_back(column)
            else:
                self.searched.push_back(column)
        self.counter.count(self.bud, self.searched)
        self.begin_node(self.bud)
        draw_cuts(self.ranks, self.gaps, self.drawn.data(), self.drawn.size(), self.offers.data())
        self.crew.share(
            self.worker, search_part, <void*>self, self.searched.size(),
            n_sorted * self.bud.items.rows.size(),
        )
        return self.select(columns, CANDIDATE, self.candidates)

    cdef int search_part(self, Splitter owner, Py_ssize_t index) except -1 nogil:
        cdef int column = owner.searched[index]
        self.begin_node(owner.bud)
        if self.ranks.methods[column] == COUNTED:
            return self.counted.search(owner.bud, column, &owner.offers[column])
        self.sorted.search(column, &owner.offers[column])
        return 0

    cdef int search_sample(self) except -2 nogil:
        """Search `max_features` random columns that vary, and more until there is a winner."""
        cdef vector[int]* order = &self.shuffled
        cdef Py_ssize_t i, j, n_tried = 0, n_wanted = self.problem.rules.max_features
        cdef Py_ssize_t n_live = self.bud.live.size()
        cdef int column, best = -1
        copy_into(self.shuffled, self.bud.live)
        for column in self.bud.live:
            self.offers[column].verdict = UNTRIED
        while n_wanted and n_tried < n_live:
            self.batch.clear()
            for i in range(n_tried, min(n_tried + n_wanted, n_live)):
                if i % 1024 == 1023:
                    self.problem.watch.poll()
                j = i + <Py_ssize_t>(uniform(self.bud.seed, SHUFFLE_KEYS + i) * (n_live - i))
                self.offers[order[0][j]].verdict = WANTED
                self.batch.push_back(order[0][j])
                order[0][j] = order[0][i]
            if <Py_ssize_t>self.batch.size() * 16 < n_live:
                sort(self.batch.begin(), self.batch.end())
            else:  # picking them out in order is quicker
                self.batch.clear()
                self.select(self.bud.live, WANTED, self.batch)
            self.search(self.batch)
            n_tried += self.batch.size()
            for column in self.batch:
                n_wanted -= self.offers[column].verdict != CONSTANT
            if n_wanted == 0 or n_tried == n_live:
                if n_tried > <Py_ssize_t>self.batch.size():
                    sort(self.candidates.begin(), self.candidates.end())
                best = self.winner()
                n_wanted = self.problem.rules.max_features if best < 0 else 0
        return best

    cdef int select(self, vector[int]& columns, int verdict, vector[int]& out) except -1 nogil:
        """Append those of the columns that have a verdict."""
        cdef Py_ssize_t n = out.size()
        cdef int column
        out.resize(n + columns.size())
        for column in columns:
            out[n] = column
            n += self.offers[column].verdict == verdict
        out.resize(n)
        return 0

    cdef int winner(self) noexcept nogil:
        """The earliest best column, or -1. Gain ratio counts only with about the mean gain."""
        cdef bint by_ratio = self.problem.rules.gain_ratio
        cdef double score, total_gain = 0, standing = 0 if by_ratio else -1
        cdef int column, best = -1, n_averaged = 0
        cdef Offer* offer
        for column in self.candidates:
            if self.problem.table.n_levels[column] < self.problem.rules.many_levels:
                total_gain += self.offers[column].gain
                n_averaged += 1
        if n_averaged == 0:
            return -1
        cdef double least_gain = total_gain / n_averaged - MEAN_GAIN_SLACK if by_ratio else -1
        for column in self.candidates:
            offer = &self.offers[column]
            score = gain_ratio(offer, self.bud.weight) if by_ratio else offer.gain
            if (offer.gain >= least_gain) & (score - standing > self.problem.rules.tie):
                best, standing = column, score
        return best

    cdef double chance_bits(self, int best) noexcept nogil:
        """About what the best of the node's offers would save if the labels were noise.

        Neighbouring cuts are much alike, so a column's cuts count only as their logarithm.
        """
        cdef Py_ssize_t n_cuts
        cdef double n_tests = 0
        cdef int column
        for column in self.candidates:
            n_cuts = max(self.offers[column].n_cuts, 1)
            n_tests += 1 + TESTS_PER_DOUBLING * (63 - leading_zeros(n_cuts))
        # Laurent and Massart's bound on chi-squared, for the classes after the first two.
        cdef double bits = log_2(n_tests), n_more = max(<int>self.bud.present.size() - 2, 0)
        bits += CLASS_BITS * n_more + 1.2 * sqrt(n_more * bits)
        return bits + self.offers[best].level_bits

    cdef int describe(self, int column, Test* test) except -1 nogil:
        cdef Offer* offer = &self.offers[column]
        cdef double[2] values
        test[0] = Test(THRESHOLD, column, 2, 0, 0, 0, 0, 0, offer.gap_branch, SHARED)
        if offer.gap_branch == ONLY_GAPS:
            test.kind = PRESENCE
        elif self.problem.table.n_levels[column] >= 0:
            test.kind = self.problem.rules.nominal_test
        if test.kind == MULTIWAY:
            test.n_branches = self.problem.table.n_levels[column]
        elif test.kind == EQUALS:
            test.threshold = self.ranks.bin_values[offer.below]
        elif test.kind == SUBSET:
            self.counted.list_levels(self.bud, offer, test, self.listed)
        elif test.kind == THRESHOLD and self.problem.rules.random_cuts:
            test.threshold = test.ceiling = offer.threshold
        elif test.kind == THRESHOLD:
            find_gap(self.ranks, self.bud, offer, column, values)
            test.threshold, test.ceiling = between(values[0], values[1], 0.5), values[1]
            if self.problem.rules.tidy:
                test.threshold = tidied(test.threshold, values[0], values[1])
        if test.kind == PRESENCE:
            test.threshold, test.gap_branch, test.unlisted_branch = INFINITY, 1, 0
        return 0


cdef int search_part(Worker* worker, void* owner, Py_ssize_t index) except -1 nogil:
    return (<Splitter>worker.splitter).search_part(<Splitter>owner, index)


cdef double tidied(double midpoint, double low, double high) noexcept nogil:
    """Round to 14 digits, so that half-way from 0.46 to 0.47 is 0.465, not 0.46499999999999997."""
    cdef double scale = 1
    while fabs(midpoint) * scale < 1e13 and scale < 1e22:  # larger powers of ten are not exact
        scale *= 10
    cdef double rounded = rint(midpoint * scale) / scale
    return rounded if low <= rounded < high and fabs(midpoint) * scale >= 1e13 else midpoint
