"""From a vote of members that saw part of the majority, to probabilities and decisions."""

from typing import NamedTuple

import numpy as np

from imbtree._data import Targets
from imbtree._holdout import Objective

# The exponent is chosen from this grid, under a log-normal prior. The prior leans above 1 because
# the few members that vote on held-out rows are noisier than the whole ensemble.
_EXPONENTS = np.geomspace(1 / 8, 4, 21)
_PRIOR_EXPONENT, _PRIOR_SPREAD = 1.2, 0.3
_LEAST_VOTE = 1e-3  # keeps one unanimous mistake from deciding the exponent
_OFFSET_STEPS = 12  # each brings the mean probabilities nearer to the base rate


class Correction(NamedTuple):
    """A member saw 1 / `n_parts` of each class, which scaled that class's odds by as much.

    An average of trees is also too timid, or on noise too bold. `exponent` stretches the vote
    about the folds' own class distribution, so that a vote equal to it gives the base rate.
    `offsets` then scale each class, for votes that lean to one by their nature.
    """

    totals: np.ndarray
    n_parts: np.ndarray
    exponent: float = 1.0
    offsets: np.ndarray | float = 1.0

    @property
    def factors(self) -> np.ndarray:
        factors = self.offsets * self.totals / (self.totals / self.n_parts) ** self.exponent
        return factors / factors.max()

    def apply(self, votes: np.ndarray) -> np.ndarray:
        return correct(votes, self.exponent, self.factors)

    def fit(
        self, votes: np.ndarray, codes: np.ndarray, weights: np.ndarray, with_offsets: bool
    ) -> tuple["Correction", float]:
        """Return the correction that best explains some held-out rows' classes, and its loss."""
        truth = np.arange(len(codes)) * votes.shape[1] + codes
        logs = np.log(votes + _LEAST_VOTE / len(self.totals))
        rates = self.totals / self.totals.sum()
        candidates, losses = [], []
        # No matrix products: BLAS aborts when memory runs out.
        for exponent in _EXPONENTS.tolist():
            candidate, powers = self._replace(exponent=exponent), np.exp(exponent * logs)
            for _ in range(_OFFSET_STEPS if with_offsets else 0):
                means = np.average(candidate.apply(votes), 0, weights)
                steps = rates / np.where(means > 0, means, rates)
                candidate = candidate._replace(offsets=candidate.offsets * steps)
            factors = candidate.factors
            likelihoods = (
                powers.take(truth) * factors.take(codes) / np.einsum("ij,j", powers, factors)
            )
            candidates.append(candidate)
            losses.append(-np.einsum("i,i", weights, np.log(likelihoods)))
        doubts = np.log(_EXPONENTS / _PRIOR_EXPONENT) ** 2 / (2 * _PRIOR_SPREAD**2)
        best = np.argmin(losses + doubts)
        return candidates[best], losses[best]


def correct(votes: np.ndarray, exponent: float, factors: np.ndarray) -> np.ndarray:
    """Return `votes ** exponent * factors`, with each row scaled to sum to 1."""
    odds = votes**exponent * factors
    return odds / np.einsum("ij->i", odds)[:, None]


def find_cost(
    targets: Targets,
    codes: np.ndarray,
    weights: np.ndarray,
    unscaled: np.ndarray,
    objective: Objective,
    is_held_out: bool = True,
) -> float | None:
    """Return the cost of the positive one of two classes that suits some scored rows best.

    `unscaled` are their probabilities, without the classes' scales.
    """
    positive, other = targets.positive, 1 - targets.positive
    scales = np.ones(2) if targets.class_scales is None else targets.class_scales
    ratio = float(targets.masses[other] / targets.masses[positive])
    if is_held_out and not objective.beta:  # the G-mean is blind to the classes' scales
        step = float(scales[other] / scales[positive])
        cost = best_cost(unscaled[:, positive], weights, ratio / step, None)
        return cost and cost * step
    scores = correct(unscaled, 1, scales)[:, positive]
    if is_held_out:
        return best_cost(scores, weights * scales[codes], ratio, objective.beta)
    usual = objective.costs(targets.masses, positive)
    return max(usual[positive] / usual[other], least_cost(scores, codes == positive, ratio))


def best_cost(
    positive: np.ndarray, weights: np.ndarray, ratio: float, beta: float | None
) -> float | None:
    """Return the cost of the positive class that maximises F-beta, or without a beta the G-mean.

    `positive` are held-out probabilities of that class, and `ratio` is the other's weight over its
    own. The score that the probabilities expect is far steadier than one counted on a few rows.
    """
    order = np.argsort(-positive, kind="stable")
    flagged = np.cumsum(weights[order])
    found = np.cumsum((positive * weights)[order])
    if not 0 < found[-1] < flagged[-1]:
        return None
    # Where the classes are far apart any threshold between them is best, so stay near the ratio.
    # For the G-mean, classes of equal size always cost the same.
    leeway = min(max(ratio, 1 / ratio), 2)
    if beta:  # the best threshold for F-beta is the best score over 1 + beta squared
        threshold = np.max(found / (flagged + beta**2 * found[-1]))
        return float(np.clip(1 / threshold - 1, 1, max(ratio * leeway, beta**2)))
    passed = flagged[-1] - found[-1] - (flagged - found)
    threshold = positive[order[np.argmax(found * passed)]]
    return float(np.clip(1 / threshold - 1, ratio / leeway, ratio * leeway))


def least_cost(positive: np.ndarray, is_positive: np.ndarray, ratio: float) -> float:
    """Return the cost that it takes to flag the positive training rows with ease.

    `positive` are probabilities of that class. Folds of a few rows cap them, whatever the data,
    and a new positive row will score below those that the members saw.
    """
    typical, highest_other = np.median(positive[is_positive]), positive[~is_positive].max()
    threshold = float(min(typical / 2, np.sqrt(typical * highest_other)))
    return 1 / max(threshold, 1 / (1 + ratio)) - 1
