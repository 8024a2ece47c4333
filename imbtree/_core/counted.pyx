"""The best test on a counted column, numeric or nominal, read from the node's tally."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libcpp.algorithm cimport sort

from .bud cimport CANDIDATE, CONSTANT, NO_TEST
from .common cimport (
    EPSILON, EQUALS, MULTIWAY, between, derive_seed, exceeds, information, total, uniform, x_log_x
)
from .score cimport MAX_CUTS, Field, gain_ratio
from .tally cimport list_occupied

cdef double RATE_STEPS = 1e8


@cython.final
cdef class CountedSearch:
    """One thread's scratch."""

    def __cinit__(self, Ranks ranks not None, Scorer scorer not None):
        self.problem, self.ranks, self.scorer = ranks.problem, ranks, scorer
        self.sums.resize(self.problem.n_classes)

    cdef int search(self, Bud* bud, int column, Offer* offer) except -1 nogil:
        cdef Py_ssize_t n_first
        self.load(bud, column)
        self.scorer.open_offer(offer)
        if self.n_bins < 2:
            offer.verdict = CONSTANT
        elif self.problem.table.n_levels[column] < 0:
            if self.problem.rules.random_cuts:
                self.cut_at_random(column, offer)
            else:
                self.sweep(0, self.n_bins - 1, self.problem.rules.min_gap, offer)
        elif self.problem.rules.nominal_test == MULTIWAY:
            if not 0 < self.problem.rules.max_leaves < self.problem.table.n_levels[column]:
                self.split_all(offer)
        elif self.problem.rules.nominal_test == EQUALS:
            self.single_out(offer)
        elif self.problem.rules.random_cuts:
            n_first = self.draw_levels(column)
            self.sweep(n_first - 1, n_first, 0, offer)
        else:
            self.order_levels()
            self.sweep(0, self.n_bins - 1, 0, offer)
            if offer.verdict == CANDIDATE and self.problem.rules.level_bits:
                self.discount_levels(offer)
        return 0

    cdef int list_levels(
        self, Bud* bud, int column, Offer* offer, vector[int]& out
    ) except -1 nogil:
        """The levels of a SUBSET offer, as the draft lists them."""
        cdef int i, branch = 0
        self.load(bud, column)
        if self.problem.rules.random_cuts:
            self.draw_levels(column)
        else:
            self.order_levels()
        out.clear()
        for i in range(self.n_bins):
            out.push_back(2 * <int>self.ranks.bin_values[self.bins[i]] + branch)
            branch |= self.bins[i] == offer.below
        sort(out.begin(), out.end())
        return 0

    cdef int load(self, Bud* bud, int column) except -1 nogil:
        cdef Py_ssize_t first = self.ranks.first_bins[self.ranks.places[column]]
        cdef Py_ssize_t missing = self.ranks.first_bins[self.ranks.places[column] + 1] - 1
        if <Py_ssize_t>self.bins.size() < missing - first:
            self.bins.resize(missing - first)
        self.bud = bud
        self.n_bins = list_occupied(bud.tally.get(), first, missing, self.bins.data())
        self.scorer.begin_column(
            &bud.tally.get().cells[missing * self.problem.n_classes],
            self.problem.table.n_levels[column] < 0,
        )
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

    cdef void sweep(
        self, Py_ssize_t first, Py_ssize_t stop, double min_gap, Offer* offer
    ) noexcept nogil:
        """The earliest best of the cuts that follow the bins at `first` to `stop`."""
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
        self.scorer.close_offer(offer, n_cuts)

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

    cdef void cut_at_random(self, int column, Offer* offer) noexcept nogil:
        cdef const double* values = self.ranks.bin_values.data()
        cdef Py_ssize_t i = 0
        offer.threshold = between(
            values[self.bins[0]], values[self.bins[self.n_bins - 1]], uniform(self.bud.seed, column)
        )
        while values[self.bins[i + 1]] <= offer.threshold:
            i += 1
        self.sweep(i, i + 1, 0, offer)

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
        cdef Offer level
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

    cdef Py_ssize_t draw_levels(self, int column) noexcept nogil:
        """Move a random proper subset of the bins to the front. Returns its size."""
        cdef uint64_t coins = 0, seed = derive_seed(self.bud.seed, column)
        cdef Py_ssize_t i, n_first = 0
        cdef int* bins = self.bins.data()
        cdef int drawn
        while n_first == 0 or n_first == self.n_bins:
            n_first = 0
            for i in range(self.n_bins):
                if i % 64 == 0:
                    coins = seed = derive_seed(seed, 0)
                drawn = bins[i]
                bins[i], bins[n_first] = bins[n_first], drawn
                n_first += coins >> i % 64 & 1
        return n_first

    cdef int order_levels(self) except -1 nogil:
        """Order the bins by their rate of the rare class."""
        cdef Py_ssize_t i, k = self.problem.n_classes
        cdef const double* cells
        self.rates.resize(self.n_bins)
        for i in range(self.n_bins):
            cells = &self.bud.tally.get().cells[self.bins[i] * k]
            # Rounded, so that the residue of a subtraction cannot reorder equal rates.
            self.rates[i].first = <int>(cells[self.bud.rare] / total(cells, k) * RATE_STEPS + 0.5)
            self.rates[i].second = self.bins[i]
        sort(self.rates.begin(), self.rates.end())
        for i in range(self.n_bins):
            self.bins[i] = self.rates[i].second
        return 0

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
        cdef double bits = information(self.scorer.known.data(), n_present)
        bits -= information(side, n_present)
        for c in range(n_present):
            side[c] = self.scorer.known[c] - side[c]
        bits -= information(side, n_present)
        cdef double real_bits = bits - self.problem.rules.level_bits * (self.n_bins - 2)
        cdef double rows_per_level = total(self.scorer.known.data(), n_present) / self.n_bins
        if real_bits < EPSILON or (self.n_bins > 2 and exceeds(2, rows_per_level)):
            offer.verdict = NO_TEST
        else:
            offer.gain *= real_bits / bits
