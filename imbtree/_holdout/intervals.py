"""95% confidence intervals for the metrics of held-out predictions, and for their differences.

A "unit" is what was drawn independently: a row, or a group of rows. A metric's variance is the sum
of its squared influences over the units. It becomes a Wilson interval, for as many independent
rows as would have that variance. A variance says nothing of outcomes that no row has had yet, as
with a recall of 1, so each interval is also stretched to allow for those.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from imbtree._holdout.estimates import (
    LABEL_METRICS,
    PROBABILITY_METRICS,
    SCORE_METRICS,
    LabelCounts,
    Linear,
    Ranking,
)
from imbtree._holdout.folds import rows_by_class
from imbtree._holdout.predictions import Predictions

NAMES = (*LABEL_METRICS, *SCORE_METRICS, *PROBABILITY_METRICS)
# Each fold's rows train the other folds' models, which makes their errors move together. The
# factor is on the variance, and benchmarks/intervals.py measures the coverage that it gives.
SHARED_TRAINING = 1.2
_RATIO, _SLOPE = NAMES.index("calibration_ratio"), NAMES.index("calibration_slope")
_STEPS = np.linspace(0, 1, 9)  # across a recall's interval, since BGM peaks inside it

Interval = tuple[float, float]


class Truth:
    """The classes of some held-out rows. `units` are codes below `n_units`, or None for rows."""

    def __init__(
        self,
        codes: np.ndarray,
        weights: np.ndarray | None,
        units: np.ndarray | None,
        n_units: int,
        positive: int,
        is_judged: np.ndarray,
    ) -> None:
        self.codes, self.weights, self.units, self.positive = codes, weights, units, positive
        self.is_judged = is_judged if is_judged[codes].any() else np.ones_like(is_judged)
        self.class_rows = {c: rows for c, rows in enumerate(rows_by_class(codes)) if len(rows)}
        self.masses = np.ones(len(codes)) if weights is None else weights / weights.max()
        self.adder = None
        if units is not None or weights is not None:
            rows = np.arange(len(codes) + 1)
            parts = self.masses, rows[:-1] if units is None else units, rows
            self.adder = sparse.csc_array(parts, shape=(n_units, len(codes)))

    def by_unit(self, values: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """Return the weighted sum in each unit of a value for each of some rows."""
        values = values * self.masses[rows]
        return values if self.units is None else np.bincount(self.units[rows], values)

    def evidence(self, rows: np.ndarray) -> tuple[float, float]:
        """Return how many equal units some rows are worth (Kish), and their degrees of freedom.

        The variance of a rate of single rows follows from the rate, so its freedom is unlimited.
        """
        if not len(rows):
            return 0.0, np.inf
        sizes = self.by_unit(np.ones(len(rows)), rows)
        n_units = sizes.sum() ** 2 / (sizes @ sizes)
        return n_units, max(n_units - 1, 1) / max(1 - n_units / len(rows), 1e-9)


class Estimates(NamedTuple):
    """For each of `NAMES`: its value, its influences by unit, and what its interval must span."""

    values: np.ndarray
    influence: np.ndarray
    freedom: np.ndarray
    least: np.ndarray
    most: np.ndarray
    confusion: np.ndarray


class Assessment:
    """One model's metrics and intervals, as the mean of one or more passes over the rows."""

    def __init__(self, passes: Sequence[Estimates], inflation: float = 1) -> None:
        mean = passes[0]
        if len(passes) > 1:
            sums = (reduce(np.add, parts) for parts in zip(*passes, strict=True))
            mean = Estimates(*(total / len(passes) for total in sums))
        self.values, self.influence, self.confusion = mean.values, mean.influence, mean.confusion
        self.errors = np.sqrt(np.einsum("ij,ij->j", self.influence, self.influence))
        reach = self.errors * _deviate(mean.freedom) * np.sqrt(inflation)
        with np.errstate(all="ignore"):
            low, high = wilson(self.values, reach**2 / (self.values * (1 - self.values)))
            stretch = np.exp(reach[_RATIO] / self.values[_RATIO])
            low[_RATIO], high[_RATIO] = self.values[_RATIO] / stretch, self.values[_RATIO] * stretch
        low[_SLOPE], high[_SLOPE] = self.values[_SLOPE] + np.array([-1, 1]) * reach[_SLOPE]
        is_defined = np.isfinite(self.values)
        self.values = np.where(is_defined, self.values, np.nan)
        self.low = np.where(is_defined, np.fmin.reduce([low, mean.least, self.values]), np.nan)
        self.high = np.where(is_defined, np.fmax.reduce([high, mean.most, self.values]), np.nan)

    def summary(self) -> tuple[dict[str, float], dict[str, Interval]]:
        """Return the metrics and their intervals, by name."""
        return _by_name(self.values, self.low, self.high)

    def minus(self, other: "Assessment") -> tuple[dict[str, float], dict[str, Interval]]:
        """Return the same of the differences from another model on the same rows (Newcombe)."""
        with np.errstate(all="ignore"):
            shared = np.einsum("ij,ij->j", self.influence, other.influence)
            correlation = np.nan_to_num(shared / (self.errors * other.errors)).clip(-1, 1)

        def combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.sqrt((first - second) ** 2 + 2 * (1 - correlation) * first * second)

        gaps = self.values - other.values
        down = combine(self.values - self.low, other.high - other.values)
        up = combine(self.high - self.values, other.values - other.low)
        return _by_name(gaps, gaps - down, gaps + up)


def wilson(rates: Any, doubt: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's limits. `doubt` is the squared normal deviate over the number of rows."""
    reach = np.sqrt(doubt * rates * (1 - rates) + doubt**2 / 4)
    low, high = ((rates + doubt / 2 + sign * reach) / (1 + doubt) for sign in (-1, 1))
    return np.clip(low, 0, 1), np.clip(high, 0, 1)


@np.errstate(all="ignore")  # an undefined metric is NaN
def estimate(
    truth: Truth, predictions: Predictions, budget: float, are_probabilities: bool
) -> Estimates:
    """Measure one pass of predictions. `budget` is the share of the rows that can be flagged."""
    n_classes = len(truth.is_judged)
    cells = truth.codes.astype(np.intp) * n_classes + predictions.codes
    confusion = np.bincount(cells, truth.weights, n_classes**2).reshape(n_classes, n_classes)
    unit = 1 if truth.weights is None else truth.weights.max()
    counts = LabelCounts(confusion / unit, truth.positive, truth.is_judged)
    labels = counts.linear(truth.codes, predictions.codes)
    scores = _score_metrics(truth, predictions.scores, budget)
    scores.values[len(SCORE_METRICS) :] *= 1 if are_probabilities else np.nan
    influence = np.hstack([labels.influence, scores.influence])

    is_positive = truth.codes == truth.positive
    n_positives, freedom = truth.evidence(np.flatnonzero(is_positive))
    freedoms = np.full(len(NAMES), freedom)
    for name in ("tnr", "accuracy"):
        freedoms[NAMES.index(name)] = truth.evidence(np.flatnonzero(~is_positive))[1]

    reached = np.vstack(
        [
            counts.with_recalls(c, _recall_range(truth, rows, predictions.codes[rows] == c))
            for c, rows in truth.class_rows.items()
        ]
    )
    # The share of positives, of flagged rows or of all rows that may be of a kind not yet seen.
    n_units = truth.evidence(np.arange(len(cells)))[0]
    sizes = [n_positives, n_positives, budget * n_units, n_positives, n_units, np.inf, np.inf]
    unseen = 1 / (1 + np.array(sizes) / _deviate(np.inf) ** 2)
    unseen[:2] /= 2  # such positives would rank anywhere, not all last or all first
    return Estimates(
        np.r_[labels.values, scores.values],
        influence if truth.adder is None else truth.adder @ influence,
        freedoms,
        np.r_[np.fmin.reduce(reached), scores.values * (1 - unseen)],
        np.r_[np.fmax.reduce(reached), scores.values + (1 - scores.values) * unseen],
        confusion,
    )


def _score_metrics(truth: Truth, scores: np.ndarray, budget: float) -> Linear:
    def rank(c: int, masses: np.ndarray) -> Ranking:
        return Ranking(scores[:, c], truth.codes == c, masses)

    own = rank(truth.positive, truth.masses)
    found = own.linear(
        [own.auc(), own.average_precision(), *own.at_budget(budget), *own.calibration()]
    )
    if len(truth.is_judged) > 2:  # the mean area of each class against the rest
        is_kept = truth.is_judged[truth.codes]
        judged = [c for c in truth.class_rows if truth.is_judged[c]]
        found.values[0] = found.influence[:, 0] = 0
        for c in judged:
            ranking = rank(c, truth.masses * is_kept)
            area = ranking.linear([ranking.auc()])
            found.values[0] += area.values[0] / len(judged)
            found.influence[:, 0] += area.influence[:, 0] * is_kept / len(judged)
    return found


def _recall_range(truth: Truth, rows: np.ndarray, is_hit: np.ndarray) -> np.ndarray:
    """Return recalls that span the interval of the class of some rows."""
    total, (n_units, freedom) = truth.masses[rows].sum(), truth.evidence(rows)
    recall = float(is_hit[0])
    if is_hit.any() and not is_hit.all():
        recall = truth.masses[rows] @ is_hit / total
        errors = truth.by_unit(is_hit - recall, rows) / total
        doubt = _deviate(freedom) ** 2 * (errors @ errors) / (recall * (1 - recall))
    if is_hit.all() or not is_hit.any() or n_units < 2:
        doubt = _deviate(np.inf) ** 2 / n_units
    low, high = wilson(recall, doubt)
    return low + _STEPS * (high - low)


def _deviate(freedom: Any) -> np.ndarray:
    """Return how many standard errors make 95%, with the correction for a mean of few units."""
    return stdtrit(np.minimum(freedom, 1e9), 0.975) * np.sqrt(1 + 1 / freedom)


def _by_name(
    values: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[dict[str, float], dict[str, Interval]]:
    limits = zip(low.tolist(), high.tolist(), strict=True)
    return dict(zip(NAMES, values.tolist(), strict=True)), dict(zip(NAMES, limits, strict=True))
