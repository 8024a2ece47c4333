"""One sequence of boosted trees, for one class against the rest.

A step weighs each row by its gradient |y - p|. The Gini gain on those weights is the usual gain of
gradient boosting, so the ordinary grower finds the tests. The leaves then take Newton steps.
"""

cimport cython
from libc.stdint cimport uint64_t
from libcpp.algorithm cimport sort
from libcpp.memory cimport make_shared, shared_ptr
from libcpp.vector cimport vector

from ..data.problem cimport Problem
from ..finish.arrays cimport describe_trees
from ..finish.monotone cimport LeafPooler
from ..grow.builder cimport TreeBuilder
from ..grow.grower cimport Grower
from ..grow.route cimport RowSet, add_rows
from ..platform.common cimport derive_seed, exp_e, uniform
from ..platform.simd cimport vectorised
from ..platform.vectors cimport copy_into, refill
from ..split.open_node cimport OpenNode
from ..split.work_queue cimport WorkQueue
from .leaves cimport LeafFinder

import numpy as np

cdef double LEAST_GRADIENT = 1e-3  # of a rare row; lighter ones would stop histogram subtraction
cdef double MAX_STEP = 4  # of Newton's method, which overshoots where p is near 0 or 1
cdef double MAX_ODDS = 1e100
cdef double MAX_STAND_INS = 8  # rows that one may stand for after thinning, of the usual weight
cdef enum:
    BLOCK = 256
    THINNING_PERIOD = 6  # steps

cdef struct BoostRules:
    double rate
    double ridge  # added to a leaf's Hessian
    double oversampling  # a common row is drawn with this x its probability
    double least_chance  # plus this
    double easy_gradient  # common rows with less are thinned out for good; 0 keeps them all
    double column_share
    double start  # the first odds

cdef struct Sums:
    double gradient, hessian, weight


@cython.final
cdef class Booster:
    """Label 1 is the class sought. `held_out` rows are only scored."""

    cdef Problem problem
    cdef BoostRules rules
    cdef TreeBuilder tree
    cdef Grower grower
    cdef LeafFinder finder
    cdef LeafPooler pooler
    cdef RowSet items  # the training rows by class, and then the held-out ones
    cdef vector[double] odds  # of each item
    cdef vector[int] leaves
    cdef vector[int] columns, roots
    cdef vector[double] values  # by node
    cdef vector[Sums] sums  # [node of the newest tree][class]
    cdef vector[double] factors

    def __cinit__(
        self, Problem problem not None, const int[::1] held_out not None, BoostRules rules, columns
    ):
        cdef Py_ssize_t n_rows = problem.table.n_rows
        if problem.target.n_classes != 2 or not problem.ranks.sorted_columns.empty():
            raise ValueError("Boosting needs two classes, and a table whose columns are counted.")
        if not 0 <= np.min(held_out, initial=0) <= np.max(held_out, initial=0) < n_rows:
            raise ValueError("A held-out row is not in the table.")
        self.problem, self.rules, self.columns = problem, rules, columns.tolist()
        if not 0 <= columns.min() <= columns.max() < problem.table.n_columns:
            raise ValueError("A listed column is not in the table.")
        self.tree = TreeBuilder(problem)
        self.grower = Grower(problem, self.tree, WorkQueue(problem, 1))
        self.finder = LeafFinder(problem.ranks, self.tree)
        self.pooler = LeafPooler(self.tree)
        add_rows(problem, &self.items, problem.target.rows, problem.target.n_rows)
        if held_out.shape[0]:
            self.items.rows.insert(
                self.items.rows.end(), &held_out[0], &held_out[0] + len(held_out)
            )
        refill(self.odds, self.items.rows.size(), rules.start)
        self.leaves.resize(self.items.rows.size())

    def run(self, Py_ssize_t n_steps):
        """Add so many trees, and return the odds of the held-out rows."""
        cdef Py_ssize_t _, i
        out = np.empty(self.odds.size() - self.items.starts[2])
        cdef double[::1] held_odds = out
        with nogil:
            for _ in range(n_steps):
                self.problem.interrupt.poll()
                self.grow_tree()
                self.finder.load(self.roots.back())
                self.finder.find(self.items.rows.data(), self.leaves.size(), self.leaves.data())
                self.set_values()
                if self.rules.easy_gradient and self.roots.size() % THINNING_PERIOD == 0:
                    self.thin_out(derive_seed(~self.problem.grow.seed, self.roots.size()))
            for i in range(held_odds.shape[0]):
                held_odds[i] = self.odds[self.items.starts[2] + i]
        return out

    def arrays(self, Py_ssize_t n_steps):
        """The first trees, end to end, with each node's `values`."""
        cdef vector[int] nodes
        cdef int root
        for root in self.roots.data()[:min(n_steps, <Py_ssize_t>self.roots.size())]:
            self.tree.list_subtree(root, nodes)
        values = np.empty(nodes.size())
        cdef double[::1] view = values
        cdef size_t i
        for i in range(nodes.size()):
            view[i] = self.values[nodes[i]]
        return describe_trees(self.tree, nodes) | {"values": values}

    cdef int grow_tree(self) except -1 nogil:
        cdef uint64_t seed = derive_seed(self.problem.grow.seed, self.roots.size())
        cdef shared_ptr[OpenNode] root = make_shared[OpenNode]()
        cdef OpenNode* node = root.get()
        self.draw_columns(node, derive_seed(seed, 0))
        self.draw_rows(node, derive_seed(seed, 1))
        node.seed, node.id = seed, self.tree.add_root(node.counts.data())
        self.roots.push_back(node.id)
        return self.grower.grow_subtree(root)

    cdef int draw_columns(self, OpenNode* node, uint64_t seed) except -1 nogil:
        cdef Py_ssize_t i, j, n = self.columns.size()
        cdef Py_ssize_t n_drawn = max(<Py_ssize_t>(n * self.rules.column_share + 0.5), 1)
        copy_into(node.live, self.columns)
        for i in range(n_drawn):
            j = i + <Py_ssize_t>(uniform(seed, i) * (n - i))
            node.live[i], node.live[j] = node.live[j], node.live[i]
        node.live.resize(n_drawn)
        sort(node.live.begin(), node.live.end())
        return 0

    cdef int draw_rows(self, OpenNode* node, uint64_t seed) except -1 nogil:
        """All the rare rows, and the others by how hard they are, at inverse weight."""
        cdef Py_ssize_t start, size, i, n = 0, n_common = self.items.starts[1]
        cdef Py_ssize_t n_rare = self.items.starts[2] - n_common
        cdef double[BLOCK] weights
        cdef RowSet* drawn = &node.items
        for start from 0 <= start < n_common by BLOCK:
            size = min(<Py_ssize_t>BLOCK, n_common - start)
            vectorised(self.problem.table.simd, draw_block(self, seed, start, size, weights))
            if <Py_ssize_t>drawn.rows.size() < n + size:
                drawn.rows.resize(n + size + n_rare)
                drawn.weights.resize(n + size + n_rare)
            for i in range(size):
                drawn.rows[n], drawn.weights[n] = self.items.rows[start + i], weights[i]
                n += weights[i] > 0
        drawn.rows.resize(n + n_rare)
        drawn.weights.resize(n + n_rare)
        for i in range(n_rare):
            drawn.rows[n + i] = self.items.rows[n_common + i]
            drawn.weights[n + i] = max(1 / (1 + self.odds[n_common + i]), LEAST_GRADIENT)
            if not self.items.weights.empty():
                drawn.weights[n + i] *= self.items.weights[n_common + i]
        drawn.starts.resize(3)
        drawn.starts[1], drawn.starts[2] = n, n + n_rare
        node.counts.resize(2)
        node.lightest = 1
        for i in range(n + n_rare):
            node.counts[i >= n] += drawn.weights[i]
            node.lightest = min(node.lightest, drawn.weights[i])
        return 0

    cdef int thin_out(self, uint64_t seed) except -1 nogil:
        """Let one easy common row stand for several, since finding leaves costs the most."""
        cdef RowSet* items = &self.items
        cdef Py_ssize_t i, n = 0, n_common = items.starts[1]
        cdef double weight, chance
        items.weights.resize(items.starts[2], 1)
        for i in range(n_common):
            weight = items.weights[i]
            chance = weight * self.odds[i] / (1 + self.odds[i]) / self.rules.easy_gradient
            chance = min(max(chance, weight / MAX_STAND_INS), 1)
            items.rows[n], self.odds[n] = items.rows[i], self.odds[i]
            items.weights[n] = weight / chance
            n += uniform(seed, i) < chance
        items.rows.erase(items.rows.begin() + n, items.rows.begin() + n_common)
        items.weights.erase(items.weights.begin() + n, items.weights.begin() + n_common)
        self.odds.erase(self.odds.begin() + n, self.odds.begin() + n_common)
        items.starts[1], items.starts[2] = n, items.weights.size()
        self.leaves.resize(items.rows.size())
        return 0

    cdef int set_values(self) except -1 nogil:
        """Take a Newton step in each leaf, on all the training rows and not just the drawn ones."""
        cdef int root = self.roots.back()
        cdef Py_ssize_t i, c, n = self.tree.nodes.size() - root
        cdef double step
        cdef double* counts
        cdef Sums* sums
        refill(self.sums, 2 * n, Sums(0, 0, 0))
        self.values.resize(root + n)
        self.factors.resize(n)
        for c in range(2):
            vectorised(self.problem.table.simd, add_up(self, c))
        for i in range(n):
            sums = &self.sums[2 * i]
            step = (sums[1].gradient - sums[0].gradient) / (
                sums[0].hessian + sums[1].hessian + self.rules.ridge
            )
            self.values[root + i] = self.rules.rate * max(min(step, MAX_STEP), -MAX_STEP)
        if not self.problem.directions.empty():
            self.constrain(root)
        for i in reversed(range(n)):
            sums = &self.sums[2 * i]
            self.factors[i] = exp_e(self.values[root + i])
            # From here on a node counts training rows, as the nodes of any tree do.
            counts = self.tree.counts(root + i)
            counts[0], counts[1] = sums[0].weight, sums[1].weight
            if not self.tree.is_leaf(root + i):
                self.join_children(root + i)
        vectorised(self.problem.table.simd, multiply(
            self.odds.data(), self.factors.data(), self.leaves.data(), self.odds.size()
        ))
        return 0

    cdef int constrain(self, int root) except -1 nogil:
        """Make the newest tree monotone. Pooled leaves take about their joint Newton step."""
        cdef vector[int] nodes
        cdef vector[double] weights, values
        cdef Sums* sums
        cdef size_t i
        self.tree.list_subtree(root, nodes)
        for i in range(nodes.size()):
            sums = &self.sums[2 * (nodes[i] - root)]
            weights.push_back(sums[0].hessian + sums[1].hessian + self.rules.ridge)
            values.push_back(self.values[nodes[i]])
        self.pooler.make_monotone(nodes, weights.data(), values.data())
        for i in range(nodes.size()):
            self.values[nodes[i]] = values[i]
        return 0

    cdef void join_children(self, int node) noexcept nogil:
        """Give a test its children's rows, and their mean value."""
        cdef int c, child
        cdef double rows = 0, total = 0
        for child in range(self.tree.first_child(node), self.tree.end_child(node)):
            for c in range(2):
                self.tree.counts(node)[c] += self.tree.counts(child)[c]
                rows += self.tree.counts(child)[c]
                total += self.tree.counts(child)[c] * self.values[child]
        self.values[node] = total / rows if rows > 0 else 0


cdef inline int draw_block(
    Booster booster, uint64_t seed, Py_ssize_t start, Py_ssize_t n, double* out
) noexcept nogil:
    """The weights of some common rows, which are 0 for those not drawn."""
    cdef const double* odds = booster.odds.data() + start
    cdef double[BLOCK] draws
    cdef double gradient, chance
    cdef double oversampling = booster.rules.oversampling, least = booster.rules.least_chance
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = odds[i] / (1 + odds[i])
    for i in range(0 if booster.items.weights.empty() else n):
        out[i] *= booster.items.weights[start + i]
    for i in range(n):  # apart, since NEON cannot multiply 64-bit integers
        draws[i] = uniform(seed, start + i)
    for i in range(n):
        gradient, chance = out[i], min(oversampling * out[i] + least, 1)
        out[i] = max(gradient / chance, LEAST_GRADIENT) if draws[i] < chance else 0


cdef inline int add_up(Booster booster, Py_ssize_t label) noexcept nogil:
    cdef Py_ssize_t start, i, n, stop = booster.items.starts[label + 1]
    cdef double[BLOCK] gradients, hessians, weights
    cdef const double* odds
    cdef const int* leaves
    cdef Sums* sums
    cdef double other
    for start from booster.items.starts[label] <= start < stop by BLOCK:
        n, odds = min(<Py_ssize_t>BLOCK, stop - start), booster.odds.data() + start
        leaves = booster.leaves.data() + start
        for i in range(n):
            weights[i] = 1
        for i in range(0 if booster.items.weights.empty() else n):
            weights[i] = booster.items.weights[start + i]
        for i in range(n):
            other = 1 / (1 + odds[i])
            gradients[i] = weights[i] * (other if label else odds[i] * other)
            hessians[i] = weights[i] * odds[i] * other * other
        for i in range(n):
            sums = &booster.sums[2 * leaves[i] + label]
            sums.gradient += gradients[i]
            sums.hessian += hessians[i]
            sums.weight += weights[i]


cdef inline int multiply(
    double* odds, const double* factors, const int* leaves, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        odds[i] = max(min(odds[i] * factors[leaves[i]], MAX_ODDS), 1 / MAX_ODDS)
