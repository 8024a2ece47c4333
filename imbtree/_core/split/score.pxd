cimport cython
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..platform.common cimport EPSILON, reaches
from ..platform.simd cimport LANES
from .open_node cimport CANDIDATE, OpenNode, SplitInfo

cdef struct CutRange:  # of the rated cuts, those that may beat the best so far
    Py_ssize_t first, stop  # those outside this range cannot change the outcome
    Py_ssize_t n_allowed

cdef struct Minima:  # of a branch
    double rows, weight, rows_without_rare

cdef enum:
    MAX_CUTS = 256  # rated at a time: the scratch stays in the first-level cache
    GROUPS = 2 * MAX_CUTS + 8


@cython.final
cdef class Scorer:
    cdef Problem problem
    cdef OpenNode* node
    cdef int k  # classes present
    cdef double node_term
    cdef vector[double] known  # raw weight of each present class where the column is known
    cdef double min_side_weight
    cdef int direction  # of the column's constraint, or 0
    cdef bint learns_gaps  # the column has gaps here, which may be sent down one branch
    cdef double* best_side  # if so, the first side of the best split
    cdef vector[double] side_memory

    # A group is a set of rows: a side of a cut, a branch, the known or the missing rows.
    cdef vector[double] table  # [present class][GROUPS], raw; one spare row
    cdef double rows[GROUPS]  # raw weight
    cdef double weights[GROUPS]  # with class factors
    cdef double impurities[GROUPS]  # weight x impurity
    cdef double gains[MAX_CUTS + LANES]

    cdef int begin_node(self, OpenNode* node) except -1 nogil
    cdef void begin_column(self, const double* missing, bint numeric) noexcept nogil
    cdef double side_minimum(self, double known_weight) noexcept nogil
    cdef void measure(self, Py_ssize_t n) noexcept nogil
    cdef void put_known(self, Py_ssize_t group) noexcept nogil
    cdef void rate_cuts(self, Py_ssize_t n) noexcept nogil
    cdef CutRange best_range(self, Py_ssize_t n, const SplitInfo* info) noexcept nogil
    cdef void reset_info(self, SplitInfo* info) noexcept nogil
    cdef void finish_info(self, SplitInfo* info, Py_ssize_t n_cuts) noexcept nogil

    cdef inline double* of_class(self, Py_ssize_t c) noexcept nogil:
        return &self.table[c * GROUPS]

    cdef inline bint is_large_enough(self, Py_ssize_t group) noexcept nogil:
        return large_enough(
            self.rows[group], self.weights[group], self.of_class(self.node.favoured_slot)[group],
            self.minima(),
        )

    cdef inline Minima minima(self) noexcept nogil:
        return Minima(self.node.min_leaf, self.min_side_weight, self.node.min_unfavoured)

    cdef inline bint follows(self, int direction, Py_ssize_t cut, Py_ssize_t n) noexcept nogil:
        """Whether class 1's rate moves in a direction, if there is one, across one of `n` cuts."""
        if direction == 0:
            return True
        cdef double rise = self.of_class(1)[n + cut] * self.of_class(0)[cut]
        rise -= self.of_class(1)[cut] * self.of_class(0)[n + cut]
        return direction * rise > 1e-9 * self.rows[cut] * self.rows[n + cut]

    cdef inline bint beats(self, Py_ssize_t cut, SplitInfo* info) noexcept nogil:
        return self.gains[cut] - info.gain > self.problem.split.tie

    cdef inline bint is_better(self, const SplitInfo* other, const SplitInfo* info) noexcept nogil:
        return other.status == CANDIDATE and (
            info.status != CANDIDATE or other.gain - info.gain > self.problem.split.tie
        )

    cdef inline void take(self, Py_ssize_t cut, Py_ssize_t n, SplitInfo* info) noexcept nogil:
        """Make one of the `n` cuts just rated the best split."""
        info.status, info.gain = CANDIDATE, self.gains[cut]
        info.rows[0], info.rows[1] = self.rows[cut], self.rows[n + cut]
        info.sides[0], info.sides[1] = self.weights[cut], self.weights[n + cut]
        cdef const double* rare = self.of_class(self.node.rare_slot)
        info.rare_rows[0], info.rare_rows[1] = rare[cut], rare[n + cut]
        cdef int c
        for c in range(self.k if self.learns_gaps else 0):
            self.best_side[c] = self.of_class(c)[cut]


cdef inline bint large_enough(
    double rows, double weight, double rare_rows, Minima least
) noexcept nogil:
    return reaches(rows, least.rows) & reaches(weight, least.weight) & (
        reaches(rare_rows, 0.5) | reaches(rows, least.rows_without_rare)
    )


cdef inline double gain_ratio(const SplitInfo* info, double weight) noexcept nogil:
    if info.split_information < EPSILON:
        return 0
    return info.gain / (info.split_information / weight)
