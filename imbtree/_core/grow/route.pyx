"""Sends a node's rows down its test. A row that lacks the value goes down every branch in part."""

cimport cython
from libc.stdint cimport uint64_t

from ..data.ranks cimport MISSING, row_of
from ..platform.common cimport (
    EPSILON, EQUALS, MULTIWAY, PRESENCE, SUBSET, THRESHOLD, exceeds, total
)
from ..platform.masks cimport first_bits, flagged, pick
from ..platform.simd cimport LANES, WIDEST, count_bits, vectorised
from ..platform.vectors cimport refill

cdef enum:
    BLOCK = 512
    UNLISTED = 3  # in place of a level's branch
    MAX_FRAGMENTS = 200_000_000  # made by one test: 2.4 GB of rows and weights


cdef int add_rows(Problem problem, RowSet* row_set, const int* rows, Py_ssize_t n) except -1 nogil:
    """Add whole rows to a set of rows. NULL stands for the first `n` rows."""
    cdef const int* labels = problem.target.labels
    cdef int c, row, place, n_second = 0, k = problem.target.n_classes
    cdef Py_ssize_t i, old_size = row_set.rows.size()
    cdef bint weighted = problem.target.weights != NULL or not row_set.weights.empty()
    cdef vector[int] cursors
    cursors.resize(k + 1)
    if k == 2:  # counters in memory would each wait for their last change
        for i in range(n):
            n_second += labels[rows[i] if rows != NULL else i]
        cursors[1], cursors[2] = n - n_second, n_second
    else:
        for i in range(n):
            cursors[labels[rows[i] if rows != NULL else i] + 1] += 1
    for c in range(k):
        cursors[c + 1] += cursors[c]
    row_set.starts.resize(k + 1)
    row_set.rows.resize(old_size + n)
    row_set.weights.resize(old_size + n if weighted else 0)

    for c in reversed(range(k)):  # make room behind each class, last class first
        for i in reversed(range(row_set.starts[c], row_set.starts[c + 1])):
            row_set.rows[i + cursors[c]] = row_set.rows[i]
            if weighted:
                row_set.weights[i + cursors[c]] = row_set.weights[i]
        i = row_set.starts[c + 1]
        row_set.starts[c + 1] += cursors[c + 1]
        cursors[c + 1] = i + cursors[c]
    cdef int* grouped = row_set.rows.data()
    cdef int first = cursors[1], second = cursors[k]
    for i in range(n):
        row = rows[i] if rows != NULL else i
        c = labels[row]
        if k == 2:
            place, first, second = first + c * (second - first), first + 1 - c, second + c
        else:
            place = cursors[c + 1]
            cursors[c + 1] += 1
        grouped[place] = row
        if weighted:
            row_set.weights[place] = problem.target.weight_of(row)
    return 0


cdef void count_classes(RowSet* row_set, double* counts) noexcept nogil:
    cdef int c, size
    for c in range(<int>row_set.starts.size() - 1):
        size = row_set.starts[c + 1] - row_set.starts[c]
        if row_set.weights.empty():
            counts[c] = size
        else:
            counts[c] = total(row_set.weights.data() + row_set.starts[c], size)


@cython.final
cdef class Router:
    """One thread's scratch. Use `divide`, then `share_missing`, then `partition`."""

    def __cinit__(self, Problem problem not None):
        self.problem = problem
        self.target = self.problem.target

    cdef int route(
        self, const Test* test, const int* listed, const int* rows, Py_ssize_t n
    ) except -1 nogil:
        """Find the branch of each row."""
        cdef double values[BLOCK]
        cdef Py_ssize_t start, size, i
        self.n_branches = test.n_branches
        if <Py_ssize_t>self.branches.size() < n:
            self.branches.resize(n)
        if test.kind == SUBSET:
            if <int>self.level_branches.size() < self.problem.table.n_levels[test.column] + 2:
                self.level_branches.resize(self.problem.table.n_levels[test.column] + 2, UNLISTED)
                self.level_branches[0] = 2
            for i in range(test.n_listed):
                self.level_branches[1 + (listed[i] >> 1)] = listed[i] & 1
        for start from 0 <= start < n by BLOCK:
            size = min(<Py_ssize_t>BLOCK, n - start)
            self.problem.table.gather(test.column, rows + start, size, values)
            vectorised(self.problem.table.simd, answer(test[0], self.level_branches.data(),
                       values, size, self.branches.data() + start))
        for i in range(test.n_listed):
            self.level_branches[1 + (listed[i] >> 1)] = UNLISTED
        return 0

    cdef int divide(self, const Test* test, const int* listed, RowSet* items) except -1 nogil:
        """Route the items, and add up what each branch receives."""
        self.route(test, listed, items.rows.data(), items.rows.size())
        return self.add_up(items)

    cdef int divide_listed(
        self, const uint32_t* entries, Py_ssize_t n_first, RowSet* items
    ) except -1 nogil:
        """The same for a cut in the items' sorted list, which spares reading the table."""
        cdef Py_ssize_t i, n = items.rows.size(), n_known = n
        cdef const int* rows = items.rows.data()
        cdef int larger = 2 * n_first < n
        self.n_branches = 2
        self.detours.resize(self.problem.table.n_rows)
        if <Py_ssize_t>self.branches.size() < n:
            self.branches.resize(n)
        cdef uint8_t* detours = self.detours.data()
        cdef int* branches = self.branches.data()
        while entries[n_known - 1] & MISSING:
            n_known -= 1
            detours[row_of(entries[n_known])] = larger ^ 2
        for i in range(0 if larger else n_first, n_first if larger else n_known):
            detours[row_of(entries[i])] = 1
        for i in range(n):
            branches[i], detours[rows[i]] = detours[rows[i]] ^ larger, 0
        return self.add_up(items)

    cdef int add_up(self, RowSet* items) except -1 nogil:
        cdef Py_ssize_t c, i, k = self.target.n_classes
        cdef const double* weights = weights_of(items)
        refill(self.counts, (self.n_branches + 1) * k, 0)
        refill(self.sizes, self.n_branches + 1, 0)
        cdef double* counts = self.counts.data()
        cdef Py_ssize_t* sizes = self.sizes.data()
        cdef const int* branches = self.branches.data()
        if self.n_branches == 2:
            for c in range(<Py_ssize_t>items.starts.size() - 1):
                vectorised(self.problem.table.simd, add_up_sides(branches, weights,
                           items.starts[c], items.starts[c + 1], counts + c, k, sizes))
            return 0
        refill(self.cursors, self.n_branches + 1, 0)  # the sizes before the class in hand
        for c in range(<Py_ssize_t>items.starts.size() - 1):
            for i in range(items.starts[c], items.starts[c + 1]):
                sizes[branches[i]] += 1
                if weights != NULL:
                    counts[branches[i] * k + c] += weights[i]
            if weights == NULL:
                for i in range(self.n_branches + 1):
                    counts[i * k + c], self.cursors[i] = sizes[i] - self.cursors[i], sizes[i]
        return 0

    cdef int list_missing(self, RowSet* items, vector[int]& rows) except -1 nogil:
        """Set `rows` to those that lack the tested value."""
        cdef Py_ssize_t i, n = 0
        rows.resize(self.sizes[self.n_branches] + 1)
        for i in range(<Py_ssize_t>items.rows.size()):
            rows[n] = items.rows[i]
            n += self.branches[i] == self.n_branches
        rows.pop_back()
        return 0

    cdef int share_missing(self, Test* test, RowSet* items) except -1 nogil:
        """Set each branch's share of the known weight, and add its part of the missing weight.

        Shares ignore class factors, which would bias the probabilities of rows with gaps.
        Under `whole_missing`, a test that has no branch for them is given the heavier one.
        """
        cdef Py_ssize_t branch, c, k = self.target.n_classes
        cdef const double* missing = &self.counts[self.n_branches * k]
        self.shares.resize(self.n_branches)
        for branch in range(self.n_branches):
            self.shares[branch] = total(&self.counts[branch * k], k)
        if self.problem.grow.whole_missing:
            branch = self.usual_branch(items)
            test.gap_branch = branch if test.gap_branch < 0 else test.gap_branch
            test.unlisted_branch = branch if test.unlisted_branch < 0 else test.unlisted_branch
        if test.gap_branch >= 0 and self.sizes[2]:
            self.join_missing(test.gap_branch)
        cdef double share, known = total(self.shares.data(), self.n_branches)
        for branch in range(self.n_branches):
            share = self.shares[branch] / known if known >= EPSILON else 1.0 / self.n_branches
            self.shares[branch] = share = share if exceeds(share, 0) else 0
            for c in range(k):
                self.counts[branch * k + c] += share * missing[c]
        return 0

    cdef int count_rows(self, RowSet* items) except -1 nogil:
        """Set `row_counts`, once the missing weight is shared. A fragment is a part of a row."""
        cdef Py_ssize_t branch, c, i, k = self.target.n_classes
        cdef const double* weights = self.target.weights
        refill(self.row_counts, (self.n_branches + 1) * k, 0)
        cdef double* counts = self.row_counts.data()
        for c in range(k):
            for i in range(items.starts[c], items.starts[c + 1]):
                counts[self.branches[i] * k + c] += items.weights[i] / weights[items.rows[i]]
            for branch in range(self.n_branches):
                counts[branch * k + c] += self.shares[branch] * counts[self.n_branches * k + c]
        return 0

    cdef int usual_branch(self, RowSet* items) noexcept nogil:
        """The heavier of two branches. An oversampled class would make its own look usual."""
        cdef int c = self.problem.grow.oversampled
        cdef Py_ssize_t i, lead = self.sizes[1] - self.sizes[0]
        if not 0 <= c < self.target.n_classes:
            return exceeds(self.shares[1], self.shares[0])
        for i in range(items.starts[c], items.starts[c + 1]):
            lead += (self.branches[i] == 0) - (self.branches[i] == 1)
        return lead > 0

    cdef void join_missing(self, int branch) noexcept nogil:
        """Send the rows that lack a binary test's value down one branch whole."""
        cdef Py_ssize_t c, i, k = self.target.n_classes
        cdef int* branches = self.branches.data()
        cdef double* counts = self.counts.data()
        for i in range(self.sizes[0] + self.sizes[1] + self.sizes[2]):
            branches[i] = branch if branches[i] == 2 else branches[i]
        self.sizes[branch], self.sizes[2] = self.sizes[branch] + self.sizes[2], 0
        for c in range(k):
            counts[branch * k + c] += counts[2 * k + c]
            counts[2 * k + c] = 0

    cdef Py_ssize_t size_of(self, int branch) noexcept nogil:
        """How many items a branch receives, fragments included."""
        return self.sizes[branch] + (self.sizes[self.n_branches] if self.shares[branch] else 0)

    cdef int partition(self, RowSet* items, RowSet** children) except -1 nogil:
        """Fill each branch's set of rows. One may be `items` itself, and NULL skips a branch."""
        cdef Py_ssize_t size, n_fragments = 0
        cdef int i, branch
        cdef RowSet* child
        for branch in range(self.n_branches):
            if children[branch] != NULL:
                n_fragments += self.size_of(branch) - self.sizes[branch]
        if n_fragments > MAX_FRAGMENTS:
            refuse_fragments(self.sizes[self.n_branches], self.n_branches)
        if self.sizes[self.n_branches] and items.weights.empty():
            refill(items.weights, items.rows.size(), 1)

        for branch in range(self.n_branches):
            child = children[branch]
            if child != NULL and child != items:
                size = self.size_of(branch)
                child.rows.resize(size)
                child.weights.resize(0 if items.weights.empty() else size)
                refill(child.starts, items.starts.size(), 0)
        if self.n_branches == 2:
            for i in range(2):
                branch = i ^ (children[0] == items)  # `items` is overwritten last
                if children[branch] != NULL:
                    vectorised(self.problem.table.simd, partition_side(WIDEST, self, items,
                               children[branch], branch))
        else:
            self.partition_many(items, children)
        for branch in range(self.n_branches):
            child = children[branch]
            if child != NULL:
                child.rows.resize(self.size_of(branch))
                child.weights.resize(0 if child.weights.empty() else child.rows.size())
        return 0

    cdef int partition_many(self, RowSet* items, RowSet** children) except -1 nogil:
        cdef Py_ssize_t c, i, stop, start = 0
        cdef int row, branch, missing = self.n_branches
        cdef bint weighted = not items.weights.empty()
        cdef double weight = 1
        cdef vector[int] sharing
        for branch in range(self.n_branches):
            if children[branch] != NULL and self.shares[branch]:
                sharing.push_back(branch)
        refill(self.cursors, self.n_branches, 0)
        cdef int* cursors = self.cursors.data()
        for c in range(1, <Py_ssize_t>items.starts.size()):
            stop = items.starts[c]
            for i in range(start, stop):
                row, branch = items.rows[i], self.branches[i]
                if weighted:
                    weight = items.weights[i]
                if branch == missing:
                    for branch in sharing:
                        put(children[branch], &cursors[branch], row, weight * self.shares[branch])
                elif children[branch] != NULL:
                    put(children[branch], &cursors[branch], row, weight)
            for branch in range(self.n_branches):
                if children[branch] != NULL:
                    children[branch].starts[c] = cursors[branch]
            start = stop
        return 0


cdef inline int partition_side(
    int level, Router router, RowSet* items, RowSet* child, int branch
) noexcept nogil:
    cdef const uint32_t* branches = <const uint32_t*>router.branches.data()
    cdef const uint32_t* rows = <const uint32_t*>items.rows.data()
    cdef const double* weights = weights_of(items)
    cdef double share = router.shares[branch]
    cdef double scaled[64]
    cdef Py_ssize_t c, i, n, start = 0, n_kept = 0
    cdef uint64_t second, missing, kept
    for c in range(1, <Py_ssize_t>items.starts.size()):
        while start < items.starts[c]:
            n = min(items.starts[c] - start, 64)
            second = flagged(level, branches + start, n, 1)
            missing = flagged(level, branches + start, n, 2)
            kept = second if branch else ~(second | missing) & first_bits(n)
            kept |= missing if share else 0
            pick[uint32_t](level, rows + start, n, kept, <uint32_t*>child.rows.data() + n_kept)
            if weights != NULL:
                for i in range(n):
                    scaled[i] = weights[start + i] * (share if branches[start + i] == 2 else 1)
                pick[double](level, scaled, n, kept, child.weights.data() + n_kept)
            start, n_kept = start + n, n_kept + count_bits(kept)
        child.starts[c] = n_kept


cdef inline void put(RowSet* row_set, int* cursor, int row, double weight) noexcept nogil:
    cdef int place = cursor[0]
    cursor[0] = place + 1
    row_set.rows[place] = row
    if not row_set.weights.empty():
        row_set.weights[place] = weight


cdef inline int answer(
    Test test, const int* level_branches, const double* values, Py_ssize_t n, int* branches
) noexcept nogil:
    cdef double missing = test.n_branches
    cdef int unlisted = test.unlisted_branch if test.unlisted_branch >= 0 else 2
    cdef Py_ssize_t i
    if test.kind == THRESHOLD:
        for i in range(n):
            branches[i] = (values[i] > test.threshold) + 2 * (values[i] != values[i])
    elif test.kind == EQUALS:
        for i in range(n):
            branches[i] = (values[i] != test.threshold) + (values[i] != values[i])
    elif test.kind == PRESENCE:
        for i in range(n):
            branches[i] = values[i] != values[i]
    elif test.kind == MULTIWAY:
        for i in range(n):
            branches[i] = <int>(values[i] if values[i] == values[i] else missing)
    else:
        for i in range(n):
            branches[i] = <int>(values[i] + 1 if values[i] == values[i] else 0)
        for i in range(n):
            branches[i] = level_branches[branches[i]]
        for i in range(n):
            branches[i] = unlisted if branches[i] == UNLISTED else branches[i]


cdef inline int add_up_sides(
    const int* branches, const double* weights, Py_ssize_t start, Py_ssize_t stop,
    double* counts, Py_ssize_t stride, Py_ssize_t* sizes,
) noexcept nogil:
    """One class's weight and items in the two branches and among the missing."""
    cdef int n_second = 0, n_missing = 0
    cdef Py_ssize_t i
    for i in range(start, stop):
        n_second += branches[i] & 1
        n_missing += branches[i] >> 1
    sizes[0] += stop - start - n_second - n_missing
    sizes[1] += n_second
    sizes[2] += n_missing
    if weights == NULL:
        counts[0] = stop - start - n_second - n_missing
        counts[stride], counts[2 * stride] = n_second, n_missing
        return 0
    for i in range(2 + (n_missing > 0)):
        counts[i * stride] = weigh_branch(branches + start, weights + start, stop - start, i)


cdef inline double weigh_branch(
    const int* branches, const double* weights, Py_ssize_t n, int branch
) noexcept nogil:
    """Partial sums by lane do not wait for each other, and keep the same order everywhere."""
    cdef double[LANES] sums
    cdef double weight = 0
    cdef Py_ssize_t i, lane, whole = n - n % LANES
    for lane in range(LANES):
        sums[lane] = 0
    for i from 0 <= i < whole by LANES:
        for lane in range(LANES):
            sums[lane] += weights[i + lane] * (branches[i + lane] == branch)
    for i in range(whole, n):
        weight += weights[i] * (branches[i] == branch)
    return weight + total(sums, LANES) if whole else weight


cdef int refuse_fragments(Py_ssize_t n_missing, int n_branches) except -1 with gil:
    raise ValueError(
        f"A test with {n_branches:,} branches would split {n_missing:,} rows that lack its value "
        f"into more than {MAX_FRAGMENTS:,} fragments. Use binary tests on that column, or give "
        "its missing cells a level of their own."
    )
