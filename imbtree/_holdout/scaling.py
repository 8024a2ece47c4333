"""Turns a score for each class into probabilities at the base rate, fitted on held-out rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator

from imbtree._data import Targets
from imbtree.metrics import class_scores

PADDING = 0.01  # of the base rate, added to probabilities, or those of 0 would set the slope
# The precisions, for each class past two, of the priors on log-slopes and on intercepts.
PULLS = np.array([[0.2], [0.05]])
MAX_LOG_STRETCH = 12  # keeps the optimiser's trial steps from overflowing


class Scaling(NamedTuple):
    """The softmax of each class's score times its slope plus its intercept."""

    slopes: np.ndarray
    intercepts: np.ndarray
    floors: np.ndarray  # stand in for a score of minus infinity

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        finite = np.where(np.isneginf(scores), self.floors, scores)
        return softmax(finite * self.slopes + self.intercepts, axis=1)


def unscaled(n_classes: int) -> Scaling:
    """Return the scaling that takes scores for log-probabilities."""
    return Scaling(np.ones(n_classes), np.zeros(n_classes), np.full(n_classes, -np.inf))


def log_scores(model: BaseEstimator, table: Any, rates: np.ndarray | float) -> np.ndarray:
    """Return `class_scores` on the scale of log-odds, given the classes' base rates."""
    scores = class_scores(model, table)
    return np.log(scores + PADDING * rates) if hasattr(model, "predict_proba") else scores


def fit_scaling(
    scores: np.ndarray, targets: Targets, rows: np.ndarray, is_logarithm: np.ndarray | bool
) -> Scaling:
    """Maximise the likelihood of the held-out `rows`, which `scores` describes.

    Slopes are positive, so a score keeps its order. A log-normal prior holds them, where rows are
    few, near 1 for the logarithm of a probability and near 1 / spread for any other score. A
    factor that the weights of a whole class share is no evidence, so it only moves an intercept.
    """
    floors = np.where(np.isneginf(scores), np.inf, scores).min(axis=0)
    floors = np.nan_to_num(floors, posinf=0)
    scores = np.where(np.isneginf(scores), floors, scores)
    codes, totals = targets.codes[rows], targets.totals
    weights = np.ones(len(rows)) if targets.weights is None else targets.weights[rows]
    centres, spreads = scores.mean(axis=0), scores.std(axis=0)
    units = 1 / np.where(is_logarithm | (spreads == 0), 1, spreads)
    centred = np.asfortranarray((scores - centres) * units)

    # A class too small to be held out keeps its base rate.
    rates = totals / totals.sum()
    unseen = np.where(np.bincount(codes, minlength=len(totals)), 0, rates)
    wanted = (codes[:, None] == np.arange(len(totals))) * (1 - unseen.sum()) + unseen
    wanted = np.asfortranarray(wanted * weights[:, None])
    norm = totals.min()
    # With many classes, few rows show where one ends and another begins. Log-probabilities are
    # comparable as they stand, so their slopes and their intercepts are drawn toward each other.
    is_tied = np.broadcast_to(is_logarithm, len(totals)) & (unseen == 0)
    n_tied = max(int(is_tied.sum()), 2)

    def apart(values: np.ndarray) -> np.ndarray:
        return is_tied * (values - values @ is_tied / n_tied)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        stretch, intercepts = point.reshape(2, -1)
        stretched = centred * np.exp(stretch)
        logs = log_softmax(stretched + intercepts, axis=1)
        excess = np.exp(logs) * weights[:, None] - wanted
        slopes = np.exp(stretch) * units
        gaps = np.array([apart(stretch), apart(intercepts - slopes * centres)])
        pulls = gaps * PULLS * (n_tied - 2)
        by_stretch = (excess * stretched).sum(axis=0) + stretch
        by_stretch += pulls[0] - pulls[1] * slopes * centres
        gradient = np.concatenate([by_stretch, excess.sum(axis=0) + pulls[1]])
        prior = (stretch @ stretch + np.vdot(gaps, pulls)) / 2
        return (prior - (wanted * logs).sum()) / norm, gradient / norm

    start = np.concatenate([np.zeros(len(totals)), np.log(rates)])
    bounds = [(-MAX_LOG_STRETCH, MAX_LOG_STRETCH)] * len(totals) + [(None, None)] * len(totals)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    stretch, intercepts = best.reshape(2, -1)
    slopes = np.exp(stretch) * units
    return Scaling(slopes, intercepts - slopes * centres + np.log(targets.masses / totals), floors)
