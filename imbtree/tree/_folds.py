"""Cross-validates a tree on one table that is encoded and ranked once."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from imbtree import _tree
from imbtree._data import TableLike, rarest
from imbtree._holdout import OBJECTIVES, Predictions, Split, find_small_classes
from imbtree._utils.params import check_params
from imbtree.tree._base import BaseTree
from imbtree.tree._c45 import C45Classifier
from imbtree.tree._imbalanced import ImbTreeClassifier

_HEAD_ROWS = 2048  # which nearly always show every level


def shares_table(model: Any, X: TableLike) -> bool:
    """Tell whether a model's fit is one search for the best cuts, which `SharedTable` can run."""
    if sparse.issparse(X):  # each fit does better to leave out its own empty columns
        return False
    is_plain = type(model) is ImbTreeClassifier and model.objective in OBJECTIVES
    return (is_plain or type(model) is C45Classifier) and model.splitter == "best"


class SharedTable:
    """Gives the very trees that `fit` would give on some of its rows, which have no weights."""

    def __init__(self, model: BaseTree, X: TableLike, y: ArrayLike) -> None:
        check_params(model)
        self.model, self.targets = model, model._read_targets(y, None)
        schema, columns = model._learn_columns(X, self.targets)
        schema.profile = None  # of the whole table, not of a fold
        self.nominal: list[Any] = [
            (columns[j], schema.n_levels[j]) for j in np.flatnonzero(schema.n_levels >= 0)
        ]
        self.table = _tree.open_table(columns, schema)
        self.table.validate()
        self.ranked = _tree.rank_table(self.table, len(self.targets.classes), model.n_jobs)

    def run(self, split: Split) -> tuple[BaseTree, Predictions] | None:
        """Fit and predict, or return None if these rows alone have other classes or levels."""
        train, test = (rows.astype(np.int32) for rows in split)
        targets = self.targets.subset(train)
        totals = targets.totals
        if np.count_nonzero(totals) < len(targets.classes):
            return None
        if len(totals) > 2 and find_small_classes(totals).any():
            return None
        if not (self._has_every_level(train[:_HEAD_ROWS]) or self._has_every_level(train)):
            return None
        if getattr(self.model, "pos_label", None) is None:
            targets = replace(targets, positive=rarest(totals))
        model = copy.copy(self.model)
        tree = model._fit_table(self.ranked, train, targets, model.n_jobs, None).tree_
        rows = _tree.take_rows(self.table, test)
        scores = probabilities = _tree.average(tree.score_forest, rows, model.n_jobs)
        if tree.probabilities is not tree.scores:
            probabilities = _tree.average(tree.probability_forest, rows, model.n_jobs)
        return model, Predictions(tree.decide(scores), probabilities)

    def _has_every_level(self, rows: np.ndarray) -> bool:
        """A level of one row may be pooled with others, and one of none is not known."""
        for codes, n_levels in self.nominal:
            counts = np.bincount(codes[rows].astype(np.intp) + 1, minlength=n_levels + 2)
            if counts[-1] or counts[1:-1].min(initial=2) < 2:
                return False
        return True
