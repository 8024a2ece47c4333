cimport cython
from libcpp.vector cimport vector

from .bud cimport CANDIDATE, Bud, Offer
from .common cimport EPSILON, reaches
from .problem cimport Problem
from .simd cimport LANES

cdef struct Field:  # the rated cuts, as challengers of an offer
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
    cdef Bud* bud
    cdef int k  # classes present
    cdef double node_term
    cdef vector[double] known  # raw weight of each present class where the column is known
    cdef double min_side_weight
    cdef bint learns_gaps  # the column has gaps here, which may be sent down one branch
    cdef double* best_side  # if so, the first side of the offer
    cdef vector[double] side_memory

    # A group is a set of rows: a side of a cut, a branch, the known or the missing rows.
    cdef vector[double] table  # [present class][GROUPS], raw; one spare row
    cdef double rows[GROUPS]  # raw weight
    cdef double weights[GROUPS]  # with class factors
    cdef double impurities[GROUPS]  # weight x impurity
    cdef double gains[MAX_CUTS + LANES]

    cdef int begin_node(self, Bud* bud) except -1 nogil
    cdef void begin_column(self, const double* missing, bint numeric) noexcept nogil
    cdef double side_minimum(self, double known_weight) noexcept nogil
    cdef void measure(self, Py_ssize_t n) noexcept nogil
    cdef void put_known(self, Py_ssize_t group) noexcept nogil
    cdef void rate_cuts(self, Py_ssize_t n) noexcept nogil
    cdef Field contenders(self, Py_ssize_t n, const Offer* offer) noexcept nogil
    cdef void open_offer(self, Offer* offer) noexcept nogil
    cdef void close_offer(self, Offer* offer, Py_ssize_t n_cuts) noexcept nogil

    cdef inline double* of_class(self, Py_ssize_t c) noexcept nogil:
        return &self.table[c * GROUPS]

    cdef inline bint is_large_enough(self, Py_ssize_t group) noexcept nogil:
        return large_enough(
            self.rows[group], self.weights[group], self.of_class(self.bud.favoured_slot)[group],
            self.minima(),
        )

    cdef inline Minima minima(self) noexcept nogil:
        return Minima(self.bud.min_leaf, self.min_side_weight, self.bud.min_unfavoured)

    cdef inline bint beats(self, Py_ssize_t cut, Offer* offer) noexcept nogil:
        return self.gains[cut] - offer.gain > self.problem.rules.tie

    cdef inline bint outbids(self, const Offer* challenger, const Offer* offer) noexcept nogil:
        return challenger.verdict == CANDIDATE and (
            offer.verdict != CANDIDATE or challenger.gain - offer.gain > self.problem.rules.tie
        )

    cdef inline void take(self, Py_ssize_t cut, Py_ssize_t n, Offer* offer) noexcept nogil:
        """Make one of the `n` cuts just rated the offer."""
        offer.verdict, offer.gain = CANDIDATE, self.gains[cut]
        offer.rows[0], offer.rows[1] = self.rows[cut], self.rows[n + cut]
        offer.sides[0], offer.sides[1] = self.weights[cut], self.weights[n + cut]
        cdef const double* rare = self.of_class(self.bud.rare_slot)
        offer.rare_rows[0], offer.rare_rows[1] = rare[cut], rare[n + cut]
        cdef int c
        for c in range(self.k if self.learns_gaps else 0):
            self.best_side[c] = self.of_class(c)[cut]


cdef inline bint large_enough(
    double rows, double weight, double rare_rows, Minima least
) noexcept nogil:
    return reaches(rows, least.rows) & reaches(weight, least.weight) & (
        reaches(rare_rows, 0.5) | reaches(rows, least.rows_without_rare)
    )


cdef inline double gain_ratio(const Offer* offer, double weight) noexcept nogil:
    if offer.split_information < EPSILON:
        return 0
    return offer.gain / (offer.split_information / weight)
