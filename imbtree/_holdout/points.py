"""Operating points: the cut that meets a target, its costs, and what to expect there."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from imbtree._holdout.curves import DECIMALS, MAX_LOG_ODDS, Curve, rival_costs
from imbtree._holdout.objectives import Objective

NEAR, NEAR_SHARE = 0.02, 0.1  # a target is hit within the first, and "top" within that part of it
LEAST_FLAGGED, LEAST_ALARMS = 10, 3  # rows; a precision on fewer is luck
LEAST_TIED = 3  # rows
MOST_OVER = 5  # times its share that "top" may flag, where no step is nearer
_INCLUSIVE = 1 + 2.5e-6  # lifts a probability that equals its threshold over the margin for ties
_ROUNDING = 1e-6
_ROUGH = (
    "The scores that this model keeps came from much smaller ensembles, so it may well miss {}. "
    "Fit it with that objective, or retarget it on new rows."
)


class OperatingPoint(NamedTuple):
    """Where a model flags its positive class, and what to expect there on new rows.

    Attributes
    ----------
    objective : str or None
        What the point was set for. None if that was not recorded, or the costs were given.
    threshold : float or None
        The probability from which a row is flagged. None with more than two classes, where it
        depends on the other classes' probabilities.
    recall, precision, flagged_share : float or None
        What to expect, counting weights. None if the model has no held-out scores to tell from.
    n_positives : int
        The number of positive rows on which those figures rest.
    note : str
        Why the target is missed, coarse or in doubt. Usually empty.
    """

    objective: str | None
    threshold: float | None
    recall: float | None = None
    precision: float | None = None
    flagged_share: float | None = None
    n_positives: int = 0
    note: str = ""

    def __str__(self) -> str:
        figures = {"recall": self.recall, "precision": self.precision}
        expected = [f"{name} {value:.3f}" for name, value in figures.items() if value is not None]
        if self.flagged_share is not None:
            expected.append(f"{100 * self.flagged_share:.3g}% of rows flagged")
        parts = [] if self.threshold is None else [f"threshold {self.threshold:.4g}"]
        if expected:
            evidence = f" (from {self.n_positives:,} positive rows)" if self.n_positives else ""
            parts.append(f"expect {', '.join(expected)}{evidence}")
        return f"{self.objective or 'class costs'}: {'; '.join(parts) or 'no held-out figures'}"


def describe(
    curve: Curve | None, costs: np.ndarray, positive: int, objective: str | None
) -> OperatingPoint:
    """Return the point at which some costs operate."""
    is_rival = np.arange(len(costs)) != positive if curve is None else curve.rival_costs > 0
    if not (unit := costs[is_rival]).any():
        return OperatingPoint(objective, 0.0 if len(unit) == 1 else None)
    unit = unit[unit > 0].min()
    threshold = float(unit / (unit + costs[positive]))
    point = OperatingPoint(objective, threshold if is_rival.sum() == 1 else None)
    if curve is None or not np.allclose(costs * is_rival / unit, curve.rival_costs):
        return point
    return _with_figures(point, curve, (curve.lowest > logit(threshold).round(DECIMALS)).sum() - 1)


def aim(
    objective: Objective, curve: Curve | None, costs: np.ndarray, positive: int
) -> tuple[np.ndarray, OperatingPoint, int]:
    """Return the costs that meet a target, their point, and the curve's cut that they make.

    Only the positive class's cost moves. Without a curve, only "p>=" can move it.
    """
    rivals = rival_costs(costs, positive) if curve is None else curve.rival_costs
    is_pair, note = np.count_nonzero(rivals) == 1, ""
    if objective.measure == "p":
        check_pair(objective, int(np.count_nonzero(rivals)) + 1)
        threshold, cost = objective.level, cost_at(objective.level)
        least = min(logit(threshold).round(DECIMALS), MAX_LOG_ODDS)
        cut = -1 if curve is None else int((curve.lowest >= least).sum()) - 1
    elif curve is None or not len(curve.cuts):
        note = (
            f"Too few rows of the positive class could be held out to aim at {objective}, so the "
            "threshold is that of 'gmean'. Call imbtree.retarget with other rows."
        )
        return costs, describe(None, costs, positive, "gmean")._replace(note=note), -1
    else:
        cut, note = _CHOOSERS[str(objective.measure)](curve, objective)
        note = note or (_ROUGH.format(objective) if curve.is_rough else "")
        cost = _cost_of(curve.cuts[cut] if cut >= 0 else curve.lowest[0] + 1)
        threshold = 1 / (1 + cost)
    point = OperatingPoint(str(objective), threshold if is_pair else None, note=note)
    point = point if curve is None else _with_figures(point, curve, cut)
    return np.where(np.arange(len(costs)) == positive, cost, rivals), point, cut


def best_counted_cost(curve: Curve, objective: Objective) -> float:
    """Return the cost of the positive class at whose cut a metric is greatest."""
    rate, merits = curve.rates[curve.positive], curve.recalls * (1 - curve.alarms)
    if objective.beta:
        merits = curve.recalls / (objective.beta**2 * rate + curve.shares)
    return _cost_of(curve.cuts[merits.argmax()])


def _cost_of(score: float) -> float:
    """Rounded, so that the last bits of a processor's exponential do not reach the model."""
    return float(f"{math.exp(-score):.8g}")


def cost_at(threshold: float) -> float:
    """Return the cost of the positive class that flags this probability and any higher one."""
    return float(np.clip((1 - threshold) / threshold * _INCLUSIVE, 1e-15, 1e100))


def check_pair(objective: Objective, n_classes: int) -> None:
    """Refuse a threshold on one probability where costs cannot express it."""
    if objective.measure == "p" and n_classes > 2:
        raise ValueError(
            f"The objective '{objective}' needs two classes, and there are {n_classes}. Aim at "
            "recall, precision or top, give class_weight, or fit one class against the rest."
        )


def _with_figures(point: OperatingPoint, curve: Curve, cut: int) -> OperatingPoint:
    point = point._replace(n_positives=curve.n_positives)
    if cut < 0:
        return point._replace(recall=0.0, flagged_share=0.0)
    columns = curve.recalls, curve.precisions, curve.shares
    recall, precision, share = (float(column[cut]) for column in columns)
    return point._replace(recall=recall, precision=precision, flagged_share=share)


def _for_recall(curve: Curve, objective: Objective) -> tuple[int, str]:
    """Raise the fewest false alarms, and take any more recall that comes with no more of them."""
    recalls, level = curve.recalls, objective.level
    first = int(np.argmax(recalls >= min(level, recalls[-1]) - _ROUNDING))
    cut = int(np.searchsorted(curve.alarms, curve.alarms[first], "right")) - 1
    if recalls[cut] < level - _ROUNDING:
        return cut, (
            f"{objective} cannot be reached, since some positive rows get a probability of 0. The "
            f"best is a recall of {recalls[cut]:.3f}, which the model now aims at."
        )
    # A leap that brings hardly a false alarm does no harm.
    is_coarse = recalls[first] > level + NEAR and _n_rows(curve, curve.alarms, first) >= LEAST_TIED
    is_coarse &= np.diff(recalls, prepend=0)[first] * curve.n_positives >= LEAST_TIED
    is_all = curve.shares[cut] > 1 - _ROUNDING and _n_rows(curve, curve.shares, cut) >= LEAST_TIED
    return cut, _coarse(curve, objective, "recall", recalls, first) if is_coarse or is_all else ""


def _for_precision(curve: Curve, objective: Objective) -> tuple[int, str]:
    """Find the most positive rows, with the fewest false alarms that it takes."""
    precisions, level, n_flagged = curve.precisions, objective.level, curve.shares * curve.n_rows

    def has_rows(n_rows: float) -> np.ndarray:
        return n_flagged >= min(n_rows, curve.n_positives / 2, n_flagged[-1]) - _ROUNDING

    # A high precision shows only on rows enough to expect a few false alarms among them.
    is_high, least = precisions >= level - _ROUNDING, LEAST_ALARMS / max(1 - level, _ROUNDING)
    if (is_met := is_high & has_rows(max(least, LEAST_FLAGGED))).any():
        cut = int(np.argmax(np.where(is_met, curve.recalls, -1)))
        after = min(cut + 1, len(precisions) - 1)
        is_coarse = precisions[cut] - NEAR > level > precisions[after]
        is_coarse &= (curve.recalls[after] - curve.recalls[cut]) * curve.n_positives >= LEAST_TIED
        return cut, _coarse(curve, objective, "precision", precisions, after) if is_coarse else ""
    # Less a standard error, or the best would be a few lucky rows.
    errors = np.sqrt((precisions * (1 - precisions)).clip(0) / (n_flagged + 1))
    cut = int(np.argmax(np.where(has_rows(LEAST_FLAGGED) & ~is_high, precisions - errors, -1)))
    note = f"{objective} cannot be reached. The best is a precision of {precisions[cut]:.3f}"
    if precisions[cut] - 2 * errors[cut] <= curve.rates[curve.positive]:
        return -1, f"{note}, which is no better than chance, so the model flags no row."
    return cut, f"{note}, at a recall of {curve.recalls[cut]:.3f}, which the model now aims at."


def _for_share(curve: Curve, objective: Objective) -> tuple[int, str]:
    """Come nearest to the share. Flag some rows, unless the fewest would be far too many."""
    shares, level = curve.shares, objective.level
    cut = int(np.argmin(abs(shares - level)))
    if abs(shares[cut] - level) <= max(NEAR_SHARE * level, 1 / curve.n_rows):
        return cut, ""
    if shares[cut] > MOST_OVER * level or (level < 0.5 and shares[cut] > 1 - _ROUNDING):
        note = _coarse(curve, objective, "flagged share", shares, cut)
        return -1, f"{note} This one flags no row."
    if level > shares[-1]:
        return cut, (
            f"{objective} cannot be reached, since the other rows get a probability of 0. The best "
            f"is a share of {shares[-1]:.3g}, which the model now aims at."
        )
    after = int(np.searchsorted(shares, level))
    return cut, _coarse(curve, objective, "flagged share", shares, after)


def _n_rows(curve: Curve, shares: np.ndarray, cut: int) -> float:
    """Return about how many rows a cut adds to the one before."""
    return float(np.diff(shares, prepend=0)[cut] * curve.n_rows)


def _coarse(curve: Curve, objective: Objective, name: str, values: np.ndarray, cut: int) -> str:
    before = values[cut - 1] if cut else 0
    return (
        f"Tied scores make {objective} coarse: the {name} goes from {before:.3g} to "
        f"{values[cut]:.3g} in one step, which adds {np.diff(curve.shares, prepend=0)[cut]:.1%} of "
        "the rows. A model with more leaves, or a boosted one, has finer steps."
    )


_CHOOSERS = {"recall": _for_recall, "precision": _for_precision, "top": _for_share}
