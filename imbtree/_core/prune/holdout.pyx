"""The rows that reduced-error pruning holds out, and each node's errors on them."""

from libcpp.memory cimport make_shared, shared_ptr

from ..grow.route cimport RowSet, Router, add_rows, count_classes
from ..platform.common cimport EPSILON, earliest_best, total
from ..platform.vectors cimport refill

import numpy as np


cdef tuple hold_out(const int[::1] labels, int n_folds, Interrupt interrupt):
    """The places of the growing rows, and of J48's held-out ones: each n-th, grouped by class."""
    order = np.arange(labels.shape[0], dtype=np.int32)
    cdef int[::1] rows = order
    cdef Py_ssize_t i, n_grouped = 0
    cdef int label
    with nogil:
        while n_grouped < rows.shape[0]:
            interrupt.poll()
            label = labels[rows[n_grouped]]
            for i in range(n_grouped, rows.shape[0]):
                if labels[rows[i]] == label:
                    rows[n_grouped], rows[i] = rows[i], rows[n_grouped]
                    n_grouped += 1
    is_held = np.arange(1, len(order) + 1) % n_folds == 0
    return np.sort(order[~is_held]), np.sort(order[is_held])


cdef int count_errors(TreeBuilder tree, Problem whole, rows, vector[double]& errors) except -1:
    """Send the held-out rows down with the growing rows' shares, against their majority class."""
    cdef const int[::1] held_out = rows
    cdef Router router = Router(whole)
    cdef vector[shared_ptr[RowSet]] arrivals
    cdef vector[RowSet*] children
    cdef vector[int] stack, labels
    cdef vector[double] counts
    cdef int node, child
    cdef double weight
    if held_out.shape[0] == 0:
        return 0
    refill(errors, tree.nodes.size(), 0)
    counts.resize(whole.target.n_classes)
    labels.resize(tree.nodes.size())
    arrivals.resize(tree.nodes.size())
    arrivals[0] = make_shared[RowSet]()
    with nogil:
        add_rows(whole, arrivals[0].get(), &held_out[0], held_out.shape[0])
        stack.push_back(0)
        while not stack.empty():
            whole.interrupt.poll()
            node = stack.back()
            stack.pop_back()
            weight = total(tree.counts(node), whole.target.n_classes)
            if weight >= EPSILON:
                labels[node] = earliest_best(
                    tree.counts(node), whole.target.factors.data(), whole.target.tie_order.data(),
                    counts.size(),
                )
            count_classes(arrivals[node].get(), counts.data())
            counts[labels[node]] = 0
            errors[node] = whole.target.weigh(counts.data())
            if not tree.is_leaf(node):
                router.divide(&tree.nodes[node].test, tree.listed_by(node), arrivals[node].get())
                router.shares.clear()
                children.clear()
                for child in range(tree.first_child(node), tree.end_child(node)):
                    router.shares.push_back(
                        total(tree.counts(child), whole.target.n_classes) / weight
                    )
                    arrivals[child], labels[child] = make_shared[RowSet](), labels[node]
                    children.push_back(arrivals[child].get())
                    stack.push_back(child)
                router.partition(arrivals[node].get(), children.data())
            arrivals[node].reset()
    return 0
