"""What flagging the positive class catches at each threshold: a small summary of scored rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imbtree._data import Targets
from imbtree._holdout.folds import NO_FOLD, assign_folds

MAX_LOG_ODDS = 25.0
DECIMALS = 4  # of log-odds; scores that agree so far are tied, on any processor
RECALL_STEP, LOG_SHARE_STEP = 0.004, 0.03  # between the cuts that a model keeps
N_FOLDS = 5
ENOUGH_POSITIVES, ENOUGH_ROWS = 2000, 50_000  # held out; the later folds are then skipped

# Fits a model to the first rows, and returns its probabilities for the second.
Refit = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Curve(NamedTuple):
    """Cuts through the scores, from the highest down, and the weight that each one flags.

    A score is the log of the positive class's probability over the greatest cost x probability of
    the other classes. With two classes that is its log-odds. No cut can flag a probability of 0.
    """

    lowest: np.ndarray  # the lowest score that each cut flags
    cuts: np.ndarray  # midway from there to the next score
    recalls: np.ndarray
    alarms: np.ndarray  # the flagged share of the other classes
    rates: np.ndarray  # each class's share of the weight
    rival_costs: np.ndarray  # 0 for the positive class and for strays
    positive: int
    n_positives: int  # the rows behind the figures
    n_rows: int
    is_rough: bool = False  # if the scores came from much smaller models than the final one

    @property
    def shares(self) -> np.ndarray:
        rate = self.rates[self.positive]
        return rate * self.recalls + (1 - rate) * self.alarms

    @property
    def precisions(self) -> np.ndarray:
        return self.rates[self.positive] * self.recalls / np.maximum(self.shares, 1e-300)

    def compact(self, kept: int = -1) -> "Curve":
        """Keep a few hundred cuts at most, with the one numbered `kept`."""
        steps = np.floor([self.recalls / RECALL_STEP, np.log(self.shares + 1e-7) / LOG_SHARE_STEP])
        # A cut stays if it enters a new step, or if the next one leaps over a step.
        is_kept = np.diff(steps, prepend=-np.inf).sum(axis=0) > 0
        is_kept |= (np.diff(steps, append=np.inf) > 1).any(axis=0)
        is_kept[kept:][:1] = True
        lowest, cuts, recalls, alarms = (column[is_kept] for column in self[:4])
        return self._replace(
            lowest=lowest, cuts=cuts, recalls=recalls.round(6), alarms=alarms.round(9)
        )


def rival_costs(costs: np.ndarray, positive: int) -> np.ndarray:
    """Return the costs of the other classes, scaled so that the least is 1."""
    is_rival = np.arange(len(costs)) != positive
    rivals = costs * is_rival
    return rivals / rivals[rivals > 0].min() if rivals.any() else is_rival * 1.0


def make_curve(
    probabilities: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray | None,
    masses: np.ndarray,
    positive: int,
    rivals: np.ndarray,
) -> Curve | None:
    """Summarise scored rows, or return None unless they are both positive and not.

    `truth` says whether each row is positive, or how likely it is to be. `masses` are the classes'
    weights, which set the base rate whatever rows were scored.
    """
    hits = truth * (1.0 if weights is None else weights)
    misses = (1.0 if weights is None else weights) - hits
    if not (hits.any() and misses.any()):
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(probabilities[:, positive] / (probabilities * rivals).max(axis=1))
    scores = np.where(scores > -np.inf, scores.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS), -np.inf)
    negated, ranks = np.unique(-scores.round(DECIMALS), return_inverse=True)
    lowest = -negated[np.isfinite(negated)]
    found, raised = (np.bincount(ranks, each).cumsum() for each in (hits, misses))
    cuts = ((lowest + np.append(lowest[1:], lowest[-1:] - 2)) / 2).round(DECIMALS + 1)
    recalls, alarms = (each[: len(lowest)] / each[-1] for each in (found, raised))
    counts = max(round(float(truth.sum())), 1), len(truth)
    return Curve(lowest, cuts, recalls, alarms, masses / masses.sum(), rivals, positive, *counts)


def scored_curve(
    probabilities: np.ndarray, targets: Targets, rows: np.ndarray, costs: np.ndarray
) -> Curve | None:
    """Summarise the probabilities of some `rows`. `costs` settle which other class is the rival."""
    weights, positive = targets.full_weights, targets.positive
    truth, own = targets.codes[rows] == positive, None if weights is None else weights[rows]
    rivals = rival_costs(costs, positive)
    return make_curve(probabilities, truth, own, targets.masses, positive, rivals)


def cross_fitted_curve(
    refit: Refit,
    targets: Targets,
    rows: np.ndarray,
    groups: np.ndarray | None,
    costs: np.ndarray,
    fitted: np.ndarray | None = None,
) -> Curve | None:
    """Summarise what models say of the `rows` that they were not fitted to, or None if none can.

    The folds' scores are pooled, which suits a model whose scores vary little from fit to fit. A
    tree's leaves do vary. Given its `fitted` probabilities for `rows`, the curve has the tree's own
    cuts, less the amount by which the folds' training rows flattered the folds' models.
    """
    codes, own_groups = targets.codes[rows], None if groups is None else groups[rows]
    folds = assign_folds(codes, N_FOLDS, np.random.default_rng(0), own_groups)
    is_positive = codes == targets.positive
    wanted = max(ENOUGH_POSITIVES / is_positive.sum(), ENOUGH_ROWS / len(rows))
    used = np.unique(folds[folds != NO_FOLD])[: int(np.ceil(wanted * N_FOLDS))]
    if not len(used):
        return None
    if fitted is None:
        parts = [refit(rows[folds != fold], rows[folds == fold]) for fold in used]
        held = np.concatenate([rows[folds == fold] for fold in used])
        return scored_curve(np.concatenate(parts), targets, held, costs)

    curve, weights = scored_curve(fitted, targets, rows, costs), targets.full_weights
    if curve is None:
        return None
    gaps, masses = [], []
    for fold in used:
        is_held, probabilities = folds == fold, refit(rows[folds != fold], rows)
        seen, unseen = (
            scored_curve(probabilities[part], targets, rows[part], costs)
            for part in (~is_held, is_held)
        )
        if seen and unseen:
            gaps.append(_flattery(seen, unseen, curve.recalls + curve.alarms))
            own = None if weights is None else weights[rows[is_held]]
            masses.append(np.bincount(~is_positive[is_held], own)[:, None])
    if not gaps:
        return None
    gap = np.sum(np.multiply(gaps, masses), axis=0) / np.sum(masses, axis=0)
    recalls, alarms = np.maximum.accumulate(([curve.recalls, curve.alarms] - gap).clip(0, 1), 1)
    return curve._replace(recalls=recalls, alarms=alarms)


def _flattery(seen: Curve, unseen: Curve, places: np.ndarray) -> np.ndarray:
    """Return a model's recalls and alarms on its training rows less those on others.

    They are read at some `places` along the training curve, which run from 0 to 2.
    """
    n_flagged = np.searchsorted(-unseen.lowest, -seen.cuts)
    own = np.append(0, seen.recalls + seen.alarms)
    pairs = (seen.recalls, unseen.recalls), (seen.alarms, unseen.alarms)
    gaps = (np.append(0, trained - np.append(0, held)[n_flagged]) for trained, held in pairs)
    return np.array([np.interp(places, own, gap) for gap in gaps])
