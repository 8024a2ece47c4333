"""Scores pooled held-out predictions, and says how far a difference in score can be trusted.

A fold may hold only a rare row or two, so the folds are scored together. A "verdict" is that
score followed by its jackknife replicates, each of which leaves out one group of rows. Verdicts
can be averaged and subtracted, and `standard_error` of a difference is then a paired one.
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

from imbtree import _params as params
from imbtree import metrics
from imbtree._input.targets import Targets, rarest
from imbtree._wrapping import Sample

N_GROUPS = 10
ROWS_IN_DOUBT = 0.5
_OWN_NAMES = [*metrics.METRICS, *metrics.ALIASES]
SCORING = params.Allowed(
    lambda value: (
        callable(value)
        or (isinstance(value, str) and value in _OWN_NAMES + standard_metrics.get_scorer_names())
    ),
    f"a scorer, one of {', '.join(metrics.METRICS)}, or the name of a scikit-learn scorer",
)


class Tallies:
    """The weight of each class's rows, of its hits and of its predictions: replicates x classes.

    A search scores thousands of confusion matrices, so the usual metrics are done here in bulk.
    """

    def __init__(
        self, rows: np.ndarray, hits: np.ndarray, calls: np.ndarray, positive: int
    ) -> None:
        self.rows, self.hits, self.calls, self.positive = rows, hits, calls, positive
        self.recalls = (hits / np.where(rows > 0, rows, np.nan))[:, rows[0] > 0]

    def gmean(self) -> np.ndarray:
        n_judged = np.isfinite(self.recalls).sum(axis=1, keepdims=True)
        return np.nanprod(self.recalls ** (1 / n_judged), axis=1)

    def bgm(self) -> np.ndarray:
        gap = np.nanmax(self.recalls, axis=1) - np.nanmin(self.recalls, axis=1)
        return self.gmean() * (1 - gap)

    def fbeta(self, beta: float) -> np.ndarray:
        blend = (beta**2 * self.rows + self.calls)[:, self.positive] / (1 + beta**2)
        return self.hits[:, self.positive] / np.where(blend > 0, blend, 1)


_IN_BULK: dict[str, Callable[[Tallies], np.ndarray]] = {
    "gmean": Tallies.gmean,
    "bgm": Tallies.bgm,
    "f1": lambda tallies: tallies.fbeta(1),
    "f2": lambda tallies: tallies.fbeta(2),
    "accuracy": lambda tallies: tallies.hits.sum(axis=1) / tallies.rows.sum(axis=1),
    "balanced_accuracy": lambda tallies: np.nanmean(tallies.recalls, axis=1),
}


class Replay(ClassifierMixin, BaseEstimator):
    """Shows a scorer the predictions that were made while the rows were held out."""

    def __init__(self, targets: Targets, predicted: np.ndarray, scores: np.ndarray) -> None:
        self.targets, self.predicted, self.scores = targets, predicted, scores
        self.classes_ = targets.classes
        self.pos_label_ = targets.classes[rarest(targets.totals)]

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predicted]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.scores


class Judge:
    """Judges predictions for some `rows` of a sample. `scoring` may also be a cost matrix."""

    def __init__(self, scoring: Any, sample: Sample, targets: Targets, rows: np.ndarray) -> None:
        self.targets, self.sample, self.rows = targets, sample, rows
        self.codes = targets.codes[rows]
        self.weights = np.ones(len(rows)) if targets.weights is None else targets.weights[rows]
        # Groups are stratified, and a row that is held out twice stays in one group.
        distinct = np.unique(rows)
        self.n_groups = min(N_GROUPS, len(distinct))
        group_of = np.zeros(len(targets.codes), np.intp)
        by_class = distinct[np.argsort(targets.codes[distinct], kind="stable")]
        group_of[by_class] = np.arange(len(distinct)) % self.n_groups
        self.groups = group_of[rows]
        self.class_weights = self._tally(self.codes, self.weights)

        self.costs = scoring if isinstance(scoring, np.ndarray) else None
        self.formula = _IN_BULK.get(scoring) if isinstance(scoring, str) else None
        self.scorer: Any = None if self.formula or self.costs is not None else _get_scorer(scoring)

    def score(self, predicted: np.ndarray, scores: np.ndarray) -> float:
        """Return a verdict's score alone, which spares a scorer its other calls."""
        if self.scorer is None:
            return self.verdict(predicted, scores)[0]
        return self._ask_scorer(predicted, scores, np.arange(len(predicted)))

    def verdict(self, predicted: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Judge the predicted class codes, or for a ranking metric the scores of each class."""
        if self.costs is not None:
            paid = self._tally(self.codes, self.weights * self.costs[self.codes, predicted])
            return -paid.sum(axis=1) / self.class_weights.sum(axis=1)
        if self.formula:
            hits = self._tally(self.codes, self.weights * (predicted == self.codes))
            calls = self._tally(predicted, self.weights)
            positive = rarest(self.targets.totals)
            return self.formula(Tallies(self.class_weights, hits, calls, positive))
        subsets = (np.flatnonzero(self.groups != group) for group in range(-1, self.n_groups))
        return np.array([self._ask_scorer(predicted, scores, kept) for kept in subsets])

    def error(self, gain: np.ndarray) -> float:
        """Return the uncertainty of a difference between verdicts.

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
        missed[rare_rows[self.weights[rare_rows].argmin()]] = others[totals[others].argmax()]
        confident = 0.9 * np.eye(len(totals)) + 0.1 / len(totals)
        return abs(
            self.score(self.codes, confident[self.codes]) - self.score(missed, confident[missed])
        )

    def _tally(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Sum weights by class, over all rows and then without each group."""
        n_classes = len(self.targets.classes)
        sums = np.bincount(self.groups * n_classes + codes, weights, self.n_groups * n_classes)
        sums = sums.reshape(self.n_groups, n_classes)
        return sums.sum(axis=0) - np.vstack([np.zeros(n_classes), sums])

    def _ask_scorer(self, predicted: np.ndarray, scores: np.ndarray, kept: np.ndarray) -> float:
        part = self.sample.take(self.rows[kept])
        weights = {} if part.weights is None else {"sample_weight": part.weights}
        model = Replay(self.targets, predicted[kept], scores[kept])
        with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
            return self.scorer(model, part.table, part.labels, **weights)


def standard_error(verdict: np.ndarray) -> float:
    """Return the jackknife standard error of a verdict's score."""
    replicates = verdict[1:]
    return float(replicates.std() * np.sqrt(len(replicates) - 1))


def _get_scorer(scoring: Any) -> Any:
    is_own = isinstance(scoring, str) and scoring in _OWN_NAMES
    return metrics.get_scorer(scoring) if is_own else standard_metrics.get_scorer(scoring)
