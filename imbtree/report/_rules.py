"""The readable tree, how its rules do on rows that it never saw, and whether refits find them."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from imbtree._holdout import Assessment, Predictions, Truth, estimate
from imbtree.export import rules
from imbtree.model_selection import Evaluation, Rows, fit_clone
from imbtree.tree import Tree

MAX_RULES = 20
HELD_OUT = 0.35  # of the folds, rounded
SAME_ROWS = 2 / 3  # of the rows that meet either of two rules meet both, if they are the same rule


class Readable(NamedTuple):
    """A fitted tree, the figures of its rules, and the rows that it saw and was scored on.

    `least_drawn` is the number of training rows from which a branch singles nobody out.
    """

    tree: Any
    rules: pd.DataFrame
    fitted_rows: np.ndarray
    scored_rows: np.ndarray
    least_drawn: int


def read_tree(
    learner: BaseEstimator,
    name: str,
    evaluation: Evaluation,
    rows: Rows,
    anonymous: Any,
    min_rows: int,
) -> Readable:
    """Fit the learner of this name to the `anonymous` copy of the rows' table, less some folds.

    A tree of all the rows would have none left to be scored on. The evaluation's own trees, which
    each lack one fold, are the refits.
    """
    sample, held = rows.sample, evaluation.held_out
    fitted, is_scored = _split(evaluation, rows)
    positions = rows.positions[fitted]
    scored = np.searchsorted(rows.positions, held.rows[is_scored])
    tree: Any = fit_clone(learner, sample._replace(table=anonymous).take(fitted))

    table = rules(tree, pos_label=evaluation.pos_label)[["leaf", "rule", "prediction"]]
    leaves = tree.apply(anonymous)
    groups = np.arange(len(leaves)) if sample.groups is None else sample.groups
    is_small = _count_groups(tree.tree_, leaves[fitted], groups[fitted]) < min_rows
    least_drawn = min_rows
    if sample.groups is not None:  # one patient's visits may fill a branch
        least_drawn = max(min_rows, int(tree.tree_.n_node_samples[is_small].max(initial=0)) + 1)
    table = table[~is_small[table["leaf"]]][:MAX_RULES].reset_index(drop=True)
    table["groups"] = _count_groups(tree.tree_, leaves[scored], groups[scored])[table["leaf"]]
    members = leaves == table["leaf"].to_numpy()[:, None]  # rules x rows
    # A tree of the very same rows would agree whatever the data.
    pairs = zip(evaluation.results[name].models, evaluation.splits, strict=True)
    refits = [refit for refit, (train, _) in pairs if not np.array_equal(train, positions)]
    parts = [
        table,
        _score(members[:, scored], evaluation, is_scored),
        _stability(members, table["prediction"].to_numpy(), refits, sample.table),
    ]
    return Readable(tree, pd.concat(parts, axis=1), positions, held.rows[is_scored], least_drawn)


def _count_groups(tree: Tree, leaves: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return how many groups have a row at or below each node."""
    counts, n_groups = np.zeros(tree.node_count, int), int(groups.max()) + 1
    nodes = leaves.astype(np.int64)
    for depth in range(tree.max_depth, -1, -1):
        nodes, groups = np.divmod(pd.unique(nodes * n_groups + groups), n_groups)
        is_here = tree.depth[nodes] == depth
        counts += np.bincount(nodes[is_here], minlength=tree.node_count)
        nodes[is_here] = tree.parent[nodes[is_here]]
    return counts


def _split(evaluation: Evaluation, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that train all of the last few folds, and which held-out rows are theirs.

    The first share no group with the second, and are earlier if the folds are periods.
    """
    n_folds, labels = len(evaluation.splits), rows.sample.labels
    for first in range(n_folds - max(round(HELD_OUT * n_folds), 1), n_folds):
        shared = reduce(np.intersect1d, [train for train, _ in evaluation.splits[first:]])
        fitted = np.searchsorted(rows.positions, shared)
        if 0 < np.count_nonzero(labels[fitted] == evaluation.pos_label) < len(fitted):
            return fitted, evaluation.held_out.folds >= first
    raise ValueError(f"too few rows are {evaluation.pos_label!r} to hold some out from a tree")


def _score(members: np.ndarray, evaluation: Evaluation, is_scored: np.ndarray) -> pd.DataFrame:
    """Score each rule as a model that flags its rows, so that the intervals respect groups."""
    held = evaluation.held_out
    weights, units = (x if x is None else x[is_scored] for x in (held.weights, held.groups))
    codes = (held.codes[is_scored] == evaluation.positive).astype(np.intp)
    n_units = len(codes) if units is None else int(units.max()) + 1
    truth = Truth(codes, weights, units, n_units, 1, np.ones(2, bool))
    figures = []
    for is_met in members:
        flags = Predictions(is_met.astype(np.intp), np.eye(2)[is_met.astype(np.intp)])
        found = Assessment([estimate(truth, flags, evaluation.budget, False)])
        (metrics, intervals), flagged = found.summary(), found.confusion[:, 1]
        rates = metrics["precision"], *intervals["precision"], metrics["tpr"]
        figures.append((int(is_met.sum()), flagged.sum(), flagged[1], *rates))
    names = ["rows", "coverage", "positives", "precision", "low", "high", "recall"]
    return pd.DataFrame(figures, columns=names)


def _stability(
    members: np.ndarray, predictions: np.ndarray, refits: list[Any], table: Any
) -> pd.DataFrame:
    """Count the refits that have a branch like each rule, and how they decide the rule's rows."""
    sizes, picker = members.sum(axis=1), sparse.csr_array(members, dtype=float)
    n_found, agreement = np.zeros(len(members), int), np.zeros(len(members))
    for refit in refits:
        branches = refit.decision_path(table)[:, 1:]  # the root is no rule
        shared = (picker @ branches).toarray()
        either = sizes[:, None] + np.asarray(branches.sum(axis=0)) - shared
        n_found += (shared >= SAME_ROWS * either).any(axis=1)
        decisions = refit.predict(table)
        agreement += [np.mean(decisions[m] == p) for m, p in zip(members, predictions, strict=True)]
    agreement /= len(refits) or np.nan
    return pd.DataFrame({"refits": len(refits), "found_again": n_found, "agreement": agreement})
