"""The rows that reduced-error pruning holds out, and each node's errors on them."""

from libcpp.memory cimport make_shared, shared_ptr

from .common cimport EPSILON, earliest_best, total
from .route cimport Bundle, Router, add_rows, count_classes
from .vectors cimport refill

import numpy as np


cdef tuple hold_out(Problem problem, int n_folds):
    """The growing rows and the held-out ones: J48's grouping by class, then every n-th row."""
    order = np.arange(problem.table.n_rows, dtype=np.int32)
    cdef int[::1] rows = order
    cdef Py_ssize_t i, n_grouped = 0
    cdef int label
    with nogil:
        while n_grouped < rows.shape[0]:
            problem.watch.poll()
            label = problem.labels[rows[n_grouped]]
            for i in range(n_grouped, rows.shape[0]):
                if problem.labels[rows[i]] == label:
                    rows[n_grouped], rows[i] = rows[i], rows[n_grouped]
                    n_grouped += 1
    is_held = np.arange(1, len(order) + 1) % n_folds == 0
    return np.sort(order[~is_held]), np.sort(order[is_held])


cdef int count_errors(Draft draft, Problem whole, rows, vector[double]& errors) except -1:
    """Send the held-out rows down with the growing rows' shares, against their majority class."""
    cdef const int[::1] held_out = rows
    cdef Router router = Router(whole)
    cdef vector[shared_ptr[Bundle]] arrivals
    cdef vector[Bundle*] children
    cdef vector[int] stack, labels
    cdef vector[double] counts
    cdef int node, child
    cdef double weight
    if held_out.shape[0] == 0:
        return 0
    refill(errors, draft.nodes.size(), 0)
    counts.resize(whole.n_classes)
    labels.resize(draft.nodes.size())
    arrivals.resize(draft.nodes.size())
    arrivals[0] = make_shared[Bundle]()
    with nogil:
        add_rows(whole, arrivals[0].get(), &held_out[0], held_out.shape[0])
        stack.push_back(0)
        while not stack.empty():
            whole.watch.poll()
            node = stack.back()
            stack.pop_back()
            weight = total(draft.counts(node), whole.n_classes)
            if weight >= EPSILON:
                labels[node] = earliest_best(
                    draft.counts(node), whole.factors.data(), whole.tie_order.data(), counts.size()
                )
            count_classes(arrivals[node].get(), counts.data())
            counts[labels[node]] = 0
            errors[node] = whole.weigh(counts.data())
            if not draft.is_leaf(node):
                router.divide(&draft.nodes[node].test, draft.listed_by(node), arrivals[node].get())
                router.shares.clear()
                children.clear()
                for child in range(draft.first_child(node), draft.end_child(node)):
                    router.shares.push_back(total(draft.counts(child), whole.n_classes) / weight)
                    arrivals[child], labels[child] = make_shared[Bundle](), labels[node]
                    children.push_back(arrivals[child].get())
                    stack.push_back(child)
                router.deal(arrivals[node].get(), children.data())
            arrivals[node].reset()
    return 0
