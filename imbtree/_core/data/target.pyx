"""What one fit learns: the labels and weights of some rows of a table."""

cimport cython

import numpy as np


@cython.final
cdef class Target:
    """Checked once, and then only read. `labels` and `weights` have an entry for each of `rows`.

    Counts stay raw everywhere, so that probabilities and pruning can see the real evidence.
    Class factors are applied where a weight is compared or scored.
    """

    def __cinit__(self, Py_ssize_t n_table_rows, rows, labels, weights, classes):
        self.n_rows = n_table_rows if rows is None else len(rows)
        if not 0 < self.n_rows == len(labels) == len(labels if weights is None else weights):
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"X has {self.n_rows} rows and y has {len(labels)}."
            )
        if rows is not None:
            if rows[0] < 0 or rows.max() >= n_table_rows or (np.diff(rows) <= 0).any():
                raise ValueError("A subset must list rows of the table once each, in order.")
            labels = by_table_row(labels, rows, n_table_rows)
            weights = None if weights is None else by_table_row(weights, rows, n_table_rows)
        cdef const int[::1] row_view = rows, label_view = labels
        cdef const double[::1] weight_view = weights
        self.arrays = rows, labels, weights
        self.rows = &row_view[0] if rows is not None else NULL
        self.labels = &label_view[0]
        self.weights = &weight_view[0] if weights is not None else NULL
        self.has_uneven_rows = classes.is_relative and weights is not None
        self.design_effect = classes.design_effect
        self.factors, self.costs = classes.factors.tolist(), classes.costs.tolist()
        self.n_classes, self.scales = self.factors.size(), classes.scales.tolist()
        self.scales.resize(self.n_classes)
        self.tie_order = checked_order(classes.tie_order, self.costs.size(), self.n_classes)
        self.add_up()

    cdef int add_up(self) except -1:
        cdef Py_ssize_t i, n_second = 0
        cdef unsigned int greatest = 0
        cdef const int* labels = self.labels
        with nogil:
            for i in range(self.n_rows):
                greatest = max(greatest, <unsigned int>labels[self.row_at(i)])
                n_second += labels[self.row_at(i)]
        if greatest >= <unsigned int>self.n_classes:
            raise ValueError(f"Label code {<int>greatest} is out of range.")
        self.totals.resize(self.n_classes)
        if self.n_classes == 2 and self.weights == NULL:
            self.totals[0], self.totals[1] = self.n_rows - n_second, n_second
        else:
            with nogil:
                for i in range(self.n_rows):
                    self.totals[labels[self.row_at(i)]] += self.weight_of(self.row_at(i))
        self.commonest = max(range(self.n_classes), key=list(self.totals).__getitem__)
        return 0


cdef by_table_row(values, rows, Py_ssize_t n_table_rows):
    spread = np.zeros(n_table_rows, values.dtype)
    spread[rows] = values
    return spread


cdef list checked_order(tie_order, Py_ssize_t n_costs, Py_ssize_t n_classes):
    order = tie_order.tolist()
    if not 0 < n_classes == n_costs or sorted(order) != list(range(n_classes)):
        raise ValueError("Each class needs a cost and a place in the tie order.")
    return order
