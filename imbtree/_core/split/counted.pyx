"""The best test on a counted column, numeric or nominal, read from the node's histogram."""

cimport cython
from libc.math cimport INFINITY
from libcpp.algorithm cimport copy_n, sort

from ..platform.common cimport (
    EPSILON, EQUALS, MULTIWAY, PRESENCE, bits_saved, derive_seed, exceeds, random_cut, total,
    uniform, x_log_x,
)
from .boundaries cimport sweep_boundaries
from .histogram cimport list_occupied
from .levels cimport draw_subset
from .open_node cimport CANDIDATE, CONSTANT, NO_TEST
from .score cimport MAX_CUTS, CutRange, gain_ratio

cdef enum:
    MAX_UNPOOLED = 8  # levels; so few cost little to tell apart
    LONG_COLUMN = 24  # bins


@cython.final
cdef class CountedSearch:
    """One thread's scratch."""

    def __cinit__(self, Problem problem not None, GapSearch gaps not None):
        self.problem, self.ranks, self.scorer, self.gaps = problem, problem.ranks, gaps.column, gaps
        self.target = self.problem.target
        self.order = LevelOrder()
        self.sums.resize(self.target.n_classes)
        self.rest.resize(self.target.n_classes)
        self.unpooled.resize(self.target.n_classes)

    cdef int search(self, OpenNode* node, int column, SplitInfo* info) except -1 nogil:
        cdef Py_ssize_t n_first, n_cuts = 0
        self.load(node, column)
        self.scorer.reset_info(info)
        if self.n_bins + self.scorer.learns_gaps < 2:
            info.status = CONSTANT
        elif self.problem.has_order(column):
            if not self.problem.split.random_cuts:
                n_cuts = -1
                if has_long_runs(self):
                    n_cuts = sweep_boundaries(
                        self.scorer, self.cells_of(0), self.bins.data(), self.n_bins, info
                    )
                if n_cuts < 0:
                    n_cuts = self.sweep(0, self.n_bins - 1, self.problem.split.min_gap, info)
            elif self.n_bins > 1:
                n_cuts = self.cut_at_random(column, info)
            self.gaps.finish_info(info, n_cuts)
        elif self.problem.split.nominal_test == MULTIWAY:
            if not 0 < self.problem.prune.max_leaves < self.problem.table.n_levels[column]:
                self.split_all(info)
        elif self.problem.split.nominal_test == EQUALS:
            self.single_out(info)
        elif not self.problem.split.random_cuts:
            self.search_subsets(info)
        elif self.n_bins > 1:
            n_first = draw_subset(derive_seed(node.seed, column), self.bins.data(), self.n_bins)
            self.scorer.finish_info(info, self.sweep(n_first - 1, n_first, 0, info))
        return 0

    cdef int list_levels(
        self, OpenNode* node, SplitInfo* info, Test* test, vector[int]& out
    ) except -1 nogil:
        """Fill in a SUBSET split's test, and its levels as the tree builder lists them."""
        cdef int bin, branch = 0
        self.load(node, test.column)
        copy_n(self.cells_of(self.gap_bin - 1), self.unpooled.size(), self.unpooled.data())
        if info.least_rows:
            self.pool(info.least_rows)
        if self.problem.split.random_cuts:
            draw_subset(derive_seed(node.seed, test.column), self.bins.data(), self.n_bins)
        else:
            self.order.arrange(node, self.bins.data(), self.n_bins)
        copy_n(self.unpooled.data(), self.unpooled.size(), self.cells_of(self.gap_bin - 1))
        out.clear()
        if self.gap_bin == info.below == self.bins[0] or (
            self.gap_bin == info.above == self.bins[self.n_bins - 1]
        ):
            test.kind = PRESENCE
            return 0
        for bin in self.bins.data()[:self.n_bins]:
            if bin == self.gap_bin:
                test.gap_branch = branch
            elif bin == self.gap_bin - 1:
                test.unlisted_branch = branch
            else:
                out.push_back(2 * <int>self.ranks.bin_values[bin] + branch)
            branch |= bin == info.below
        sort(out.begin(), out.end())
        test.n_listed = out.size()
        return 0

    cdef int load(self, OpenNode* node, int column) except -1 nogil:
        """List a column's occupied bins. Informative gaps are one more level for a subset."""
        cdef Py_ssize_t first = self.ranks.first_bins[self.ranks.places[column]]
        cdef bint has_order = self.problem.has_order(column)
        self.scorer.direction = self.problem.direction(column)
        self.node, self.gap_bin = node, self.ranks.first_bins[self.ranks.places[column] + 1] - 1
        if <Py_ssize_t>self.bins.size() <= self.gap_bin - first:
            self.bins.resize(self.gap_bin - first + 1)
        self.n_bins = list_occupied(node.histogram.get(), first, self.gap_bin, self.bins.data())
        self.scorer.begin_column(self.cells_of(self.gap_bin), has_order)
        if not has_order and self.gaps.are_informative():
            self.bins[self.n_bins] = self.gap_bin
            self.n_bins += 1
            self.scorer.begin_column(NULL, False)
        return 0

    cdef void put_bins(self, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        """Make each of `n` bins a group."""
        cdef Py_ssize_t c, i, k = self.target.n_classes
        cdef const int* bins = self.bins.data() + start
        cdef const double* cells
        cdef double* groups
        for c in range(self.scorer.k):
            cells = &self.node.histogram.get().cells[self.node.present[c]]
            groups = self.scorer.of_class(c)
            for i in range(n):
                groups[i] = cells[bins[i] * k]

    cdef Py_ssize_t sweep(
        self, Py_ssize_t first, Py_ssize_t stop, double min_gap, SplitInfo* info
    ) noexcept nogil:
        """The earliest best of the cuts that follow the bins at `first` to `stop`.

        Returns how many were admissible.
        """
        cdef Py_ssize_t start = first, n, c, i, best, n_cuts = 0, k = self.target.n_classes
        cdef const double* values = self.ranks.bin_values.data()
        cdef const int* bins = self.bins.data()
        cdef const double* cells = self.node.histogram.get().cells.data()
        cdef double* gains = self.scorer.gains
        cdef CutRange cuts
        cdef double running, standing = info.gain, tie = self.problem.split.tie
        for c in range(self.scorer.k):
            running = 0
            for i in range(first):
                running += cells[bins[i] * k + self.node.present[c]]
            self.sums[c] = running
        while start < stop:
            n = min(<Py_ssize_t>MAX_CUTS, stop - start)
            bins = self.bins.data() + start
            for c from 0 <= c < self.scorer.k by 2:
                self.accumulate(bins, n, c, min(c + 1, self.scorer.k - 1))
            self.scorer.rate_cuts(n)
            for i in range(n if min_gap > 0 else 0):
                if not values[bins[i]] + min_gap < values[bins[i + 1]]:
                    gains[i] = -INFINITY
            best, cuts = -1, self.scorer.best_range(n, info)
            n_cuts += cuts.n_allowed
            for i in range(cuts.first, cuts.stop):
                if gains[i] - standing > tie:
                    best, standing = i, gains[i]
            if best >= 0:
                self.scorer.take(best, n, info)
                info.below, info.above = bins[best], bins[best + 1]
            start += n
        return n_cuts

    cdef void accumulate(
        self, const int* bins, Py_ssize_t n, Py_ssize_t c, Py_ssize_t d
    ) noexcept nogil:
        """Make running sums the groups of two present classes, whose additions can overlap."""
        cdef Py_ssize_t i, k = self.target.n_classes
        cdef const double* c_cells = &self.node.histogram.get().cells[self.node.present[c]]
        cdef const double* d_cells = &self.node.histogram.get().cells[self.node.present[d]]
        cdef double* c_groups = self.scorer.of_class(c)
        cdef double* d_groups = self.scorer.of_class(d)
        cdef double c_sum = self.sums[c], d_sum = self.sums[d]
        for i in range(n):
            c_sum, d_sum = c_sum + c_cells[bins[i] * k], d_sum + d_cells[bins[i] * k]
            c_groups[i], d_groups[i] = c_sum, d_sum
        self.sums[c], self.sums[d] = c_sum, d_sum

    cdef Py_ssize_t cut_at_random(self, int column, SplitInfo* info) noexcept nogil:
        cdef const double* values = self.ranks.bin_values.data()
        cdef Py_ssize_t i = 0
        info.threshold = random_cut(
            values[self.bins[0]], values[self.bins[self.n_bins - 1]],
            uniform(self.node.seed, column),
        )
        while values[self.bins[i + 1]] <= info.threshold:
            i += 1
        return self.sweep(i, i + 1, 0, info)

    cdef void split_all(self, SplitInfo* info) noexcept nogil:
        """A branch for each level."""
        cdef Py_ssize_t start, i, n = 0, n_large = 0
        cdef double after = 0, terms = 0
        for start from 0 <= start < self.n_bins by MAX_CUTS:
            n = min(<Py_ssize_t>MAX_CUTS, self.n_bins - start)
            self.put_bins(start, n)
            self.scorer.put_known(n)
            self.scorer.measure(n + 1)
            after += total(self.scorer.impurities, n)
            for i in range(n):
                terms += x_log_x(self.scorer.weights[i])
                n_large += self.scorer.is_large_enough(i)
        info.status = CANDIDATE if n_large >= 2 else NO_TEST
        info.gain = (self.scorer.impurities[n] - after) / self.node.weight
        info.split_information = (
            self.scorer.node_term - terms - x_log_x(self.node.weight - self.scorer.weights[n])
        )
        if info.gain * self.scorer.weights[n] < EPSILON:
            info.gain = 0

    cdef void single_out(self, SplitInfo* info) noexcept nogil:
        """One level against the rest. Unlike a cut, C4.5 picks the level by gain ratio."""
        cdef Py_ssize_t start, i, n
        cdef double score, standing = info.gain
        cdef SplitInfo level = info[0]
        for start from 0 <= start < self.n_bins by MAX_CUTS:
            n = min(<Py_ssize_t>MAX_CUTS, self.n_bins - start)
            self.put_bins(start, n)
            self.scorer.rate_cuts(n)
            for i in range(n):
                if self.scorer.gains[i] == -INFINITY:
                    continue
                self.scorer.take(i, n, &level)
                self.scorer.finish_info(&level, 1)
                level.below = self.bins[start + i]
                if level.gain * self.scorer.weights[2 * n] < EPSILON:
                    level.gain = 0
                score = level.gain
                if self.problem.split.gain_ratio:
                    score = gain_ratio(&level, self.node.weight)
                if (
                    score - standing > self.problem.split.tie
                    or self.ranks.bin_values[level.below] == 0
                ):
                    info[0], standing = level, score
                elif info.status != CANDIDATE:  # it cannot win, but it lowers the mean gain
                    info[0] = level
                    info.gain = 0

    cdef int search_subsets(self, SplitInfo* info) except -1 nogil:
        """The best cut of the levels, or of the frequent ones and a pool of the rest.

        Each level is charged for, so a long tail would hide what the frequent levels say.
        """
        cdef double least_rows = 2
        cdef Py_ssize_t n_frequent = 1
        cdef SplitInfo pooled
        cdef int bin
        self.cut_levels(info)
        copy_n(self.cells_of(self.gap_bin - 1), self.unpooled.size(), self.unpooled.data())
        while self.n_bins > MAX_UNPOOLED and n_frequent:
            n_frequent = 0
            for bin in self.bins.data()[:self.n_bins]:
                n_frequent += self.is_frequent(bin, least_rows)
            if 0 < 2 * n_frequent <= self.n_bins:
                self.pool(least_rows)
                self.scorer.reset_info(&pooled)
                self.cut_levels(&pooled)
                pooled.least_rows = least_rows
                if self.scorer.is_better(&pooled, info):
                    info[0] = pooled
            least_rows *= 4
        copy_n(self.unpooled.data(), self.unpooled.size(), self.cells_of(self.gap_bin - 1))
        return 0

    cdef int cut_levels(self, SplitInfo* info) except -1 nogil:
        self.order.arrange(self.node, self.bins.data(), self.n_bins)
        self.scorer.finish_info(info, self.sweep(0, self.n_bins - 1, 0, info))
        if info.status == CANDIDATE and self.problem.split.level_bits:
            self.discount_levels(info)
        return 0

    cdef bint is_frequent(self, int bin, double least_rows) noexcept nogil:
        cdef double rows = total(self.cells_of(bin), self.target.n_classes)
        return bin < self.gap_bin - 1 and not exceeds(least_rows, rows)

    cdef void pool(self, double least_rows) noexcept nogil:
        """Add the levels that have too few rows to the bin of other levels."""
        cdef Py_ssize_t c, n = 0, k = self.target.n_classes
        cdef double* pool = self.cells_of(self.gap_bin - 1)
        cdef int bin
        for bin in self.bins.data()[:self.n_bins]:
            if bin == self.gap_bin or self.is_frequent(bin, least_rows):
                self.bins[n] = bin
                n += 1
            elif bin != self.gap_bin - 1:
                for c in range(k):
                    pool[c] += self.cells_of(bin)[c]
        self.bins[n], self.n_bins = self.gap_bin - 1, n + 1

    cdef double* cells_of(self, Py_ssize_t bin) noexcept nogil:
        return &self.node.histogram.get().cells[bin * self.target.n_classes]

    cdef void discount_levels(self, SplitInfo* info) noexcept nogil:
        """Take off the part of the gain that ordering so many levels finds in pure noise.

        Levels with under two rows each are identifiers, whose whole gain is of that kind.
        """
        cdef Py_ssize_t c, i, k = self.target.n_classes, n_present = self.scorer.k
        cdef const double* cells = self.node.histogram.get().cells.data()
        cdef double* side = self.sums.data()
        for c in range(n_present):
            side[c] = 0
        for i in range(self.n_bins):
            for c in range(n_present):
                side[c] += cells[self.bins[i] * k + self.node.present[c]]
            if self.bins[i] == info.below:
                break
        cdef double bits = bits_saved(self.scorer.known.data(), side, self.rest.data(), n_present)
        bits /= self.target.design_effect
        cdef double real_bits = bits - self.problem.split.level_bits * (self.n_bins - 2)
        cdef double rows_per_level = total(self.scorer.known.data(), n_present) / self.n_bins
        if self.n_bins == 2:
            return
        if real_bits < EPSILON or exceeds(2, rows_per_level):
            info.status = NO_TEST
        else:
            info.gain *= real_bits / bits
            info.level_bits = bits - real_bits


cdef inline bint has_long_runs(CountedSearch search) noexcept nogil:
    """Whether most bins of the column in hand may be pure, and all its cuts are allowed."""
    cdef const OpenNode* node = search.node
    if search.n_bins < LONG_COLUMN or search.scorer.k != 2 or search.target.n_classes != 2:
        return False
    if search.scorer.direction or search.problem.split.min_gap > 0:
        return False
    return search.problem.table.is_sparse or (
        3 * min(node.items.starts[1], node.items.starts[2] - node.items.starts[1]) < search.n_bins
    )
