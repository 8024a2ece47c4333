cimport cython
from libcpp.vector cimport vector


@cython.final
cdef class Target:
    cdef object arrays
    cdef const int* rows  # ascending; NULL for all of the table's
    cdef Py_ssize_t n_rows
    cdef const int* labels  # by row of the table
    cdef const double* weights  # the same; NULL if every row weighs 1
    cdef bint has_uneven_rows  # a row is one row, whatever it weighs
    cdef double design_effect  # the weight that is worth one row of evidence
    cdef int n_classes
    cdef int commonest
    cdef vector[double] totals  # raw weight of each class
    cdef vector[double] factors  # what growth multiplies each class's weight by
    cdef vector[double] scales  # and what probabilities multiply it by
    cdef vector[double] costs
    cdef vector[int] tie_order

    cdef int add_up(self) except -1

    cdef inline int row_at(self, Py_ssize_t i) noexcept nogil:
        return self.rows[i] if self.rows != NULL else i

    cdef inline double weight_of(self, Py_ssize_t row) noexcept nogil:
        return self.weights[row] if self.weights != NULL else 1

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
