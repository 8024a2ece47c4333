"""Stray labels: tiny classes that no column accounts for, such as a mistyped label makes.

A model that took one for its rarest class would spend itself on it. Their rows are left out of
the fit, and the classes are put back afterwards with a probability of 0.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from imbtree._data import TableLike, Targets, position_table, rarest
from imbtree._holdout import find_small_classes
from imbtree.tree._nodes import Tree

_SPARE_BITS = 3  # that each test must save beyond naming its column and its cut


def without_strays(model: Any, X: TableLike, targets: Targets, probe: Callable[[], Any]) -> Targets:
    """Return the targets less the stray classes. A class that `model` is told about is none."""
    named = [model.pos_label, *(model.class_weight if isinstance(model.class_weight, dict) else ())]
    is_stray = detect_strays(X, targets, named, probe)
    if not is_stray.any():
        return targets
    warnings.warn(
        f"The classes {targets.classes[is_stray].tolist()} have too few rows to learn, and no "
        "column sets them apart, so the model never predicts them. Check y for mistyped labels.",
        stacklevel=3,
    )
    return _keep_classes(targets, (~is_stray).nonzero()[0], model.pos_label is None)


def detect_strays(
    X: TableLike, targets: Targets, named: list[Any], probe: Callable[[], Any]
) -> np.ndarray:
    """Tell which classes are strays. `probe` makes the tree that looks for the tiny ones."""
    totals = targets.totals
    if len(totals) < 3:
        return np.zeros(len(totals), bool)
    is_small = find_small_classes(totals)
    is_small &= [label not in named for label in targets.classes.tolist()]
    if (is_doubtful := is_small & (totals >= 2)).any():
        is_small[is_doubtful] = ~_stand_apart(X, targets, is_doubtful, probe())
    return is_small


def _stand_apart(X: TableLike, targets: Targets, is_doubtful: np.ndarray, probe: Any) -> np.ndarray:
    """Tell for each doubtful class whether a leaf gathers its rows better than chance would."""
    labels, weights = np.zeros(targets.n_rows, np.intp), np.zeros(targets.n_rows)
    rows = slice(None) if targets.rows is None else targets.rows
    labels[rows] = (is_doubtful.cumsum() * is_doubtful)[targets.codes]
    weights[rows] = 1 if targets.is_relative or targets.weights is None else targets.weights
    tree = probe._fit_targets(X, probe._read_targets(labels, weights)).tree_
    counts, sizes = tree.counts[:, 1:], tree.n_node_samples[:, None]
    lifts = counts / counts[0] * sizes[0] / sizes
    bits = counts * np.log2(np.maximum(lifts, 1))
    charge = np.log2(2 * tree.n_features * counts[0]) + _SPARE_BITS
    return ((bits > charge * tree.depth[:, None]) & (counts >= 2))[1:].any(axis=0)


def _keep_classes(targets: Targets, kept: np.ndarray, finds_positive: bool) -> Targets:
    places = position_table(kept, len(targets.classes))
    codes, order = places[targets.codes], places[targets.tie_order]
    rows = (codes >= 0).nonzero()[0]
    return replace(
        targets,
        classes=targets.classes[kept],
        codes=codes[rows],
        weights=None if targets.weights is None else targets.weights[rows],
        rows=rows if targets.rows is None else targets.rows[rows],
        totals=targets.totals[kept],
        tie_order=order[order >= 0],
        n_declared=targets.n_declared - len(targets.classes) + len(kept),
        positive=rarest(targets.totals[kept]) if finds_positive else int(places[targets.positive]),
        class_scales=None if targets.class_scales is None else targets.class_scales[kept],
    )


def widen(values: np.ndarray, known: np.ndarray, classes: np.ndarray, fill: float) -> np.ndarray:
    """Give values whose last axis follows the `known` classes an entry for each of `classes`."""
    wide = np.full((*values.shape[:-1], len(classes)), float(fill))
    wide[..., np.searchsorted(classes, known)] = values
    return wide


def widen_order(order: np.ndarray, known: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Do the same for an order of the classes. The new ones come last."""
    places = np.searchsorted(classes, known)
    return np.append(places[order], np.delete(np.arange(len(classes)), places)).astype(np.int32)


def widen_tree(tree: Tree, known: np.ndarray, classes: np.ndarray) -> Tree:
    tables: dict[str, Any] = {
        name: widen(getattr(tree, name), known, classes, 0)
        for name in ("counts", "probabilities", "scores")
    }
    costs, order = widen(tree.costs, known, classes, 1), widen_order(tree.tie_order, known, classes)
    return replace(tree, **tables, costs=costs, tie_order=order)
