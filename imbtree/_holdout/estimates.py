"""The metrics of held-out predictions, with each row's influence on them.

A row's influence is the derivative of a metric by its weight, times that weight. Summed within
groups and squared, influences give a metric's variance in one pass, with no resampling.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from imbtree.metrics import bgm, fbeta_divisor, gmean

LABEL_METRICS = ("accuracy", "tpr", "tnr", "precision", "gmean", "f1", "f2", "bgm")
SCORE_METRICS = ("auc", "ap", "precision_at_budget", "recall_at_budget")
PROBABILITY_METRICS = ("brier", "calibration_ratio", "calibration_slope")
STEP = 1e-7  # of a class's weight, for numerical derivatives
WINDOW = 0.5  # of the budget, on either side of it, where the marginal row's risk is read


class Linear(NamedTuple):
    """Some metrics, and the influence on each of a unit of weight in each row: rows x metrics."""

    values: np.ndarray
    influence: np.ndarray


class LabelCounts:
    """The metrics of a confusion matrix. G-mean and BGM are over the classes that `is_judged`."""

    def __init__(self, matrix: np.ndarray, positive: int, is_judged: np.ndarray) -> None:
        self.matrix, self.positive = matrix, positive
        self.sizes = matrix.sum(axis=1)
        self.is_judged = is_judged & (self.sizes > 0)
        # All that the metrics read: each class's hits, its misses, and the false alarms.
        hits, others = matrix.diagonal(), np.arange(len(matrix)) != positive
        self.counts = np.r_[hits, (self.sizes - hits).clip(0), matrix[others, positive].sum()]

    def metrics(self, counts: np.ndarray) -> np.ndarray:
        """Return the `LABEL_METRICS` of each row of counts. An undefined one is NaN."""
        (hits, misses), alarms = np.split(counts[:, :-1], 2, axis=1), counts[:, -1]
        sizes = hits + misses
        found, actual, total = hits[:, self.positive], sizes[:, self.positive], sizes.sum(axis=1)
        negatives = np.delete(sizes, self.positive, axis=1).sum(axis=1)
        recalls = (hits / sizes)[:, self.is_judged]
        if recalls.shape[1] < 2:
            recalls = np.full((len(counts), 2), np.nan)
        f1, f2 = (found / fbeta_divisor(actual, found + alarms, beta) for beta in (1, 2))
        rates = [hits.sum(axis=1) / total, found / actual, (1 - alarms / negatives).clip(0, 1)]
        return np.column_stack(
            [*rates, found / (found + alarms), gmean(recalls), f1, f2, bgm(recalls)]
        )

    def linear(self, codes: np.ndarray, predicted: np.ndarray) -> Linear:
        steps = STEP * np.where(self.counts > 0, self.counts, 1)
        moved = self.metrics(self.counts + np.vstack([0 * steps, np.diag(steps)]))
        slopes = (moved[1:] - moved[0]) / steps[:, None]
        n_classes, is_wrong = len(self.matrix), codes != predicted
        table = np.vstack([slopes[:-1], slopes[n_classes:-1] + slopes[-1]])
        outcomes = is_wrong.astype(np.intp) + (is_wrong & (predicted == self.positive))
        return Linear(moved[0], table.take(codes + n_classes * outcomes, axis=0))

    def with_recalls(self, c: int, recalls: np.ndarray) -> np.ndarray:
        """Return the metrics as they would be if class `c` had each of some other recalls."""
        n_classes, counts = len(self.matrix), np.tile(self.counts, (len(recalls), 1))
        misses = self.counts[n_classes + c]
        counts[:, c], counts[:, n_classes + c] = np.array([recalls, 1 - recalls]) * self.sizes[c]
        if c != self.positive:
            share = self.matrix[c, self.positive] / misses if misses else 1
            counts[:, -1] += share * (counts[:, n_classes + c] - misses)
        return self.metrics(counts.clip(0))


class Ranking:
    """The weight of positive and of other rows at each distinct score, from the highest down.

    A method returns a metric, and the influence of a negative and of a positive row at each score.
    """

    def __init__(self, scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None):
        levels, negated = pd.factorize(-scores, sort=True, use_na_sentinel=False)
        self.scores, self.cells = -negated, levels + len(negated) * is_positive
        counts = np.bincount(self.cells, weights, 2 * len(negated)).astype(float)
        self.counts = self.negatives, self.positives = counts.reshape(2, -1)
        self.sizes = self.negatives + self.positives
        self.n_negatives, self.n_positives = self.counts.sum(axis=1)
        self.total = self.n_negatives + self.n_positives
        self.labels = np.array([[0.0], [1.0]])

    def linear(self, metrics: list[tuple[float, np.ndarray]]) -> Linear:
        values, tables = zip(*metrics, strict=True)
        table = np.stack([table.ravel() for table in tables], axis=1)
        return Linear(np.array(values), table.take(self.cells, axis=0))

    def auc(self) -> tuple[float, np.ndarray]:
        outranked_by = (self.positives.cumsum() - self.positives / 2) / self.n_positives
        outranks = 1 - (self.negatives.cumsum() - self.negatives / 2) / self.n_negatives
        area = self.positives @ outranks / self.n_positives
        sides = [(outranked_by - area) / self.n_negatives, (outranks - area) / self.n_positives]
        return area, np.array(sides)

    def average_precision(self) -> tuple[float, np.ndarray]:
        flagged = self.sizes.cumsum()
        precisions = self.positives.cumsum() / flagged
        mean = self.positives @ precisions / self.n_positives
        # A row also moves the precision of every positive at or below its score.
        pulls = self.positives / flagged
        lifts, dilutions = (part[::-1].cumsum()[::-1] for part in (pulls, pulls * precisions))
        return mean, (self.labels * (precisions - mean + lifts) - dilutions) / self.n_positives

    def at_budget(self, budget: float) -> Iterator[tuple[float, np.ndarray]]:
        """Yield the precision and the recall of the top share of rows. A tie is taken in part."""
        taken, window = self._taken(budget), WINDOW * min(budget, 1 - budget)
        near = self._taken(budget + window) - self._taken(budget - window)
        marginal = np.nan_to_num(near @ self.positives / (near @ self.sizes))
        caught = taken @ self.positives
        # One more row among the top ones pushes a marginal row out.
        gains = self.labels * taken - marginal * (taken - budget)
        precision, recall = caught / (budget * self.total), caught / self.n_positives
        yield precision, (gains - precision * budget) / (budget * self.total)
        yield recall, (gains - recall * self.labels) / self.n_positives

    def _taken(self, share: float) -> np.ndarray:
        return ((share * self.total - self.sizes.cumsum()) / self.sizes + 1).clip(0, 1)

    def calibration(self) -> Iterator[tuple[float, np.ndarray]]:
        """Yield the `PROBABILITY_METRICS`."""
        errors = (self.scores - self.labels) ** 2
        brier = np.vdot(errors, self.counts) / self.total
        yield brier, (errors - brier) / self.total
        expected = self.sizes @ self.scores
        ratio = expected / self.n_positives
        yield ratio, (self.scores - ratio * self.labels) / self.n_positives
        centred = self.scores - expected / self.total
        spread = self.sizes @ centred**2 if len(centred) > 1 else np.nan
        slope = self.positives @ centred / spread
        residuals = self.labels - self.n_positives / self.total - slope * centred
        # A few high scores may set the slope, and they pull the line toward themselves (HC3).
        leverage = (centred**2 / spread * self.total / len(self.cells)).clip(max=0.5)
        yield slope, centred * residuals / (spread * (1 - leverage))
