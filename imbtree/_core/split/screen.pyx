"""Finds the cut that clearly has the most entropy gain, at a cost that does not grow with classes.

One row changes the terms of one class, and with whole rows those changes are the same for every
column. Sums of changes are rounded unlike the scorer's, so they only pick the cut that it rates.
"""

cimport cython
from libc.math cimport INFINITY

from ..data.ranks cimport row_of
from ..platform.common cimport x_log_x
from ..platform.simd cimport vectorised
from ..platform.vectors cimport refill

cdef double ROUNDING = 1e-13  # of the gain, for each row; far more than the sums can lose


@cython.final
cdef class CutScreen:
    """One thread's scratch, for nodes whose rows all weigh 1."""

    def __cinit__(self, Scorer scorer not None):
        self.scorer, self.labels = scorer, scorer.problem.target.labels
        self.cursors.resize(scorer.problem.target.n_classes)
        self.factors.resize(scorer.problem.target.n_classes)

    cdef int begin_node(self) except -1 nogil:
        cdef size_t size = self.scorer.node.items.rows.size() + self.scorer.k
        refill(self.tabled, self.scorer.k, -1)
        if self.changes.size() < size:
            self.changes.resize(size)
        return 0

    cdef void begin_column(self) noexcept nogil:
        cdef Py_ssize_t c, label, first = 0
        cdef double known, factor
        self.terms = self.weight = self.whole_weight = 0
        self.best = self.second = -INFINITY
        for c in range(self.scorer.k):
            label, known = self.scorer.node.present[c], self.scorer.known[c]
            factor = self.scorer.node.factors[c]
            if self.tabled[c] != known:
                self.tabled[c] = known
                vectorised(self.scorer.problem.table.simd, list_changes(
                    <int>known, factor, &self.changes[first]
                ))
            self.cursors[label], self.factors[label] = first, factor
            self.whole_weight += factor * known
            first += self.scorer.node.items.starts[label + 1] + 1
            first -= self.scorer.node.items.starts[label]

    cdef void add_word(
        self, const uint32_t* entries, Py_ssize_t start, Py_ssize_t size, uint64_t cuts
    ) noexcept nogil:
        """Pass up to 64 more entries. `cuts` marks those that a cut may follow."""
        cdef double[64] scores, weights
        cdef double terms = self.terms, weight = self.weight
        cdef Py_ssize_t* cursors = self.cursors.data()
        cdef const double* changes = self.changes.data()
        cdef const double* factors = self.factors.data()
        cdef const int* labels = self.labels
        cdef Py_ssize_t i
        cdef int label
        for i in range(size):
            label = labels[row_of(entries[start + i])]
            terms, weight = terms + changes[cursors[label]], weight + factors[label]
            cursors[label] += 1
            scores[i], weights[i] = terms, weight
        self.terms, self.weight = terms, weight
        if not cuts:
            return
        vectorised(self.scorer.problem.table.simd, subtract_sides(
            weights, self.whole_weight, size, scores
        ))
        for i in range(size):
            if scores[i] > self.second and cuts >> i & 1:
                self.second = min(scores[i], self.best)
                if scores[i] > self.best:
                    self.best, self.position = scores[i], start + i

    cdef bint put_clear_best(self, const uint32_t* entries) noexcept nogil:
        """Make the best cut the scorer's first, unless a tie could go to another."""
        cdef double margin = 2 * self.scorer.problem.split.tie
        cdef Py_ssize_t i, c
        margin += ROUNDING * self.scorer.node.items.rows.size()
        if not self.best - self.second > margin * self.scorer.node.weight:
            return False
        for c in self.scorer.node.present:
            self.cursors[c] = 0
        for i in range(self.position + 1):
            self.cursors[self.labels[row_of(entries[i])]] += 1
        for c in range(self.scorer.k):
            self.scorer.of_class(c)[0] = self.cursors[self.scorer.node.present[c]]
        return True


cdef inline int list_changes(int n, double factor, double* out) noexcept nogil:
    cdef int i
    for i in range(n + 1):
        out[i] = x_log_x(factor * i) + x_log_x(factor * (n - i))
    for i in range(n):
        out[i] = out[i + 1] - out[i]
    return 0


cdef inline int subtract_sides(
    const double* weights, double whole, Py_ssize_t n, double* scores
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        scores[i] -= x_log_x(weights[i]) + x_log_x(whole - weights[i])
    return 0
