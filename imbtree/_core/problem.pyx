"""What one tree is fitted to, checked once and then only read."""

cimport cython

from .common cimport x_log_x
from .simd cimport simd_level


@cython.final
cdef class Problem:
    """Rows, their classes and weights, and the rules of growth and pruning.

    Counts stay raw everywhere, so that probabilities and pruning can see the real evidence.
    Class factors are applied where a weight is compared or scored.
    """

    def __cinit__(
        self,
        Table table not None,
        const int[::1] labels not None,
        const double[::1] weights,
        classes,
        Rules rules,
        Tuning tuning,
        Watch watch not None,
    ):
        cdef Py_ssize_t row, n_rows = table.n_rows
        self.table, self.watch, self.rules, self.tuning = table, watch, rules, tuning
        self.tuning.simd = min(tuning.simd, simd_level())
        self.factors, self.costs = classes.factors.tolist(), classes.costs.tolist()
        self.n_classes = self.factors.size()
        self.scales = classes.scales.tolist()
        self.scales.resize(self.n_classes)
        self.tie_order = checked_order(classes.tie_order, self.costs.size(), self.n_classes)
        if not 0 < n_rows == labels.shape[0] or (weights is not None and len(weights) != n_rows):
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"X has {n_rows} rows and y has {labels.shape[0]}."
            )
        self.arrays = labels, weights
        self.labels = &labels[0]
        self.weights = &weights[0] if weights is not None else NULL

        self.totals.resize(self.n_classes)
        cdef unsigned int greatest = 0
        cdef Py_ssize_t n_second = 0
        with nogil:
            for row in range(n_rows):
                greatest = max(greatest, <unsigned int>self.labels[row])
                n_second += self.labels[row]
        if greatest >= <unsigned int>self.n_classes:
            raise ValueError(f"Label code {<int>greatest} is out of range.")
        if self.n_classes == 2 and weights is None:
            self.totals[0], self.totals[1] = n_rows - n_second, n_second
        else:
            with nogil:
                for row in range(n_rows):
                    self.totals[self.labels[row]] += self.weight_of(row)
        self.commonest = max(range(self.n_classes), key=list(self.totals).__getitem__)

    cdef double impurity(self, const double* counts) noexcept nogil:
        """A node's weight times its entropy or Gini impurity."""
        cdef double part, parts = 0, weight = self.weigh(counts)
        cdef int c
        for c in range(self.n_classes):
            part = self.factors[c] * counts[c]
            parts += part * part if self.rules.gini else x_log_x(part)
        if self.rules.gini:
            return max(weight - parts / weight, 0) if weight > 0 else 0
        return max(x_log_x(weight) - parts, 0)


cdef list checked_order(tie_order, Py_ssize_t n_costs, Py_ssize_t n_classes):
    order = tie_order.tolist()
    if not 0 < n_classes == n_costs or sorted(order) != list(range(n_classes)):
        raise ValueError("Each class needs a cost and a place in the tie order.")
    return order
