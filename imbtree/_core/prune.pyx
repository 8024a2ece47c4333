"""Cuts a grown tree back: by collapsing, by risk, to a number of leaves, and by cost-complexity."""

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY

from .chance cimport leaves_earned
from .common cimport EPSILON, reaches
from .leaf_limit cimport keep_best_splits, keep_least_risk
from .problem cimport COVERAGE, HELD_OUT, UNPRUNED, Problem
from .raising cimport Raiser
from .risk cimport leaf_risk

cdef double COLLAPSE_SLACK = 0.001
cdef double PRUNING_SLACK = 0.1  # C4.5 prefers the smaller tree by a tenth of a row


cdef int prune(Draft draft, vector[double]& held_out_errors) except -1:
    cdef Problem problem = draft.problem
    cdef Walk walk = Walk(draft)
    cdef size_t node
    cdef double price
    with nogil:
        if problem.rules.collapse:
            collapse(draft)
    if problem.rules.pruning == HELD_OUT:
        walk.given_risks.swap(held_out_errors)
        if not walk.given_risks.empty():  # with too few rows to hold one out, every test stands
            walk.run(0, None)
    elif problem.rules.pruning != UNPRUNED:
        walk.run(PRUNING_SLACK, Raiser(draft) if problem.rules.raising else None)
    with nogil:
        if problem.rules.pruning == COVERAGE:
            keep_least_risk(draft, min(leaves_earned(draft), problem.rules.max_leaves or INT_MAX))
        elif problem.rules.max_leaves > 0:
            keep_best_splits(draft, problem.rules.max_leaves)
    if problem.rules.ccp_alpha > 0:
        price = problem.rules.ccp_alpha * problem.weigh(draft.counts(0))
        walk.given_risks.resize(draft.nodes.size())
        for node in range(draft.nodes.size()):
            walk.given_risks[node] = price + problem.impurity(draft.counts(node))
        walk.run(0, None)
    return 0


cdef int collapse(Draft draft) except -1 nogil:
    """Drop each subtree whose leaves misclassify as much training weight as its top would."""
    cdef vector[double] errors
    cdef vector[int] nodes
    cdef Py_ssize_t i
    cdef int node, child
    errors.resize(draft.nodes.size())
    draft.list_subtree(0, nodes)
    for i in reversed(range(<Py_ssize_t>nodes.size())):
        node = nodes[i]
        if draft.is_leaf(node):
            errors[node] = draft.problem.error(draft.counts(node))
        for child in range(draft.first_child(node), draft.end_child(node)):
            errors[node] += errors[child]
    nodes.resize(1)
    while not nodes.empty():
        node = nodes.back()
        nodes.pop_back()
        if draft.is_leaf(node):
            continue
        if errors[node] >= draft.problem.error(draft.counts(node)) - COLLAPSE_SLACK:
            draft.cut_back(node)
        for child in range(draft.first_child(node), draft.end_child(node)):
            nodes.push_back(child)
    return 0


@cython.final
cdef class Walk:
    """From the leaves up, makes each node a leaf, raises its heaviest branch, or keeps it."""

    cdef Draft draft
    cdef Raiser raiser
    cdef double slack
    cdef vector[double] given_risks  # of each node as a leaf; if empty, they come from its counts
    cdef vector[double] risks  # of each judged subtree

    def __cinit__(self, Draft draft):
        self.draft = draft
        self.risks.resize(draft.nodes.size())

    cdef int run(self, double slack, Raiser raiser) except -1:
        cdef vector[int] stack  # a node to enter, or the complement of one to judge
        cdef int node, child
        self.slack, self.raiser = slack, raiser
        with nogil:
            stack.push_back(0)
            while not stack.empty():
                node = stack.back()
                stack.pop_back()
                if node < 0:
                    self.draft.problem.watch.poll()
                    if not self.judge(~node):
                        stack.push_back(~node)
                elif self.draft.is_leaf(node):
                    self.settle(node, self.risk_as_leaf(node))
                else:
                    stack.push_back(~node)
                    if raiser is not None:
                        raiser.pass_down(node)
                    for child in range(self.draft.first_child(node), self.draft.end_child(node)):
                        if raiser is None or not raiser.stands[child]:
                            stack.push_back(child)
        return 0

    cdef int judge(self, int node) except -1 nogil:
        """Returns 0 if a subtree was raised, which must then be pruned again."""
        cdef double kept = 0, raised = INFINITY, leaf = self.risk_as_leaf(node)
        cdef int child
        for child in range(self.draft.first_child(node), self.draft.end_child(node)):
            kept += self.risks[child]
        if self.raiser is not None:
            raised = self.raiser.trial(node, self.risks.data(), kept + self.slack + 2 * EPSILON)
        if reaches(min(kept, raised) + self.slack, leaf):
            self.draft.cut_back(node)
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
            return leaf_risk(self.draft.problem, self.draft.counts(node))
        return self.given_risks[node]
