"""Fits a tree for a target such as "recall>=0.95", which takes held-out rows and enough leaves."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imbtree import _tree
from imbtree._data import TableLike, Targets
from imbtree._holdout import (
    Curve,
    Objective,
    OperatingPoint,
    aim,
    check_pair,
    cross_fitted_curve,
    merge_copies,
    read_groups,
)
from imbtree.tree._base import BaseTree

N_RETRIES = 3  # each halves the price of a leaf


def fit_for_target(
    model: BaseTree, objective: Objective, X: TableLike, targets: Targets, groups: ArrayLike | None
) -> BaseTree:
    """Return a fitted copy: the most pruned tree that has a cut near the target.

    If none has, a larger tree is taken only where it halves the miss.
    """
    check_pair(objective, len(targets.classes))
    codes = read_groups(groups, targets)
    if not targets.is_relative:  # a table of counts is dealt to the folds as its rows would be
        targets, codes, _ = merge_copies(X, targets, codes)
    costs, tried, least_miss = objective.costs(targets.masses), _try(model, X, targets, codes), None
    for tree, curve in tried:
        point = aim(objective, curve, costs, targets.positive)[1]
        miss = _miss(objective, point) if point.note else 0
        if least_miss is None or miss < least_miss / 2:
            best, best_curve, least_miss = tree, curve, miss
        if not miss or curve is None:
            break
    best.confidence = model.confidence
    best._aim(best_curve, str(objective))
    return best


def _try(
    model: BaseTree, X: TableLike, targets: Targets, groups: np.ndarray | None
) -> Iterator[tuple[BaseTree, Curve | None]]:
    """Yield ever larger trees, each with what to expect of its cuts."""
    schema, columns = model._learn_columns(X, targets)
    table, template = _tree.open_table(columns, schema), copy.copy(model)
    pieces, copies = targets.in_pieces()
    rows = np.arange(table.n_rows, dtype=np.int32).repeat(1 if copies is None else copies)

    def fit(train: np.ndarray | None, own: Targets) -> Any:
        return copy.copy(template)._fit_table(table, train, own, model.n_jobs, None)

    def score(tree: BaseTree, scored: np.ndarray) -> np.ndarray:
        return _tree.average(tree.tree_.score_forest, table, model.n_jobs)[scored]

    def refit(train: np.ndarray, scored: np.ndarray) -> np.ndarray:
        return score(fit(train, pieces.subset(train)), scored)

    n_leaves = 0
    for _ in range(1 + N_RETRIES if model.pruning else 1):
        if (tree := fit(None, targets)).get_n_leaves() > n_leaves:
            n_leaves, costs = tree.get_n_leaves(), tree.class_costs_
            yield tree, cross_fitted_curve(refit, pieces, rows, groups, costs, score(tree, rows))
        template.confidence = math.sqrt(template.confidence)


def _miss(objective: Objective, point: OperatingPoint) -> float:
    figures = {"recall": point.recall, "precision": point.precision, "top": point.flagged_share}
    figure = figures[str(objective.measure)]
    return abs(figure - objective.level) if figure else 1  # no miss is worse than flagging nothing
