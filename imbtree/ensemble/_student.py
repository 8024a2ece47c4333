"""Grows the small tree that best follows a teacher's probabilities."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from imbtree import _tree
from imbtree._data import Columns, Schema, Targets, take_encoded
from imbtree._holdout import Objective
from imbtree.ensemble._correction import correct
from imbtree.tree import Classes, Kind, Tree

# docs/method.md gives the reasons, and docs/small-trees.md the scores.
MAX_PIECES = 100_000  # of rows, one for each class; the light ones are sampled down to this
EXTRA_DEPTH = 4  # beyond that of a balanced tree
LEAF_BITS = 0.05  # of the teacher's information, which each split must explain
LEAVES_PER_BIT = 1.25
ROWS_PER_EXACT_TEST = 25  # outside the largest class; with fewer, a perfect fit may be luck
SURELY_SEEN, UNSEEN_LIMIT = 3, 0.99
AP_WEIGHT = 0.3  # beside the AUC, in choosing among the candidates
GUESS_SHARE = 0.03  # of the teacher's information; a first test that explains less is a guess
FEW_COLUMNS = (2, 3, 4)
CLEAR_LEAD = 0.02  # in the expected score, by which a tree on a few columns must win

Arrays = dict[str, np.ndarray]


class Candidate(NamedTuple):
    exponent: float  # a class that is r times rarer than the largest weighs r ^ exponent
    balance: float  # as in ImbTreeClassifier
    least_rows: float
    least_share: float  # of an average leaf's weight


CANDIDATES = (
    Candidate(0.6, 0.75, 4, 1 / 16),
    Candidate(0.6, 0, 2, 1 / 3),
    Candidate(0.3, 0, 4, 1 / 16),
    Candidate(1.0, 0, 2, 1 / 6),
)


def grow_student(
    columns: Columns,
    schema: Schema,
    targets: Targets,
    probabilities: np.ndarray,
    rank_columns: Callable[[], np.ndarray],
    max_leaves: int,
    directions: tuple[int, ...],
    n_jobs: int | None,
) -> tuple[Tree, np.ndarray]:
    """Return the tree, whose costs are still to be set, and its probabilities for the rows.

    Those of the teacher are at the rates of `targets.totals`, without the classes' scales.
    `rank_columns` lists the columns, with those that the teacher uses most first.
    """
    weights = np.ones(len(probabilities)) if targets.weights is None else targets.weights
    pieces, totals, k = probabilities * weights[:, None], targets.totals, len(targets.totals)
    n_rows, effect = float(totals.sum()), targets.design_effect()
    # About a leaf for each bit that the teacher claims to know, which on noise is few.
    bits = _bits(pieces, probabilities)
    max_leaves = min(max_leaves, 2 + int(max(bits / effect - (k - 1), 0) * LEAVES_PER_BIT))
    order = targets.order_by_size()
    classes = Classes(np.ones(k), targets.masses / totals, np.ones(k), order)
    shared: dict[str, Any] = {"pruning": 0, "random_cuts": False, "tidy": True, "level_bits": 0.2}
    shared |= {"learn_gaps": True, "gap_bits": 1}
    shared |= {"directions": directions, "whole_missing": bool(directions)}
    shared |= {"max_leaves": max_leaves, "ccp_alpha": LEAF_BITS * effect / n_rows}
    shared["max_depth"] = max_leaves - 1 and (max_leaves - 1).bit_length() + EXTRA_DEPTH

    def best_on(columns: Columns) -> Arrays:
        table = _tree.open_table(columns, schema)
        if exact := _exact_tree(table, targets, probabilities, classes, shared, n_jobs):
            return exact
        rows, labels, masses = _sample_pieces(pieces, _factors(totals, CANDIDATES[0].exponent))
        ranked = _tree.rank_table(_tree.open_table(take_encoded(columns, rows), schema), k, n_jobs)

        def grow(candidate: Candidate) -> Arrays:
            least = candidate.least_rows * effect
            rules = {"balance": candidate.balance, "min_leaf": least, "min_split": 2 * least}
            rules["min_leaf_weight"] = candidate.least_share * n_rows / max(max_leaves, k, 16)
            own = classes._replace(factors=_factors(totals, candidate.exponent))
            return _tree.build_tree(ranked, None, labels, masses, own, shared | rules, n_jobs, None)

        return max(map(grow, CANDIDATES), key=_expected_score)

    arrays = best_on(columns)
    # Where columns matter only together, as in XOR, the first test is a guess among all of them.
    if max_leaves >= 4 and _root_bits(arrays) < GUESS_SHARE * bits:
        order_of_use = rank_columns()
        sizes = [size for size in FEW_COLUMNS if size < len(order_of_use)]
        regrown = [best_on(_keep_columns(columns, order_of_use[:size])) for size in sizes]
        needed = _expected_score(arrays) + CLEAR_LEAD
        better = [each for each in regrown if _expected_score(each) > needed]
        arrays = max(better, key=_expected_score, default=arrays)
    del arrays["weights"]
    tree = Tree(**arrays, costs=np.ones(k), tie_order=order, n_levels=schema.n_levels)
    table = _tree.open_table(columns, schema)
    tree = _recount(tree, table, targets, pieces, bool(directions))
    return tree, _tree.average(tree.score_forest, table, n_jobs)


def _bits(pieces: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the information that probabilities hold about the classes, beyond their rates."""
    totals = pieces.sum(axis=0)
    return xlogy(pieces, probabilities * (totals.sum() / totals)).sum() / math.log(2)


def _root_bits(arrays: Arrays) -> float:
    if arrays["kind"][0] == Kind.LEAF:
        return 0
    sides = arrays["weights"][1:3]
    return _bits(sides, sides / sides.sum(axis=1, keepdims=True))


def _keep_columns(columns: Columns, kept: np.ndarray) -> Columns:
    """Make every other column constant."""
    if isinstance(columns, list):
        return [each if j in kept else np.zeros_like(each) for j, each in enumerate(columns)]
    is_kept = np.isin(np.arange(columns.shape[1]), kept)
    if isinstance(columns, np.ndarray):
        return np.where(is_kept, columns, columns.dtype.type(0))
    columns = columns.copy()
    columns.data[~is_kept[columns.indices]] = 0
    columns.eliminate_zeros()
    return columns


def _exact_tree(
    table: Any,
    targets: Targets,
    probabilities: np.ndarray,
    classes: Classes,
    rules: dict[str, Any],
    n_jobs: int | None,
) -> Arrays | None:
    """Return a short tree that gets every label right, if the teacher hints that there is one.

    Such labels have no noise to remove, and the teacher would only blur their boundary.
    """
    n_others = targets.totals.sum() - targets.totals.max()
    is_wrong = probabilities.argmax(axis=1) != targets.codes
    if np.sum(is_wrong * (1 if targets.weights is None else targets.weights)) > 0.1 * n_others:
        return None
    k = len(targets.totals)
    max_leaves = min(rules["max_leaves"], k + int(n_others // ROWS_PER_EXACT_TEST))
    rules = rules | {"gini": k == 2, "max_leaves": max_leaves, "ccp_alpha": 0}
    rules["max_depth"] = max_leaves - 1
    arrays = _tree.build_tree(
        table, None, targets.codes, targets.weights, classes, rules, n_jobs, None
    )
    n_present = np.count_nonzero(arrays["counts"][arrays["kind"] == Kind.LEAF], axis=1)
    return arrays if n_present.max() == 1 else None


def _factors(totals: np.ndarray, exponent: float) -> np.ndarray:
    """Return class weights that average 1."""
    factors = Objective(exponent).costs(totals)
    return factors / np.average(factors, weights=totals)


def _sample_pieces(
    pieces: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, class and weight of each heavy piece, and of every so many light ones."""
    weighted = pieces.T * factors[:, None]
    least = min(weighted.sum() / MAX_PIECES, weighted.sum(axis=1).min() / 1000)
    chances = np.minimum(weighted.ravel() / least, 1)
    kept = np.diff(np.floor(chances.cumsum() + 0.5), prepend=0).nonzero()[0]
    labels, rows = np.divmod(kept, len(pieces))
    return rows, labels.astype(np.int32), pieces[rows, labels] / chances[kept]


def _expected_score(arrays: Arrays) -> float:
    """Return the AUC and a part of the average precision, were the teacher right."""
    is_leaf = arrays["kind"] == Kind.LEAF
    masses, scores = arrays["weights"][is_leaf], arrays["scores"][is_leaf]
    order = np.argsort(-scores, axis=0, kind="stable")
    hits, sizes = np.take_along_axis(masses, order, 0), masses.sum(axis=1)[order]
    found, flagged = hits.cumsum(axis=0), sizes.cumsum(axis=0)
    others = np.maximum(flagged[-1] - found[-1], 1e-300)
    aucs = ((sizes - hits) * (found - hits / 2)).sum(axis=0) / others
    totals = (aucs + AP_WEIGHT * (hits * found / flagged).sum(axis=0)) / found[-1]
    return round(float(totals[found[-1].argmin()] if len(totals) == 2 else totals.mean()), 9)


def _recount(
    tree: Tree, table: Any, targets: Targets, pieces: np.ndarray, is_constrained: bool
) -> Tree:
    """Give the nodes the real rows' counts, and the teacher's mean over all those rows."""
    rows, leaves, shares = _tree.reach(tree.score_forest, table)
    n, k = tree.counts.shape
    frequencies = None if targets.is_relative else targets.weights
    copies = shares if frequencies is None else shares * frequencies[rows]
    counts = np.bincount(leaves * k + targets.codes[rows], copies, n * k).reshape(n, k)
    masses = np.column_stack([np.bincount(leaves, shares * each[rows], n) for each in pieces.T])
    for node in (tree.kind != Kind.LEAF).nonzero()[0][::-1]:
        for sums in counts, masses:
            sums[node] = sums[tree.first_child[node]] + sums[tree.first_child[node] + 1]
    scores = tree.scores  # constrained leaves keep the values that the core has put in order
    if not is_constrained:
        # A node does not favour a class that it lacks, if the teacher expected several rows.
        lifts, is_seen = masses / masses[0], (counts >= 0.5) | (masses < SURELY_SEEN)
        limits = UNSEEN_LIMIT * (lifts * (counts >= 0.5)).max(axis=1, keepdims=True)
        lifts = np.where(is_seen | (limits == 0), lifts, np.minimum(lifts, limits))
        scores = correct(lifts, 1, masses[0] * targets.masses / targets.totals)
    return replace(tree, counts=counts, scores=scores, probabilities=scores)
