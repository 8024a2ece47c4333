"""The compiled core's one door: build trees from encoded columns, predict and explain."""

from libcpp.vector cimport vector

from ._core.data.problem cimport Problem
from ._core.data.ranks cimport RankedTable
from ._core.data.rules cimport HELD_OUT
from ._core.data.table cimport Table
from ._core.data.target cimport Target, checked_order
from ._core.finish.arrays cimport to_arrays
from ._core.finish.decimals cimport shorten_thresholds
from ._core.finish.snap cimport snap_thresholds
from ._core.grow.builder cimport TreeBuilder
from ._core.grow.grower cimport grow
from ._core.platform.common cimport earliest_best, log_2, power
from ._core.platform.interrupt cimport Interrupt
from ._core.predict.divider cimport DIVIDED_ROWS, Divider, suits_division
from ._core.predict.bitsets cimport BitsetSum, plan_bitsets
from ._core.predict.forest cimport Forest
from ._core.predict.predictor cimport Cursor, Predictor
from ._core.prune.holdout cimport count_errors, hold_out
from ._core.prune.pruner cimport prune

import numpy as np

from imbtree._core.boost.bins import bin_numbers, edges_between  # no-cython-lint
from imbtree._core.boost.booster import Booster
from imbtree._core.predict.binary_shap import add_binary_shapley_values  # no-cython-lint
from imbtree._core.predict.shap import add_shapley_values  # no-cython-lint
from imbtree._utils.threads import count_threads, map_ranges

# Choices between equivalent paths, which `_core/data/rules.pxd` describes. They were made with
# `python -m benchmarks.speed`, and tests change them to force each path.
TUNING = {
    "rows_per_counted_value": 16, "cells_per_inherited_bin": 0.125, "min_shared_cells": 30_000,
    "rows_per_divided_node": 2, "bitset_preference": 1, "simd": 2,
}
# Tree-rows that repay the start of a thread.
cdef Py_ssize_t MIN_THREAD_WORK = 20_000


def portable_power(double base, double exponent):
    """`base ** exponent`, with the same bits on every platform. The base must not be negative."""
    return power(base, exponent)


def portable_log2(double x):
    """The logarithm of a positive number, with the same bits on every platform."""
    return log_2(x)


def open_table(columns, schema):
    """Wrap encoded columns without copying them."""
    return Table(columns, schema, TUNING["simd"])


def take_rows(Table table not None, rows):
    """Copy some rows (int32) of a table."""
    return table.take(rows, Interrupt())


def compile_forest(trees, values, n_levels, is_sum=False):
    """Check trees and lay them out for `average`. `values` has a row per node of each.

    With `is_sum` the values are added up, and each of `trees` may hold many trees end to end.
    """
    return Forest(trees, values, n_levels, is_sum)


def new_interrupt():
    """A handle whose `cancel` stops the work that it is passed to."""
    return Interrupt()


def rank_table(Table table not None, int n_classes, n_jobs, is_binned=False):
    """Code a table's columns once, for best-split fits on any of its rows.

    `is_binned` says that no column has many values, so that all can be counted.
    """
    tuning = TUNING | {"rows_per_counted_value": 1e-9} if is_binned else TUNING
    return RankedTable(table, n_classes, False, True, tuning, count_threads(n_jobs), Interrupt())


def new_booster(
    RankedTable ranks not None, rows, labels, weights, classes, held_out, columns, rules,
    boost_rules, Interrupt interrupt not None,
):
    """Start to boost on some rows and columns of a binned table. The rest is as in `build_tree`."""
    target = Target(ranks.table.n_rows, rows, labels, weights, classes)
    return Booster(Problem(ranks, target, rules, interrupt), held_out, boost_rules, columns)


def build_tree(
    source, rows, labels, weights, classes, rules, n_jobs, Interrupt interrupt, smoothings=()
):
    """Grow and prune a tree on some rows of a table or a ranked table, or on all if `rows` is None.

    `labels` and `weights` describe those rows. Returns the arrays of a `Tree`, and each node's
    `weights` by class. Given `smoothings`, the scores have the classes' columns once for each.
    """
    cdef Table table = source.table if isinstance(source, RankedTable) else source
    cdef bint holds_out = rules["pruning"] == HELD_OUT
    cdef vector[double] held_out_errors
    interrupt = interrupt or Interrupt()
    is_large = len(labels) * table.n_columns >= TUNING["min_shared_cells"]
    n_threads = count_threads(n_jobs) if is_large else 1
    if source is table:
        table.validate()
        if rows is None and rules["random_cuts"] and not table.is_sparse:
            rows = np.arange(table.n_rows, dtype=np.int32)  # random cuts read a copy in panels
        if rows is not None:
            table, rows = table.take(rows, interrupt), None
        source = RankedTable(
            table, len(classes.costs), rules["random_cuts"], holds_out, TUNING, n_threads, interrupt
        )

    cdef Target target = Target(table.n_rows, rows, labels, weights, classes)
    cdef Problem whole = Problem(source, target, rules, interrupt)
    cdef Problem growing = whole
    if holds_out:
        kept, held_out = hold_out(labels, whole.prune.n_folds, interrupt)
        weights = None if weights is None else weights[kept]
        rows = np.arange(table.n_rows, dtype=np.int32) if rows is None else rows
        target = Target(table.n_rows, rows[kept], labels[kept], weights, classes)
        growing = Problem(source, target, rules, interrupt)

    cdef TreeBuilder tree = grow(growing, n_threads)
    if holds_out:
        count_errors(tree, whole, rows[held_out], held_out_errors)
    prune(tree, held_out_errors)
    if whole.finish.snap and not whole.split.random_cuts:
        snap_thresholds(tree, whole)
    if whole.split.tidy and not whole.split.random_cuts:
        shorten_thresholds(tree)
    return to_arrays(tree, smoothings)


def average(Forest forest not None, Table table not None, n_jobs, tie_order=None):
    """Each row's mean over the trees of the values that it reaches.

    Given `tie_order`, each tree instead casts one vote, for its greatest value.
    """
    out = np.empty((table.n_rows, forest.n_outputs))
    cdef double[:, ::1] means = out
    cdef Decision decision = None
    if tie_order is not None:
        decision = Decision(np.ones(forest.n_outputs), tie_order, forest.n_outputs)
    cdef Interrupt interrupt = Interrupt()
    cdef bint divides = (
        decision is None and suits_division(forest, table, TUNING["rows_per_divided_node"])
    )
    cdef BitsetSum bitsets = None
    if decision is None and forest.is_sum:
        bitsets = plan_bitsets(forest, table.n_rows, TUNING["bitset_preference"])

    def fill(Py_ssize_t first, Py_ssize_t stop):
        cdef Predictor walk = Predictor(forest, table, interrupt)
        cdef Divider divider = Divider(walk) if divides else None
        with nogil:
            if divides:
                divider.predict(first, stop, &means[0, 0])
            elif bitsets is not None:
                bitsets.add_up(walk, first, stop, &means[0, 0])
            elif decision is None:
                walk.average(first, stop, &means[0, 0], NULL, NULL)
            else:
                walk.average(first, stop, &means[0, 0], &decision.costs[0], &decision.order[0])

    # Asking joblib for the number of threads takes longer than predicting one row.
    if table.n_rows * <Py_ssize_t>forest.roots.size() >= MIN_THREAD_WORK:
        # Ranges of whole blocks keep the order of every sum the same for any number of threads.
        unit = DIVIDED_ROWS if divides else forest.block_rows
        map_ranges(fill, table.n_rows, count_threads(n_jobs), interrupt, unit)
    elif table.n_rows:
        fill(0, table.n_rows)
    return out


def reach(Forest forest not None, Table table not None):
    """The row, the leaf and the share of the row, for each leaf that a row reaches in one tree."""
    cdef vector[Cursor] found
    cdef Predictor walk = Predictor(forest, table, Interrupt())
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
