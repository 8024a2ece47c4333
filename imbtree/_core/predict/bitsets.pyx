"""Adds up a booster's trees for hundreds of rows at once, as sets with a bit for each row.

Boosted trees share few thresholds. The rows above each of them are found once, and a test then
costs a few vector operations, however many rows reach it. The sums are those of `Predictor`.
"""

cimport cython
from libc.string cimport memset
from libcpp.algorithm cimport lower_bound, sort, unique

from ..platform.common cimport LEAF, PRESENCE, SUBSET, THRESHOLD, derive_seed
from ..platform.simd cimport vectorised
from .forest cimport Fork, Step

cdef enum:
    ROWS = 16 * WORDS
    N_SEEN = 8192
    MAX_DEPTH = 12
    MAX_TESTS = 1 << MAX_DEPTH
    # Two sets come first. Each column then has one for its gaps, followed by one for each level
    # and the unlisted ones, or by the rows above each threshold.
    NO_ROWS = 0
    ALL_ROWS = 1

# In steps of one row down one test, which is what `Predictor` pays.
cdef double PLAN_STEPS = 80  # for each node, once
cdef double TEST_STEPS = 5  # in each pass
cdef double SET_STEPS = 1.2  # for each set and each part of a test, in each pass


cdef BitsetSum plan_bitsets(Forest forest, Py_ssize_t n_rows, double preference):
    """Return None unless sets suit the trees, and seem at least `1 / preference` times as quick."""
    cdef Py_ssize_t node, n_nodes = forest.forks.size()
    cdef double walked = 0
    cdef int depth
    if not forest.is_sum or forest.n_outputs != 1 or preference * n_rows < PLAN_STEPS:
        return None
    for depth in forest.depths:
        walked += preference * n_rows * (depth if depth >= 0 else MAX_DEPTH)
    if walked <= PLAN_STEPS * n_nodes:
        return None
    for node in range(n_nodes):
        if forest.forks[node].kind != LEAF and not is_whole(forest, node):
            return None
    cdef BitsetSum plan = BitsetSum(forest)
    with nogil:
        plan.number_sets()
        plan.add_trees()
    cdef double n_passes = n_rows // min(<Py_ssize_t>ROWS, forest.block_rows) + 1
    cdef double n_sets = plan.parts.size() + plan.first_sets.back()
    cdef double n_steps = n_passes * (TEST_STEPS * plan.tests.size() + SET_STEPS * n_sets)
    return plan if plan.trees.size() == forest.roots.size() and n_steps < walked else None


cdef bint is_whole(Forest forest, Py_ssize_t node) noexcept nogil:
    """Whether a test sends every row down one of two branches."""
    cdef int kind = forest.forks[node].kind
    return (
        (kind == THRESHOLD or kind == SUBSET or kind == PRESENCE)
        and (kind != PRESENCE or forest.unlisted_shares[forest.forks[node].first_child] == 1)
        and forest.whole_target(node, forest.shares) != forest.places[node]
        and forest.whole_target(node, forest.unlisted_shares) != forest.places[node]
    )


@cython.final
cdef class BitsetSum:
    """A forest laid out for sets. Threads may share it."""

    def __cinit__(self, Forest forest not None):
        self.forest = forest

    cdef int number_sets(self) except -1 nogil:
        cdef Py_ssize_t node, slot, n_sets
        cdef vector[uint64_t] seen  # hashed pairs of a column and a threshold; most are repeats
        cdef const Step* step
        cdef uint64_t* pair
        self.thresholds.resize(self.forest.columns.size())
        seen.resize(2 * N_SEEN)
        for node in range(<Py_ssize_t>self.forest.forks.size()):
            if self.forest.forks[node].kind == THRESHOLD:
                step = self.forest.step_at(self.forest.places[node])
                pair = &seen[2 * (derive_seed(step.threshold, step.offset) % N_SEEN)]
                if pair[0] != step.threshold or pair[1] != step.offset:
                    pair[0], pair[1] = step.threshold, step.offset
                    self.thresholds[step.offset // self.forest.stride].push_back(step.threshold)
        self.first_sets.push_back(ALL_ROWS + 1)
        for slot in range(<Py_ssize_t>self.thresholds.size()):
            keep_distinct(self.thresholds[slot])
            n_sets = self.forest.n_levels[self.forest.columns[slot]] + 1
            n_sets += self.thresholds[slot].size() + 1
            self.first_sets.push_back(self.first_sets.back() + n_sets)
        return 0

    cdef int add_trees(self) except -1 nogil:
        """List each tree's tests, breadth first. Stops short at a tree that is too deep."""
        cdef Py_ssize_t root = 0, first, i, branch, child
        cdef vector[int] nodes  # of the tree's tests
        cdef SetTest test, below
        cdef SetTree tree
        while root < <Py_ssize_t>self.forest.forks.size():
            first, tree, i = self.tests.size(), SetTree(0, 0, leaf_value(self.forest, root)), 0
            nodes.clear()
            if self.forest.forks[root].kind != LEAF:
                test.depth = test.path = 0
                self.tests.push_back(test)
                nodes.push_back(root)
            while i < <Py_ssize_t>nodes.size():
                test = self.tests[first + i]
                if test.depth == MAX_DEPTH:
                    return 0
                test.first_part = self.parts.size()
                self.add_parts(nodes[i])
                test.n_parts = self.parts.size() - test.first_part
                for branch in range(2):
                    child = self.forest.forks[nodes[i]].first_child + branch
                    test.values[branch], test.children[branch] = leaf_value(self.forest, child), 0
                    if self.forest.forks[child].kind != LEAF:
                        nodes.push_back(child)
                        test.children[branch] = nodes.size()
                        below.depth, below.path = test.depth + 1, test.path | branch << test.depth
                        self.tests.push_back(below)
                self.tests[first + i] = test
                i += 1
                tree.n_tests, tree.depth = i, test.depth + 1
            self.trees.push_back(tree)
            root += 2 * tree.n_tests + 1
        return 0

    cdef int add_parts(self, Py_ssize_t node) except -1 nogil:
        """List two or more sets whose XOR is the rows that take a test's second branch."""
        cdef const Fork* fork = &self.forest.forks[node]
        cdef const Step* step = self.forest.step_at(self.forest.places[node])
        cdef Py_ssize_t i, slot = step.offset // self.forest.stride
        cdef uint32_t gaps = self.first_sets[slot]
        cdef const uint64_t* keys = self.thresholds[slot].data()
        cdef bint is_inverse = (
            fork.kind == SUBSET and self.forest.unlisted_shares[fork.first_child + 1] == 1
        )
        cdef bint takes_gaps = self.forest.shares[fork.first_child + 1] == 1
        self.parts.push_back(gaps if takes_gaps != is_inverse else NO_ROWS)
        if fork.kind == THRESHOLD:
            i = lower_bound(keys, keys + self.thresholds[slot].size(), step.threshold) - keys
            self.parts.push_back(gaps + 1 + i)
        else:
            self.parts.push_back(ALL_ROWS if is_inverse else NO_ROWS)
        for i in range(fork.first_listed, fork.first_listed + fork.n_listed):
            if self.forest.listed[i] & 1 != is_inverse:
                self.parts.push_back(gaps + 1 + (self.forest.listed[i] >> 1))
        return 0

    cdef int add_up(
        self, Predictor reader, Py_ssize_t first, Py_ssize_t stop, double* out
    ) except -1 nogil:
        """The sum of the trees for a range of rows."""
        cdef Py_ssize_t start = first, offset, n, size
        cdef vector[Rows] memory
        cdef vector[double] values
        memory.resize(self.first_sets.back() + MAX_TESTS + 3)
        values.resize(1 << MAX_DEPTH)
        cdef Rows* sets = <Rows*>(<size_t>(memory.data() + 1) & -sizeof(Rows))  # a cache line each
        cdef Rows* reaching = sets + self.first_sets.back()
        while start < stop:
            n = min(self.forest.block_rows, stop - start)
            reader.load(start, n)
            for offset from 0 <= offset < n by ROWS:
                size = min(<Py_ssize_t>ROWS, n - offset)
                vectorised(reader.table.simd, fill_sets(self, reader.block + offset, size, sets))
                vectorised(reader.table.simd, add_values(
                    self, sets, reaching, values.data(), size, out + start + offset
                ))
            start += n
        return 0


cdef inline double leaf_value(Forest forest, Py_ssize_t node) noexcept nogil:
    if forest.forks[node].kind != LEAF:
        return 0
    return (<double*>(forest.step_at(forest.places[node]) + 1))[0]


cdef void keep_distinct(vector[uint64_t]& keys) noexcept nogil:
    sort(keys.begin(), keys.end())
    keys.erase(unique(keys.begin(), keys.end()), keys.end())


cdef inline int fill_sets(
    BitsetSum plan, const uint64_t* block, Py_ssize_t n, Rows* sets
) noexcept nogil:
    cdef Py_ssize_t slot, i, j, n_sets, n_left, half
    cdef const uint64_t* thresholds
    cdef const uint64_t* keys
    cdef uint32_t[ROWS] places
    cdef Rows* own
    memset(sets, 0, plan.first_sets.back() * sizeof(Rows))
    memset(&sets[ALL_ROWS], 255, sizeof(Rows))
    for slot in range(<Py_ssize_t>plan.thresholds.size()):
        keys, thresholds = block + slot * plan.forest.stride, plan.thresholds[slot].data()
        own = sets + plan.first_sets[slot]
        n_sets = plan.first_sets[slot + 1] - plan.first_sets[slot]
        if plan.forest.n_levels[plan.forest.columns[slot]] >= 0:
            for i in range(n):
                own[min(keys[i], <uint64_t>n_sets - 1)].words[i % WORDS] |= 1 << i // WORDS
            continue
        # All the rows take each step of a binary search together, so that none waits.
        memset(places, 0, sizeof(places))
        n_left = n_sets
        while n_left > 1:
            half = n_left // 2
            for i in range(n):
                places[i] += half & -(keys[i] > thresholds[places[i] + half - 1])
            n_left -= half
        for i in range(n):  # a known value below every threshold is in no set
            own[places[i]].words[i % WORDS] |= ((places[i] > 0) | (keys[i] == 0)) << i // WORDS
        for j in range(n_sets - 2, 0, -1):
            for i in range(WORDS):
                own[j].words[i] |= own[j + 1].words[i]


cdef inline int add_values(
    BitsetSum plan, const Rows* sets, Rows* reaching, double* values, Py_ssize_t n, double* out
) noexcept nogil:
    """`reaching` and `values` are scratch: the rows at each test, and the leaves by their paths."""
    cdef const SetTest* tests = plan.tests.data()
    cdef Rows[MAX_DEPTH] branches  # the rows that take the second branch at each depth
    cdef uint16_t[ROWS] paths
    cdef Py_ssize_t tree, i
    cdef SetTree size
    memset(out, 0, n * sizeof(double))
    for tree in range(<Py_ssize_t>plan.trees.size()):
        size = plan.trees[tree]
        memset(branches, 0, size.depth * sizeof(Rows))
        values[0], reaching[1] = size.value, sets[ALL_ROWS]
        for i in range(size.n_tests):
            divide(tests + i, plan.parts.data(), sets, reaching + i + 1, reaching, branches)
            values[tests[i].path] = tests[i].values[0]
            values[tests[i].path | 1 << tests[i].depth] = tests[i].values[1]
        read_paths(branches, size.depth, paths)
        for i in range(n):
            out[i] += values[paths[i]]
        tests += size.n_tests


cdef inline void divide(
    const SetTest* test, const uint32_t* all_parts, const Rows* sets, const Rows* rows,
    Rows* reaching, Rows* branches,
) noexcept nogil:
    """No loop is a plain copy, which GCC would make in halves that the next load must wait for."""
    cdef const uint32_t* parts = all_parts + test.first_part
    cdef Rows* first = reaching + test.children[0]
    cdef Rows* second = reaching + test.children[1]
    cdef Rows* taken = branches + test.depth
    cdef Rows passing
    cdef Py_ssize_t i, j
    for i in range(WIDE):
        passing.wide[i] = sets[parts[0]].wide[i] ^ sets[parts[1]].wide[i]
    for j in range(2, test.n_parts):
        for i in range(WIDE):
            passing.wide[i] ^= sets[parts[j]].wide[i]
    for i in range(WIDE):
        first.wide[i] = rows.wide[i] & ~passing.wide[i]
    for i in range(WIDE):
        second.wide[i] = rows.wide[i] & passing.wide[i]
    for i in range(WIDE):
        taken.wide[i] |= rows.wide[i] & passing.wide[i]


cdef inline void read_paths(const Rows* branches, int depth, uint16_t* paths) noexcept nogil:
    cdef Py_ssize_t level, i
    cdef uint16_t[WORDS] own
    cdef uint16_t bit
    cdef int place
    for place in range(16):
        bit = 1 << place
        for i in range(WORDS):
            own[i] = 0
        for level in reversed(range(depth)):
            for i in range(WORDS):
                own[i] += own[i] + (branches[level].words[i] & bit == bit)
        for i in range(WORDS):
            paths[place * WORDS + i] = own[i]
