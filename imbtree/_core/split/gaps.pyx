"""Learns where a numeric test sends missing values, or tests only whether they are missing."""

cimport cython

from ..platform.common cimport CLASS_BITS, bits_saved
from .open_node cimport CANDIDATE, ONLY_GAPS


@cython.final
cdef class GapSearch:
    """One thread's scratch."""

    def __cinit__(self, Scorer column not None):
        self.problem, self.column, self.whole = column.problem, column, Scorer(column.problem)
        self.target = self.problem.target
        self.counts.resize(self.target.n_classes)
        self.rest.resize(self.target.n_classes)

    cdef int begin_node(self, OpenNode* node) except -1 nogil:
        cdef Py_ssize_t c
        if self.problem.split.learn_gaps:
            self.whole.begin_node(node)
            for c in range(self.whole.k):
                self.counts[c] = node.counts[node.present[c]]
        return 0

    cdef bint are_informative(self) noexcept nogil:
        """Whether the classes of the rows with gaps differ from the others' beyond chance."""
        return self.column.learns_gaps and self.stands_out(
            self.column.known.data(), self.counts.data()
        )

    cdef bint stands_out(self, const double* part, const double* counts) noexcept nogil:
        cdef double needed = self.problem.split.gap_bits + CLASS_BITS * (self.column.k - 1)
        cdef double bits = bits_saved(counts, part, self.rest.data(), self.column.k)
        return bits > needed * self.target.design_effect

    cdef void finish_info(self, SplitInfo* info, Py_ssize_t n_cuts) noexcept nogil:
        """Finish the best cut on the known rows, and compare it with tests that keep gaps whole.

        Those set the gaps against all other rows, or put them on either side of the cut.
        """
        if not self.are_informative():
            self.column.finish_info(info, n_cuts)
            return
        cdef const double* known = self.column.known.data()
        cdef const double* side = self.column.best_side
        cdef SplitInfo other, cut = info[0]
        cdef Py_ssize_t c, i, n = 1
        # A cut that says nothing by itself would only lend the gaps a few lucky rows.
        if cut.status == CANDIDATE and self.stands_out(side, known):
            n = 3
        self.column.finish_info(info, n_cuts)
        self.whole.begin_column(NULL, False)
        for c in range(self.whole.k):
            self.whole.of_class(c)[0] = known[c]
            if n == 3:
                self.whole.of_class(c)[1] = side[c] + (self.counts[c] - known[c])
                self.whole.of_class(c)[2] = side[c]
        self.whole.rate_cuts(n)
        for i in range(n):
            other = cut
            self.whole.reset_info(&other)
            if not self.whole.beats(i, &other):
                continue
            if i and not self.whole.follows(self.column.direction, i, n):
                continue
            self.whole.take(i, n, &other)
            self.whole.finish_info(&other, n_cuts if i else 1)
            # The boundary shift looks at the known rows alone.
            other.rows, other.rare_rows = cut.rows, cut.rare_rows
            other.gap_branch = i - 1 if i else ONLY_GAPS
            if self.whole.is_better(&other, info):
                info[0] = other
