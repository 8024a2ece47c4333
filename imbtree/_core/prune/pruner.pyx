"""Cuts a grown tree back: by collapsing, by risk, to a number of leaves, and by cost-complexity."""

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY

from ..data.problem cimport Problem
from ..data.rules cimport COVERAGE, HELD_OUT, UNPRUNED
from ..platform.common cimport EPSILON, reaches
from .chance cimport leaves_earned
from .leaf_limit cimport keep_best_splits, keep_least_risk
from .raising cimport Raiser
from .risk cimport leaf_risk

cdef double COLLAPSE_SLACK = 0.001
cdef double PRUNING_SLACK = 0.1  # C4.5 prefers the smaller tree by a tenth of a row


cdef int prune(TreeBuilder tree, vector[double]& held_out_errors) except -1:
    cdef Problem problem = tree.problem
    cdef Pruner pruner = Pruner(tree)
    cdef size_t node
    cdef double price
    with nogil:
        if problem.prune.collapse:
            collapse(tree)
    if problem.prune.pruning == HELD_OUT:
        pruner.given_risks.swap(held_out_errors)
        if not pruner.given_risks.empty():  # with too few rows to hold one out, every test stands
            pruner.run(0, None)
    elif problem.prune.pruning != UNPRUNED:
        pruner.run(PRUNING_SLACK, Raiser(tree) if problem.prune.raising else None)
    with nogil:
        if problem.prune.pruning == COVERAGE:
            keep_least_risk(tree, min(leaves_earned(tree), problem.prune.max_leaves or INT_MAX))
        elif problem.prune.max_leaves > 0:
            keep_best_splits(tree, problem.prune.max_leaves)
    if problem.prune.ccp_alpha > 0:
        price = problem.prune.ccp_alpha * problem.target.weigh(tree.counts(0))
        pruner.given_risks.resize(tree.nodes.size())
        for node in range(tree.nodes.size()):
            pruner.given_risks[node] = price + problem.impurity(tree.counts(node))
        pruner.run(0, None)
    return 0


cdef int collapse(TreeBuilder tree) except -1 nogil:
    """Drop each subtree whose leaves misclassify as much training weight as its top would."""
    cdef vector[double] errors
    cdef vector[int] nodes
    cdef Py_ssize_t i
    cdef int node, child
    errors.resize(tree.nodes.size())
    tree.list_subtree(0, nodes)
    for i in reversed(range(<Py_ssize_t>nodes.size())):
        node = nodes[i]
        if tree.is_leaf(node):
            errors[node] = tree.problem.target.error(tree.counts(node))
        for child in range(tree.first_child(node), tree.end_child(node)):
            errors[node] += errors[child]
    nodes.resize(1)
    while not nodes.empty():
        node = nodes.back()
        nodes.pop_back()
        if tree.is_leaf(node):
            continue
        if errors[node] >= tree.problem.target.error(tree.counts(node)) - COLLAPSE_SLACK:
            tree.cut_back(node)
        for child in range(tree.first_child(node), tree.end_child(node)):
            nodes.push_back(child)
    return 0


@cython.final
cdef class Pruner:
    """From the leaves up, makes each node a leaf, raises its heaviest branch, or keeps it."""

    cdef TreeBuilder tree
    cdef Raiser raiser
    cdef double slack
    cdef vector[double] given_risks  # of each node as a leaf; if empty, they come from its counts
    cdef vector[double] risks  # of each decided subtree

    def __cinit__(self, TreeBuilder tree):
        self.tree = tree
        self.risks.resize(tree.nodes.size())

    cdef int run(self, double slack, Raiser raiser) except -1:
        cdef vector[int] stack  # a node to enter, or the complement of one to decide
        cdef int node, child
        self.slack, self.raiser = slack, raiser
        with nogil:
            stack.push_back(0)
            while not stack.empty():
                node = stack.back()
                stack.pop_back()
                if node < 0:
                    self.tree.problem.interrupt.poll()
                    if not self.decide(~node):
                        stack.push_back(~node)
                elif self.tree.is_leaf(node):
                    self.settle(node, self.risk_as_leaf(node))
                else:
                    stack.push_back(~node)
                    if raiser is not None:
                        raiser.pass_down(node)
                    for child in range(self.tree.first_child(node), self.tree.end_child(node)):
                        if raiser is None or not raiser.stands[child]:
                            stack.push_back(child)
        return 0

    cdef int decide(self, int node) except -1 nogil:
        """Returns 0 if a subtree was raised, which must then be pruned again."""
        cdef double kept = 0, raised = INFINITY, leaf = self.risk_as_leaf(node)
        cdef int child
        for child in range(self.tree.first_child(node), self.tree.end_child(node)):
            kept += self.risks[child]
        if self.raiser is not None:
            raised = self.raiser.risk_if_raised(
                node, self.risks.data(), kept + self.slack + 2 * EPSILON
            )
        if reaches(min(kept, raised) + self.slack, leaf):
            self.tree.cut_back(node)
            return self.settle(node, leaf)
        if reaches(kept + self.slack, raised):
            self.raiser.lift(node)
            return 0
        return self.settle(node, kept)

    cdef int settle(self, int node, double risk) except -1 nogil:
        self.risks[node] = risk
        if self.raiser is not None:
            self.raiser.settle(node)
        return 1

    cdef double risk_as_leaf(self, int node) noexcept nogil:
        if self.given_risks.empty():
            return leaf_risk(self.tree.problem, self.tree.counts(node))
        return self.given_risks[node]
