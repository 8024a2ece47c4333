"""Puts a nominal column's levels in an order, so that a cut of that order is a good subset."""

cimport cython
from libcpp.algorithm cimport sort

from ..platform.common cimport derive_seed, total
from ..platform.vectors cimport refill

cdef double SCORE_STEPS = 1e8
cdef enum:
    AVERAGING_ROUNDS = 3


@cython.final
cdef class LevelOrder:
    """One thread's scratch."""

    cdef int arrange(self, OpenNode* node, int* bins, Py_ssize_t n) except -1 nogil:
        """Order bins by their rate of the rare class or, with more than two, by all the classes."""
        cdef Py_ssize_t i, k = node.counts.size()
        cdef const double* cells = node.histogram.get().cells.data()
        cdef double rare
        self.level_scores.resize(n)
        self.ranks.resize(n)
        if node.present.size() > 2:
            self.score_by_classes(node, bins, n)
        else:
            for i in range(n):
                rare = cells[bins[i] * k + node.rare]
                self.level_scores[i] = rare / total(cells + bins[i] * k, k)
        for i in range(n):
            # Rounded, so that the residue of a subtraction cannot reorder equal scores.
            self.ranks[i].first = <int>(self.level_scores[i] * SCORE_STEPS + 0.5)
            self.ranks[i].second = bins[i]
        sort(self.ranks.begin(), self.ranks.end())
        for i in range(n):
            bins[i] = self.ranks[i].second
        return 0

    cdef int score_by_classes(self, OpenNode* node, const int* bins, Py_ssize_t n) except -1 nogil:
        """Reciprocal averaging: a level scores the mean of its rows' classes, and a class the mean
        of its rows' levels. Levels with like classes end up side by side."""
        cdef Py_ssize_t _, i, c, k = node.counts.size(), n_present = node.present.size()
        cdef const double* cells
        cdef double weight, score
        self.class_scores.resize(n_present)
        for c in range(n_present):
            self.class_scores[c] = (c + 0.5) / n_present
        for _ in range(AVERAGING_ROUNDS):
            refill(self.sums, 2 * n_present, 0)
            for i in range(n):
                cells, weight, score = &node.histogram.get().cells[bins[i] * k], 0, 0
                for c in range(n_present):
                    weight += node.factors[c] * cells[node.present[c]]
                    score += node.factors[c] * cells[node.present[c]] * self.class_scores[c]
                self.level_scores[i] = score = score / weight if weight > 0 else 0
                for c in range(n_present):
                    self.sums[2 * c] += cells[node.present[c]] * score
                    self.sums[2 * c + 1] += cells[node.present[c]]
            for c in range(n_present):
                if self.sums[2 * c + 1] > node.lightest / 2:  # less is only residue
                    self.class_scores[c] = self.sums[2 * c] / self.sums[2 * c + 1]
        return 0


cdef Py_ssize_t draw_subset(uint64_t seed, int* bins, Py_ssize_t n) noexcept nogil:
    """Move a random proper subset of the bins to the front. Returns its size."""
    cdef uint64_t coins = 0
    cdef Py_ssize_t i, n_first = 0
    cdef int drawn
    while n_first == 0 or n_first == n:
        n_first = 0
        for i in range(n):
            if i % 64 == 0:
                coins = seed = derive_seed(seed, 0)
            drawn = bins[i]
            bins[i], bins[n_first] = bins[n_first], drawn
            n_first += coins >> i % 64 & 1
    return n_first
