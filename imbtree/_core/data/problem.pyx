"""All that the stages of one fit read: a ranked table, a target, and each stage's rules."""

cimport cython

from ..platform.common cimport SUBSET, x_log_x
from .rules cimport with_defaults


@cython.final
cdef class Problem:
    def __cinit__(
        self,
        RankedTable ranks not None,
        Target target not None,
        dict rules not None,
        Interrupt interrupt not None,
    ):
        self.ranks, self.table, self.tuning = ranks, ranks.table, ranks.tuning
        self.target, self.interrupt = target, interrupt
        rules = with_defaults(rules)
        self.split, self.grow, self.prune, self.finish = rules, rules, rules, rules
        if target.n_classes != ranks.n_classes or ranks.for_random_cuts > self.split.random_cuts:
            raise ValueError("The table was ranked for another number of classes or kind of cuts.")
        if rules["directions"]:
            self.directions = rules["directions"]
            if len(rules["directions"]) != self.table.n_columns or target.n_classes != 2:
                raise ValueError("Directions need two classes, and one for each column.")
        if self.split.nominal_test == SUBSET and self.table.schema.origins:
            self.is_ordinal.resize(self.table.n_columns)
            for column, origin in self.table.schema.origins.items():
                self.is_ordinal[column] = origin.is_ordered or self.direction(column) != 0

    cdef double impurity(self, const double* counts) noexcept nogil:
        """A node's weight times its entropy or Gini impurity."""
        cdef double part, parts = 0, weight = self.target.weigh(counts)
        cdef int c
        for c in range(self.target.n_classes):
            part = self.target.factors[c] * counts[c]
            parts += part * part if self.split.gini else x_log_x(part)
        if self.split.gini:
            return max(weight - parts / weight, 0) if weight > 0 else 0
        return max(x_log_x(weight) - parts, 0)
