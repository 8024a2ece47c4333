"""Scores pooled held-out predictions, and says how far a difference in score can be trusted.

A fold may hold only a rare row or two, so the folds are scored together. "Replicates" are that
score followed by its jackknife replicates, each of which leaves out one block of rows. They can
be averaged and subtracted, and the `standard_error` of a difference is then a paired one.
"""

import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import metrics as standard_metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import UndefinedMetricWarning

from imbtree import metrics
from imbtree._data import TableLike, Targets, rarest
from imbtree._holdout.predictions import Predictions
from imbtree._holdout.sample import Sample
from imbtree._holdout.strays import scored_positive
from imbtree._utils import params
from imbtree.metrics import ALIASES, METRICS, bgm, fbeta_divisor, gmean

N_BLOCKS = 10
ROWS_IN_DOUBT = 0.5
_OWN_NAMES = [*METRICS, *ALIASES]
SCORING = params.Allowed(
    lambda value: (
        callable(value)
        or (isinstance(value, str) and value in _OWN_NAMES + standard_metrics.get_scorer_names())
    ),
    f"a scorer, one of {', '.join(METRICS)}, or the name of a scikit-learn scorer",
)


class ClassCounts:
    """The weight of each class's rows, of its hits and of its predictions: replicates x classes.

    A search scores thousands of confusion matrices, so the usual metrics are done here in bulk.
    """

    def __init__(
        self, rows: np.ndarray, hits: np.ndarray, predicted: np.ndarray, positive: int
    ) -> None:
        self.rows, self.hits, self.predicted, self.positive = rows, hits, predicted, positive
        self.has_rows = rows > 0
        self.recalls = hits / np.where(self.has_rows, rows, np.inf)

    def fbeta(self, beta: float) -> np.ndarray:
        divisor = fbeta_divisor(self.rows, self.predicted, beta)
        return (self.hits / np.where(divisor > 0, divisor, 1))[:, self.positive]


_IN_BULK: dict[str, Callable[[ClassCounts], np.ndarray]] = {
    "gmean": lambda counts: gmean(counts.recalls, counts.has_rows),
    "bgm": lambda counts: bgm(counts.recalls, counts.has_rows),
    "f1": lambda counts: counts.fbeta(1),
    "f2": lambda counts: counts.fbeta(2),
    "accuracy": lambda counts: counts.hits.sum(axis=1) / counts.rows.sum(axis=1),
    "balanced_accuracy": lambda counts: counts.recalls.mean(axis=1, where=counts.has_rows),
}


class StoredPredictions(ClassifierMixin, BaseEstimator):
    """Shows a scorer the predictions that were made while the rows were held out."""

    def __init__(self, classes: np.ndarray, positive: int, predictions: Predictions) -> None:
        self.classes_, self.pos_label_, self.predictions = classes, classes[positive], predictions

    def predict(self, X: TableLike) -> np.ndarray:
        return self.classes_[self.predictions.codes]

    def predict_proba(self, X: TableLike) -> np.ndarray:
        return self.predictions.scores


class PooledMetric:
    """Scores predictions for some `rows` of a sample. `scoring` may also be a cost matrix."""

    def __init__(self, scoring: Any, sample: Sample, targets: Targets, rows: np.ndarray) -> None:
        self.targets, self.sample, self.rows = targets, sample, rows
        self.codes, self.positive = targets.codes[rows], scored_positive(targets)
        self.weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
        # Blocks are stratified. A group, or a row that is held out twice, stays in one block.
        units = rows if sample.groups is None else sample.groups[rows]
        by_class = units[np.lexsort((units, self.codes))]
        _, first, unit_of = np.unique(by_class, return_index=True, return_inverse=True)
        self.n_blocks = min(N_BLOCKS, len(first))
        block_of = np.zeros(units.max() + 1, np.intp)
        block_of[by_class] = first.argsort().argsort()[unit_of] % self.n_blocks
        self.blocks = block_of[units]
        self.class_weights = self._sum_by_class(self.codes, self.weights)

        self.costs = scoring if isinstance(scoring, np.ndarray) else None
        self.formula = _IN_BULK.get(scoring) if isinstance(scoring, str) else None
        self.scorer: Any = None if self.formula or self.costs is not None else _get_scorer(scoring)

    def score(self, predictions: Predictions) -> float:
        """Return the score alone, which spares a scorer its other calls."""
        if self.scorer is None:
            return self.replicates(predictions)[0]
        return self._ask_scorer(predictions, np.arange(len(self.rows)))

    def replicates(self, predictions: Predictions) -> np.ndarray:
        """Return the score on all the rows, and then without each block."""
        codes, weights, predicted = self.codes, self.weights, predictions.codes
        if self.costs is not None:
            paid = self._sum_by_class(codes, weights * self.costs[codes, predicted])
            return -paid.sum(axis=1) / self.class_weights.sum(axis=1)
        if self.formula:
            hits = self._sum_by_class(codes, weights * (predicted == codes))
            calls = self._sum_by_class(predicted, weights)
            return self.formula(ClassCounts(self.class_weights, hits, calls, self.positive))
        subsets = (np.flatnonzero(self.blocks != block) for block in range(-1, self.n_blocks))
        return np.array([self._ask_scorer(predictions, kept) for kept in subsets])

    def error(self, gain: np.ndarray) -> float:
        """Return the uncertainty of a difference between replicates.

        Two models that both find a handful of rare rows may yet differ on the next one, which the
        jackknife cannot see. So it is never less than a share of what one such row is worth.
        """
        return math.hypot(standard_error(gain), ROWS_IN_DOUBT * self._worth_of_a_rare_row)

    @cached_property
    def _worth_of_a_rare_row(self) -> float:
        totals = self.targets.totals
        present = np.unique(self.codes)
        rare = present[rarest(totals[present])]
        rare_rows, others = np.flatnonzero(self.codes == rare), present[present != rare]
        missed = self.codes.copy()
        weights = self.targets.weights
        nearest_one = 0 if weights is None else abs(weights[self.rows[rare_rows]] - 1).argmin()
        missed[rare_rows[nearest_one]] = others[totals[others].argmax()]
        confident = 0.9 * np.eye(len(totals)) + 0.1 / len(totals)
        right, wrong = (self.score(Predictions(c, confident[c])) for c in (self.codes, missed))
        return abs(right - wrong)

    def _sum_by_class(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Sum weights by class, over all rows and then without each block."""
        n_classes = len(self.targets.classes)
        sums = np.bincount(self.blocks * n_classes + codes, weights, self.n_blocks * n_classes)
        sums = sums.reshape(self.n_blocks, n_classes)
        return sums.sum(axis=0) - np.vstack([np.zeros(n_classes), sums])

    def _ask_scorer(self, predictions: Predictions, kept: np.ndarray) -> float:
        part = self.sample.take(self.rows[kept])
        weights = {} if part.weights is None else {"sample_weight": part.weights}
        stored = Predictions(predictions.codes[kept], predictions.scores[kept])
        model = StoredPredictions(self.targets.classes, self.positive, stored)
        with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
            return self.scorer(model, part.table, part.labels, **weights)


def standard_error(replicates: np.ndarray) -> float:
    """Return the jackknife standard error of a score, which comes first among its replicates."""
    return float(replicates[1:].std() * np.sqrt(len(replicates) - 2))


def _get_scorer(scoring: Any) -> Any:
    is_own = isinstance(scoring, str) and scoring in _OWN_NAMES
    return metrics.get_scorer(scoring) if is_own else standard_metrics.get_scorer(scoring)
