"""Impurity and gain of many groups of rows at once. Every kind of test is scored here."""

cimport cython
from libc.math cimport INFINITY

from ..platform.common cimport x_log_x
from ..platform.simd cimport vectorised
from .open_node cimport NO_TEST, SHARED

cdef double MAX_SCALED_SIDE = 25  # C4.5's cap on the side minimum that grows with the node
cdef double REFUSED = -2  # a gain that never wins, though its cut counts among those tried


@cython.final
cdef class Scorer:
    """One thread's scratch."""

    def __cinit__(self, Problem problem not None):
        self.problem = problem
        self.side_memory.resize(problem.target.n_classes)
        self.best_side = self.side_memory.data()

    cdef int begin_node(self, OpenNode* node) except -1 nogil:
        self.node, self.k = node, node.present.size()
        self.node_term = x_log_x(node.weight)
        if <int>self.known.size() < self.k:
            self.known.resize(self.k)
            self.table.resize((self.k + 1) * GROUPS)
        return 0

    cdef void begin_column(self, const double* missing, bint numeric) noexcept nogil:
        """`missing` is the raw weight of each class that lacks the column, or NULL for none."""
        cdef double known_weight = 0, gaps = 0
        cdef int c, label
        for c in range(self.k):
            label = self.node.present[c]
            self.known[c] = self.node.counts[label] - (missing[label] if missing != NULL else 0)
            known_weight += self.node.factors[c] * self.known[c]
            gaps += self.node.counts[label] - self.known[c]
        self.learns_gaps = self.problem.split.learn_gaps and gaps >= EPSILON
        self.min_side_weight = self.side_minimum(known_weight) if numeric else self.node.floor

    cdef double side_minimum(self, double known_weight) noexcept nogil:
        """The least weight on each side of a numeric cut."""
        cdef double scaled = min(self.problem.split.side_share * known_weight, MAX_SCALED_SIDE)
        return max(scaled, self.node.floor)

    cdef void measure(self, Py_ssize_t n) noexcept nogil:
        """Fill in the rows, weight and impurity of the first `n` groups."""
        vectorised(self.problem.table.simd, measure_groups(self, n))

    cdef void put_known(self, Py_ssize_t group) noexcept nogil:
        cdef int c
        for c in range(self.k):
            self.of_class(c)[group] = self.known[c]

    cdef void rate_cuts(self, Py_ssize_t n) noexcept nogil:
        """Given the first sides of `n` cuts, find their gains: -inf if a side is too small."""
        self.put_known(2 * n)
        vectorised(self.problem.table.simd, rate(self, n))
        cdef Py_ssize_t i
        for i in range(n if self.direction else 0):
            if not self.follows(self.direction, i, n):
                self.gains[i] = min(self.gains[i], REFUSED)

    cdef CutRange best_range(self, Py_ssize_t n, const SplitInfo* info) noexcept nogil:
        """Cuts compete in turn, but one that beats all the others by the tolerance must win."""
        cdef CutRange cuts = CutRange(0, n, 0)
        cdef Py_ssize_t i
        if n < LANES:  # too few to be worth a search
            for i in range(n):
                cuts.n_allowed += self.gains[i] > -INFINITY
        else:
            vectorised(self.problem.table.simd, find_best(self.gains, n, info.gain,
                       self.problem.split.tie, &cuts))
        return cuts

    cdef void reset_info(self, SplitInfo* info) noexcept nogil:
        # C4.5 wants some gain. Like scikit-learn, the plain criteria also take a cut with none.
        info.status, info.gain = NO_TEST, 0 if self.problem.split.gain_ratio else -1
        info.gap_branch, info.least_rows, info.level_bits = SHARED, 0, 0

    cdef void finish_info(self, SplitInfo* info, Py_ssize_t n_cuts) noexcept nogil:
        """Find a binary test's split information, and deduct the bits that name it in `n_cuts`."""
        info.n_cuts = n_cuts
        if info.status != CANDIDATE:
            return
        cdef bint is_charged = self.problem.split.mdl and n_cuts > 1
        if is_charged:
            info.gain -= self.problem.split.mdl * x_log_x(n_cuts) / n_cuts / self.node.weight
        if not self.problem.split.gain_ratio:  # a cut that does not pay may lead to one that does
            return
        info.split_information = (
            self.node_term - x_log_x(info.sides[0]) - x_log_x(info.sides[1])
            - x_log_x(self.node.weight - info.sides[0] - info.sides[1])
        )
        if is_charged and info.gain < self.problem.split.tie:
            info.status = NO_TEST


cdef inline int rate(Scorer scorer, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t c, i
    cdef double* counts
    cdef double known, gain
    for c in range(scorer.k):
        counts, known = scorer.of_class(c), scorer.known[c]
        for i in range(n):
            counts[n + i] = known - counts[i]
    measure_groups(scorer, 2 * n + 1)

    cdef double before = scorer.impurities[2 * n], scale = 1 / scorer.node.weight
    cdef const double* rare = scorer.of_class(scorer.node.favoured_slot)
    cdef Minima least = scorer.minima()
    cdef bint is_allowed
    for i in range(n):
        gain = (before - scorer.impurities[i] - scorer.impurities[n + i]) * scale
        is_allowed = large_enough(scorer.rows[i], scorer.weights[i], rare[i], least)
        is_allowed &= large_enough(scorer.rows[n + i], scorer.weights[n + i], rare[n + i], least)
        scorer.gains[i] = gain if is_allowed else -INFINITY


cdef inline int find_best(
    double* gains, Py_ssize_t n, double standing, double tie, CutRange* cuts
) noexcept nogil:
    cdef double[LANES] bests
    cdef double best = -INFINITY
    cdef Py_ssize_t i, lane, n_close = 0, n_allowed = 0, position = 0
    for lane in range(LANES):
        bests[lane] = gains[n + lane] = -INFINITY
    for i from 0 <= i < n by LANES:
        for lane in range(LANES):
            bests[lane] = gains[i + lane] if gains[i + lane] > bests[lane] else bests[lane]
    for lane in range(LANES):
        best = max(best, bests[lane])
    for i in range((n + LANES - 1) & -LANES):
        n_allowed += gains[i] > -INFINITY
        n_close += not best - gains[i] > tie
        position += i & -<Py_ssize_t>(gains[i] == best)  # NEON has no 64-bit product
    cuts[0] = CutRange(0, n if best - standing > tie else 0, n_allowed)
    if cuts.stop and n_close == 1:
        cuts.first, cuts.stop = position, position + 1


cdef inline int measure_groups(Scorer scorer, Py_ssize_t n) noexcept nogil:
    """A vector of groups at a time; the results past `n` are never read."""
    cdef Py_ssize_t start
    for start from 0 <= start < n by LANES:
        if scorer.problem.split.gini:
            measure_lanes(scorer, start, scorer.k, True)
        elif scorer.k == 2:  # a constant lets the compiler overlap the logarithms
            measure_lanes(scorer, start, 2, False)
        else:
            measure_lanes(scorer, start, scorer.k, False)


cdef inline void measure_lanes(
    Scorer scorer, Py_ssize_t start, Py_ssize_t k, bint gini
) noexcept nogil:
    cdef double[LANES] rows, weights, terms
    cdef const double* counts
    cdef double factor, weight
    cdef Py_ssize_t c, lane
    for lane in range(LANES):
        rows[lane] = weights[lane] = terms[lane] = 0
    for c in range(k):
        counts, factor = scorer.of_class(c) + start, scorer.node.factors[c]
        for lane in range(LANES):
            weight = factor * counts[lane]
            terms[lane] -= weight * weight if gini else x_log_x(weight)
            rows[lane] += counts[lane]
            weights[lane] += weight
    for lane in range(LANES):
        weight = weights[lane]
        if gini:
            terms[lane] = weight + terms[lane] / weight if weight > 0 else 0
        else:
            terms[lane] += x_log_x(weight)
    for lane in range(LANES):
        scorer.rows[start + lane], scorer.weights[start + lane] = rows[lane], weights[lane]
        scorer.impurities[start + lane] = terms[lane]
