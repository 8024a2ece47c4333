"""The compiled core's one door: build a tree from encoded columns, and predict with trees."""

from libcpp.vector cimport vector

from ._core.common cimport earliest_best
from ._core.draft cimport Draft
from ._core.forest cimport Forest
from ._core.grow cimport grow
from ._core.holdout cimport count_errors, hold_out
from ._core.predict cimport Walk, Walker
from ._core.problem cimport HELD_OUT, Problem, checked_order
from ._core.prune cimport prune
from ._core.publish cimport publish
from ._core.ranks cimport Ranks
from ._core.snap cimport snap_thresholds
from ._core.table cimport Table
from ._core.watch cimport Watch

import numpy as np

from imbtree._utils.threads import count_threads, map_ranges

# Tree-rows that repay the start of a thread.
cdef Py_ssize_t MIN_THREAD_WORK = 20_000


def open_table(columns, schema):
    """Wrap encoded columns without copying them."""
    return Table(columns, schema)


def take_rows(Table table not None, rows):
    """Copy some rows (int32) of a table."""
    return table.take(rows, Watch())


def compile_forest(trees, values, n_levels):
    """Check trees and lay them out for `average`. `values` has a row per node of each."""
    return Forest(trees, values, n_levels)


def new_watch():
    """A handle whose `cancel` stops the work that it is passed to."""
    return Watch()


def build_tree(
    Table table not None, rows, labels, weights, classes, rules, tuning, int n_threads, Watch watch,
    smoothings=(),
):
    """Grow and prune a tree on some rows of a table, or on all if `rows` is None.

    `labels` and `weights` describe those rows. Returns the arrays of an `imbtree.tree.Tree`,
    and each node's `weights` by class.
    Given `smoothings`, its scores have the classes' columns once for each, in place of the rules'.
    """
    cdef vector[double] held_out_errors
    watch = watch or Watch()
    table.validate()
    if rows is None and rules["random_cuts"] and not table.is_sparse:
        rows = np.arange(table.n_rows, dtype=np.int32)  # random cuts read a copy in panels
    if rows is not None:
        table = table.take(rows, watch)
    cdef Problem whole = Problem(table, labels, weights, classes, rules, tuning, watch)
    cdef Problem growing = whole
    if whole.rules.pruning == HELD_OUT:
        rows, held_out = hold_out(whole, whole.rules.n_folds)
        weights = None if weights is None else weights[rows]
        table = table.take(rows, watch)
        growing = Problem(table, labels[rows], weights, classes, rules, tuning, watch)

    cdef Ranks ranks = Ranks(growing, n_threads)
    cdef Draft draft = grow(ranks, n_threads)
    if growing is not whole:
        count_errors(draft, whole, held_out, held_out_errors)
    prune(draft, held_out_errors)
    if whole.rules.snap and not whole.rules.random_cuts:
        snap_thresholds(draft, ranks if growing is whole else Ranks(whole, n_threads))
    return publish(draft, smoothings)


def average(Forest forest not None, Table table not None, n_jobs, tie_order=None):
    """Each row's mean over the trees of the values that it reaches.

    Given `tie_order`, each tree instead casts one vote, for its greatest value.
    """
    out = np.empty((table.n_rows, forest.n_outputs))
    cdef double[:, ::1] means = out
    cdef Decision decision = None
    if tie_order is not None:
        decision = Decision(np.ones(forest.n_outputs), tie_order, forest.n_outputs)
    cdef Watch watch = Watch()

    def fill(Py_ssize_t first, Py_ssize_t stop):
        cdef Walk walk = Walk(forest, table, watch)
        with nogil:
            if decision is None:
                walk.average(first, stop, &means[0, 0], NULL, NULL)
            else:
                walk.average(first, stop, &means[0, 0], &decision.costs[0], &decision.order[0])

    # Asking joblib for the number of threads takes longer than predicting one row.
    if table.n_rows * <Py_ssize_t>forest.roots.size() >= MIN_THREAD_WORK:
        # Ranges of whole blocks keep the order of every sum the same for any number of threads.
        map_ranges(fill, table.n_rows, count_threads(n_jobs), watch, forest.block_rows)
    elif table.n_rows:
        fill(0, table.n_rows)
    return out


def reach(Forest forest not None, Table table not None):
    """The row, the leaf and the share of the row, for each leaf that a row reaches in one tree."""
    cdef vector[Walker] found
    cdef Walk walk = Walk(forest, table, Watch())
    with nogil:
        walk.reach(found)
    cdef Py_ssize_t[:, ::1] indices = np.empty((2, found.size()), np.intp)
    cdef double[::1] shares = np.empty(found.size())
    cdef size_t i
    for i in range(found.size()):
        indices[0, i], indices[1, i], shares[i] = found[i].row, found[i].place, found[i].weight
    return *np.asarray(indices), np.asarray(shares)


def decide(const double[:, ::1] scores not None, costs, tie_order):
    """For each row, the class with the greatest cost x score. Near-ties follow `tie_order`."""
    cdef Py_ssize_t row, k = scores.shape[1]
    cdef Decision decision = Decision(costs, tie_order, k)
    out = np.empty(scores.shape[0], np.intp)
    cdef Py_ssize_t[::1] chosen = out
    for row in range(scores.shape[0]):
        chosen[row] = earliest_best(&scores[row, 0], &decision.costs[0], &decision.order[0], k)
    return out


cdef class Decision:
    """Checked costs and tie order."""

    cdef vector[double] costs
    cdef vector[int] order

    def __cinit__(self, costs, tie_order, Py_ssize_t n_classes):
        self.costs, self.order = costs.tolist(), checked_order(tie_order, len(costs), n_classes)
