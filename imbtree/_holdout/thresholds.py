"""The decision rule that suits a metric or a cost matrix, and its tuning on held-out rows."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import convolve1d

from imbtree._data import Targets
from imbtree._holdout.objectives import OBJECTIVES
from imbtree._holdout.predictions import Predictions
from imbtree._holdout.scoring import PooledMetric
from imbtree._holdout.strays import class_costs, find_strays

STEP = 1 / 3  # between the thresholds tried, in log-odds
MARGIN = 3  # in log-odds, by which they reach past equal costs and past balanced ones
KERNEL = [1, 2, 3, 2, 1]
ERRORS_TO_MOVE = 1.0  # the gain, in standard errors, for which the threshold leaves its prior

_LIKE_GMEAN = ("bgm", "auc", "ap")
_UNAFFECTED = {"auc", "ap", "roc_auc", "average_precision", "neg_log_loss", "neg_brier_score"}


class Decision(NamedTuple):
    payoffs: Any  # true class x predicted class, or None to leave it to the learner
    score: float
    replicates: np.ndarray
    nearby: np.ndarray  # the replicates averaged over nearby thresholds, to take out some luck


def read_costs(cost_matrix: Any, classes: np.ndarray) -> np.ndarray:
    """Check a cost matrix, whose rows are the true classes and whose columns are predictions."""
    if isinstance(cost_matrix, pd.DataFrame):
        for axis, labels in enumerate(cost_matrix.axes):
            if set(labels) == set(classes):
                cost_matrix = cost_matrix.reindex(classes, axis=axis)
            elif not isinstance(labels, pd.RangeIndex):
                raise ValueError(
                    f"cost_matrix has the labels {labels.tolist()}, but the classes of y are "
                    f"{classes.tolist()}."
                )
    try:
        costs = np.array(cost_matrix, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cost_matrix must be a square table of numbers: {error}") from None
    if costs.shape != (len(classes),) * 2:
        raise ValueError(
            f"cost_matrix needs a row and a column for each of the classes {classes.tolist()}, "
            f"but has the shape {costs.shape}."
        )
    if not np.isfinite(costs).all() or (costs < costs.diagonal()[:, None]).any():
        raise ValueError(
            "cost_matrix must be finite, and no mistake may cost less than the right answer on "
            f"its row's diagonal. Got {costs.tolist()}."
        )
    if not np.ptp(costs, axis=1).any():
        raise ValueError("cost_matrix must make some mistake cost more than the right answer.")
    return costs


def objective_for(scoring: Any) -> str | None:
    """Return the `objective` by which the ensemble aims at a metric, if there is one."""
    if not isinstance(scoring, str):
        return None
    return scoring if scoring in OBJECTIVES else "gmean" if scoring in _LIKE_GMEAN else None


def prior_payoffs(scoring: Any, targets: Targets) -> np.ndarray:
    """Return the rule that suits true probabilities: Bayes's, or the trees' own costs."""
    if isinstance(scoring, np.ndarray):
        return scoring.max(axis=1, keepdims=True) - scoring
    if scoring == "accuracy":
        return np.eye(len(targets.classes))
    return np.diag(class_costs(objective_for(scoring) or "gmean", targets))


def tune_decision(metric: PooledMetric, scoring: Any, probabilities: np.ndarray) -> Decision:
    """Move the prior rule toward or away from the rare classes, if held-out rows call for it."""
    totals, is_scored = metric.targets.totals, ~find_strays(metric.targets)
    payoffs = prior_payoffs(scoring, metric.targets)
    rarity = np.log(totals.max() / totals) * is_scored
    if getattr(scoring, "ranks", False) or (isinstance(scoring, str) and scoring in _UNAFFECTED):
        replicates = metric.replicates(_decide(probabilities, payoffs))
        return Decision(payoffs, replicates[0], replicates, replicates)
    if is_scored.sum() > 2 and rarity.any():  # first all smaller classes move, each by its rarity
        payoffs = _slide(metric, probabilities, payoffs, rarity / rarity.max()).payoffs
    return _slide(metric, probabilities, payoffs, np.arange(len(totals)) == metric.positive)


def _decide(probabilities: np.ndarray, payoffs: np.ndarray) -> Predictions:
    return Predictions((probabilities @ payoffs).argmax(axis=1), probabilities)


def _slide(
    metric: PooledMetric, probabilities: np.ndarray, payoffs: np.ndarray, direction: np.ndarray
) -> Decision:
    """Search along a direction in the logarithms of the classes' payoffs."""

    def moved(step: int) -> np.ndarray:
        return np.exp(step * STEP * direction)[:, None] * payoffs

    @cache
    def replicates(step: int) -> np.ndarray:
        return metric.replicates(_decide(probabilities, moved(step)))

    def averaged(step: int) -> np.ndarray:
        nearby = step + np.arange(len(KERNEL)) - len(KERNEL) // 2
        return np.average([replicates(near) for near in nearby], axis=0, weights=KERNEL)

    totals = metric.targets.totals[~find_strays(metric.targets)]
    reach = round((np.log(totals.max() / totals.min()) + MARGIN) / STEP)
    steps = range(-reach, reach + 1)
    curve = np.array([metric.score(_decide(probabilities, moved(step))) for step in steps])
    best = steps[convolve1d(curve, KERNEL, mode="nearest").argmax()]
    gain = averaged(best) - averaged(0)
    step = best if gain[0] > ERRORS_TO_MOVE * metric.error(gain) + 1e-12 else 0
    return Decision(moved(step), replicates(step)[0], replicates(step), averaged(step))
