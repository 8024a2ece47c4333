"""Drift in a model's probabilities and decisions, and in the rate of its positive class."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from imbtree._holdout import Curve
from imbtree.monitoring._checks import Check

TOP_SHARES = (0.01, 0.1, 0.5)
# Held-out scores come from models that saw fewer rows, or from fewer members. So their shares may
# be off by this part of the share, or of the rest if that is less.
HELD_OUT_BIAS = 0.5
SKILL = 2  # the Kolmogorov-Smirnov statistic that chance passes less than once in a thousand times


class Answers(NamedTuple):
    """Probabilities of the positive class with their shares of `n_rows`, and the share flagged."""

    probabilities: np.ndarray
    shares: np.ndarray
    flagged: float
    n_rows: float
    mean: float
    bias: float = 0.0


def answers_of_rows(
    probabilities: np.ndarray, is_flagged: np.ndarray, weights: np.ndarray
) -> Answers:
    """Summarise the answers for some rows, or for leaves and the rows that they get."""
    shares = weights / weights.sum()
    return Answers(
        probabilities, shares, shares @ is_flagged, weights.sum(), shares @ probabilities
    )


def answers_of_curve(curve: Curve, flagged: float | None) -> Answers:
    """Read the answers that a model gave for held-out rows while it was fitted."""
    # Scores that tell nothing crowd round the base rate, and differ at random from fit to fit.
    is_telling = (curve.recalls - curve.alarms).max(initial=0) * curve.n_positives**0.5 > SKILL
    # With more classes, its scores are not the positive class's log-odds.
    kept = slice(None if is_telling and np.count_nonzero(curve.rival_costs) == 1 else 0)
    probabilities, shares = expit(curve.cuts[kept]), np.diff(curve.shares[kept], prepend=0)
    flagged = math.nan if flagged is None or not is_telling else flagged
    mean = curve.rates[curve.positive]
    return Answers(probabilities, shares, flagged, curve.n_rows, mean, HELD_OUT_BIAS)


def score_checks(now: Answers, before: Answers | None) -> Iterator[Check]:
    """Compare the flagged share, the mean probability, and the rows above a few probabilities."""
    before = before or Answers(np.empty(0), np.empty(0), math.nan, math.nan, math.nan)

    def check(name: str, observed: Any, expected: Any, bias: float) -> Check:
        slack = bias * min(expected, 1 - expected)
        return Check("score", name, observed, expected, before.n_rows, slack)

    yield check("flagged", now.flagged, before.flagged, before.bias)
    if np.isnan(now.mean):  # the model gives no probabilities
        return
    yield check("mean probability", now.mean, before.mean, before.bias / 2)
    order = np.argsort(-before.probabilities, kind="stable")
    places = np.searchsorted(before.shares[order].cumsum(), TOP_SHARES)
    for cut in np.unique(before.probabilities[order[places[places < len(order)]]])[::-1]:
        # A vote's low scores tie at a floor, which is not the same in its held-out fits.
        is_steady = not before.bias or cut > before.mean
        if is_steady and (expected := before.shares @ (before.probabilities >= cut)) < 0.999:
            observed = now.shares @ (now.probabilities >= cut)
            yield check(f"probability >= {cut:.3g}", observed, expected, before.bias)
