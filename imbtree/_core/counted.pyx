"""The best test on a counted column, numeric or nominal, read from the node's tally."""

cimport cython
from libc.math cimport INFINITY
from libcpp.algorithm cimport copy_n, sort

from .bud cimport CANDIDATE, CONSTANT, NO_TEST
from .common cimport (
    EPSILON, EQUALS, MULTIWAY, PRESENCE, bits_saved, derive_seed, exceeds, random_cut, total,
    uniform, x_log_x,
)
from .levels cimport draw_subset
from .score cimport MAX_CUTS, Field, gain_ratio
from .tally cimport list_occupied

cdef enum:
    MAX_UNPOOLED = 8  # levels; so few cost little to tell apart


@cython.final
cdef class CountedSearch:
    """One thread's scratch."""

    def __cinit__(self, Ranks ranks not None, GapSearch gaps not None):
        self.problem, self.ranks, self.scorer, self.gaps = ranks.problem, ranks, gaps.column, gaps
        self.order = LevelOrder()
        self.sums.resize(self.problem.n_classes)
        self.rest.resize(self.problem.n_classes)
        self.unpooled.resize(self.problem.n_classes)

    cdef int search(self, Bud* bud, int column, Offer* offer) except -1 nogil:
        cdef Py_ssize_t n_first, n_cuts = 0
        self.load(bud, column)
        self.scorer.open_offer(offer)
        if self.n_bins + self.scorer.learns_gaps < 2:
            offer.verdict = CONSTANT
        elif self.problem.table.n_levels[column] < 0:
            if not self.problem.rules.random_cuts:
                n_cuts = self.sweep(0, self.n_bins - 1, self.problem.rules.min_gap, offer)
            elif self.n_bins > 1:
                n_cuts = self.cut_at_random(column, offer)
            self.gaps.close_offer(offer, n_cuts)
        elif self.problem.rules.nominal_test == MULTIWAY:
            if not 0 < self.problem.rules.max_leaves < self.problem.table.n_levels[column]:
                self.split_all(offer)
        elif self.problem.rules.nominal_test == EQUALS:
            self.single_out(offer)
        elif not self.problem.rules.random_cuts:
            self.search_subsets(offer)
        elif self.n_bins > 1:
            n_first = draw_subset(derive_seed(bud.seed, column), self.bins.data(), self.n_bins)
            self.scorer.close_offer(offer, self.sweep(n_first - 1, n_first, 0, offer))
        return 0

    cdef int list_levels(
        self, Bud* bud, Offer* offer, Test* test, vector[int]& out
    ) except -1 nogil:
        """Fill in a SUBSET offer's test, and its levels as the draft lists them."""
        cdef int bin, branch = 0
        self.load(bud, test.column)
        copy_n(self.pool_cells(), self.unpooled.size(), self.unpooled.data())
        if offer.least_rows:
            self.pool(offer.least_rows)
        if self.problem.rules.random_cuts:
            draw_subset(derive_seed(bud.seed, test.column), self.bins.data(), self.n_bins)
        else:
            self.order.arrange(bud, self.bins.data(), self.n_bins)
        copy_n(self.unpooled.data(), self.unpooled.size(), self.pool_cells())
        out.clear()
        if self.gap_bin == offer.below == self.bins[0] or (
            self.gap_bin == offer.above == self.bins[self.n_bins - 1]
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
            branch |= bin == offer.below
        sort(out.begin(), out.end())
        test.n_listed = out.size()
        return 0

    cdef int load(self, Bud* bud, int column) except -1 nogil:
        """List a column's occupied bins. Informative gaps are one more level for a subset."""
        cdef Py_ssize_t first = self.ranks.first_bins[self.ranks.places[column]]
        cdef bint is_numeric = self.problem.table.n_levels[column] < 0
        self.bud, self.gap_bin = bud, self.ranks.first_bins[self.ranks.places[column] + 1] - 1
        if <Py_ssize_t>self.bins.size() <= self.gap_bin - first:
            self.bins.resize(self.gap_bin - first + 1)
        self.n_bins = list_occupied(bud.tally.get(), first, self.gap_bin, self.bins.data())
        self.scorer.begin_column(
            &bud.tally.get().cells[<Py_ssize_t>self.gap_bin * self.problem.n_classes], is_numeric
        )
        if not is_numeric and self.gaps.are_informative():
            self.bins[self.n_bins] = self.gap_bin
            self.n_bins += 1
            self.scorer.begin_column(NULL, False)
        return 0

    cdef void put_bins(self, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        """Make each of `n` bins a group."""
        cdef Py_ssize_t c, i, k = self.problem.n_classes
        cdef const int* bins = self.bins.data() + start
        cdef const double* cells
        cdef double* groups
        for c in range(self.scorer.k):
            cells = &self.bud.tally.get().cells[self.bud.present[c]]
            groups = self.scorer.of_class(c)
            for i in range(n):
                groups[i] = cells[bins[i] * k]

    cdef Py_ssize_t sweep(
        self, Py_ssize_t first, Py_ssize_t stop, double min_gap, Offer* offer
    ) noexcept nogil:
        """The earliest best of the cuts that follow the bins at `first` to `stop`.

        Returns how many were admissible.
        """
        cdef Py_ssize_t start = first, n, c, i, best, n_cuts = 0, k = self.problem.n_classes
        cdef const double* values = self.ranks.bin_values.data()
        cdef const int* bins = self.bins.data()
        cdef const double* cells = self.bud.tally.get().cells.data()
        cdef double* gains = self.scorer.gains
        cdef Field field
        cdef double running, standing = offer.gain, tie = self.problem.rules.tie
        for c in range(self.scorer.k):
            running = 0
            for i in range(first):
                running += cells[bins[i] * k + self.bud.present[c]]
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
            best, field = -1, self.scorer.contenders(n, offer)
            n_cuts += field.n_allowed
            for i in range(field.first, field.stop):
                if gains[i] - standing > tie:
                    best, standing = i, gains[i]
            if best >= 0:
                self.scorer.take(best, n, offer)
                offer.below, offer.above = bins[best], bins[best + 1]
            start += n
        return n_cuts

    cdef void accumulate(
        self, const int* bins, Py_ssize_t n, Py_ssize_t c, Py_ssize_t d
    ) noexcept nogil:
        """Make running sums the groups of two present classes, whose additions can overlap."""
        cdef Py_ssize_t i, k = self.problem.n_classes
        cdef const double* c_cells = &self.bud.tally.get().cells[self.bud.present[c]]
        cdef const double* d_cells = &self.bud.tally.get().cells[self.bud.present[d]]
        cdef double* c_groups = self.scorer.of_class(c)
        cdef double* d_groups = self.scorer.of_class(d)
        cdef double c_sum = self.sums[c], d_sum = self.sums[d]
        for i in range(n):
            c_sum, d_sum = c_sum + c_cells[bins[i] * k], d_sum + d_cells[bins[i] * k]
            c_groups[i], d_groups[i] = c_sum, d_sum
        self.sums[c], self.sums[d] = c_sum, d_sum

    cdef Py_ssize_t cut_at_random(self, int column, Offer* offer) noexcept nogil:
        cdef const double* values = self.ranks.bin_values.data()
        cdef Py_ssize_t i = 0
        offer.threshold = random_cut(
            values[self.bins[0]], values[self.bins[self.n_bins - 1]], uniform(self.bud.seed, column)
        )
        while values[self.bins[i + 1]] <= offer.threshold:
            i += 1
        return self.sweep(i, i + 1, 0, offer)

    cdef void split_all(self, Offer* offer) noexcept nogil:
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
        offer.verdict = CANDIDATE if n_large >= 2 else NO_TEST
        offer.gain = (self.scorer.impurities[n] - after) / self.bud.weight
        offer.split_information = (
            self.scorer.node_term - terms - x_log_x(self.bud.weight - self.scorer.weights[n])
        )
        if offer.gain * self.scorer.weights[n] < EPSILON:
            offer.gain = 0

    cdef void single_out(self, Offer* offer) noexcept nogil:
        """One level against the rest. Unlike a cut, C4.5 picks the level by gain ratio."""
        cdef Py_ssize_t start, i, n
        cdef double score, standing = offer.gain
        cdef Offer level = offer[0]
        for start from 0 <= start < self.n_bins by MAX_CUTS:
            n = min(<Py_ssize_t>MAX_CUTS, self.n_bins - start)
            self.put_bins(start, n)
            self.scorer.rate_cuts(n)
            for i in range(n):
                if self.scorer.gains[i] == -INFINITY:
                    continue
                self.scorer.take(i, n, &level)
                self.scorer.close_offer(&level, 1)
                level.below = self.bins[start + i]
                if level.gain * self.scorer.weights[2 * n] < EPSILON:
                    level.gain = 0
                score = level.gain
                if self.problem.rules.gain_ratio:
                    score = gain_ratio(&level, self.bud.weight)
                if (
                    score - standing > self.problem.rules.tie
                    or self.ranks.bin_values[level.below] == 0
                ):
                    offer[0], standing = level, score
                elif offer.verdict != CANDIDATE:  # it cannot win, but it lowers the mean gain
                    offer[0] = level
                    offer.gain = 0

    cdef int search_subsets(self, Offer* offer) except -1 nogil:
        """The best cut of the levels, or of the frequent ones and a pool of the rest.

        Each level is charged for, so a long tail would hide what the frequent levels say.
        """
        cdef double least_rows = 2
        cdef Py_ssize_t n_frequent = 1
        cdef Offer pooled
        cdef int bin
        self.cut_levels(offer)
        copy_n(self.pool_cells(), self.unpooled.size(), self.unpooled.data())
        while self.n_bins > MAX_UNPOOLED and n_frequent:
            n_frequent = 0
            for bin in self.bins.data()[:self.n_bins]:
                n_frequent += self.is_frequent(bin, least_rows)
            if 0 < 2 * n_frequent <= self.n_bins:
                self.pool(least_rows)
                self.scorer.open_offer(&pooled)
                self.cut_levels(&pooled)
                pooled.least_rows = least_rows
                if self.scorer.outbids(&pooled, offer):
                    offer[0] = pooled
            least_rows *= 4
        copy_n(self.unpooled.data(), self.unpooled.size(), self.pool_cells())
        return 0

    cdef int cut_levels(self, Offer* offer) except -1 nogil:
        self.order.arrange(self.bud, self.bins.data(), self.n_bins)
        self.scorer.close_offer(offer, self.sweep(0, self.n_bins - 1, 0, offer))
        if offer.verdict == CANDIDATE and self.problem.rules.level_bits:
            self.discount_levels(offer)
        return 0

    cdef bint is_frequent(self, int bin, double least_rows) noexcept nogil:
        cdef Py_ssize_t k = self.problem.n_classes
        return bin < self.gap_bin - 1 and not exceeds(
            least_rows, total(&self.bud.tally.get().cells[bin * k], k)
        )

    cdef void pool(self, double least_rows) noexcept nogil:
        """Add the levels that have too few rows to the bin of other levels."""
        cdef Py_ssize_t c, n = 0, k = self.problem.n_classes
        cdef double* pool = self.pool_cells()
        cdef int bin
        for bin in self.bins.data()[:self.n_bins]:
            if bin == self.gap_bin or self.is_frequent(bin, least_rows):
                self.bins[n] = bin
                n += 1
            elif bin != self.gap_bin - 1:
                for c in range(k):
                    pool[c] += self.bud.tally.get().cells[bin * k + c]
        self.bins[n], self.n_bins = self.gap_bin - 1, n + 1

    cdef double* pool_cells(self) noexcept nogil:
        return &self.bud.tally.get().cells[<Py_ssize_t>(self.gap_bin - 1) * self.problem.n_classes]

    cdef void discount_levels(self, Offer* offer) noexcept nogil:
        """Take off the part of the gain that ordering so many levels finds in pure noise.

        Levels with under two rows each are identifiers, whose whole gain is of that kind.
        """
        cdef Py_ssize_t c, i, k = self.problem.n_classes, n_present = self.scorer.k
        cdef const double* cells = self.bud.tally.get().cells.data()
        cdef double* side = self.sums.data()
        for c in range(n_present):
            side[c] = 0
        for i in range(self.n_bins):
            for c in range(n_present):
                side[c] += cells[self.bins[i] * k + self.bud.present[c]]
            if self.bins[i] == offer.below:
                break
        cdef double bits = bits_saved(self.scorer.known.data(), side, self.rest.data(), n_present)
        bits /= self.problem.rules.design_effect
        cdef double real_bits = bits - self.problem.rules.level_bits * (self.n_bins - 2)
        cdef double rows_per_level = total(self.scorer.known.data(), n_present) / self.n_bins
        if self.n_bins == 2:
            return
        if real_bits < EPSILON or exceeds(2, rows_per_level):
            offer.verdict = NO_TEST
        else:
            offer.gain *= real_bits / bits
            offer.level_bits = bits - real_bits
