cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from .table cimport Table
from .watch cimport Watch


cdef struct Rules:  # documented in imbtree._rules.Rules
    bint gain_ratio
    bint gini
    bint random_cuts
    int nominal_test
    double mdl
    bint learn_gaps
    double gap_bits
    bint whole_missing
    bint relative
    double design_effect
    double min_leaf_rows
    double min_leaf_mass
    double max_unfavoured
    double tie
    double min_gap
    double many_levels
    double min_split
    double min_leaf
    double min_leaf_weight
    double balance
    double coverage
    double level_bits
    double side_share
    double shift
    double shift_ratio
    double shift_locality
    double min_decrease
    int max_depth
    int max_features
    int max_leaves
    bint collapse
    int pruning
    int n_folds
    bint raising
    double confidence
    double deviate
    double cost_bits
    double top_cost
    double leaf_bits
    double ccp_alpha
    bint snap
    bint tidy
    double smoothing
    bint laplace
    bint seen_only
    uint64_t seed

cdef enum Pruning:  # mirrored by imbtree._rules.Pruning
    UNPRUNED
    PESSIMISTIC
    COVERAGE
    HELD_OUT

cdef struct Tuning:  # documented in imbtree._rules.Tuning
    double rows_per_counted_value
    double cells_per_inherited_bin
    Py_ssize_t min_shared_cells
    int simd


@cython.final
cdef class Problem:
    cdef Table table
    cdef Watch watch
    cdef Rules rules
    cdef Tuning tuning
    cdef object arrays
    cdef const int* labels
    cdef const double* weights  # NULL if every row weighs 1
    cdef int n_classes
    cdef int commonest
    cdef vector[double] totals  # raw weight of each class
    cdef vector[double] factors  # what growth multiplies each class's weight by
    cdef vector[double] scales  # and what probabilities multiply it by
    cdef vector[double] costs
    cdef vector[int] tie_order

    cdef double impurity(self, const double* counts) noexcept nogil

    cdef inline double weight_of(self, Py_ssize_t row) noexcept nogil:
        return self.weights[row] if self.weights != NULL else 1

    cdef inline bint has_uneven_rows(self) noexcept nogil:
        """Whether a node's weight can differ from its number of rows."""
        return self.rules.relative and self.weights != NULL

    cdef inline double weigh(self, const double* counts) noexcept nogil:
        cdef double weight = 0
        cdef int c
        for c in range(self.n_classes):
            weight += self.factors[c] * counts[c]
        return weight

    cdef inline double error(self, const double* counts) noexcept nogil:
        """The weight outside the heaviest class."""
        cdef double heaviest = 0
        cdef int c
        for c in range(self.n_classes):
            heaviest = max(heaviest, self.factors[c] * counts[c])
        return self.weigh(counts) - heaviest


cdef list checked_order(tie_order, Py_ssize_t n_costs, Py_ssize_t n_classes)
