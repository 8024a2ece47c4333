"""Scores summed up at short thresholds. The curves and the slider read nothing finer."""

from collections.abc import Hashable
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from imbtree._data import read_targets, read_weights
from imbtree._utils import params

_N_STEPS = 100  # evenly spread, and as many again that crowd toward the highest scores
_SLACK = 0.01  # the share by which a step's rows may grow, to give it a shorter threshold


def threshold_counts(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
    min_rows: int = 1,
) -> pd.DataFrame:
    """Count the cases that are flagged, caught and missed at up to 200 thresholds.

    A row is flagged if its score is at least the threshold. The thresholds are short decimals,
    which lie closer together among the highest scores. The last one flags every row.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        The scores of the positive class, or the whole output of `predict_proba`.
    pos_label : label, optional
        The class to catch, against all the others. By default it has the fewest rows. A single
        column of scores needs it, unless that class is the second of two.
    sample_weight : array-like of shape (n_samples,), optional
        How many cases each row counts as.
    min_rows : int, default=1
        Each threshold flags at least this many more rows than the one before.

    Returns
    -------
    DataFrame
        From the highest `threshold` down: the cases `flagged`, `caught` and `missed`, the
        `false_alarms`, the `share` of all cases that is flagged, `precision`, `recall`, and the
        sum of the flagged cases' scores, which is the number `expected` to be caught.

    Examples
    --------
    >>> from imbtree.report import threshold_counts
    >>> counts = threshold_counts([0, 0, 1, 0, 1], [0.1, 0.1, 0.4, 0.4, 0.9])
    >>> counts[["threshold", "flagged", "caught", "missed"]]
       threshold  flagged  caught  missed
    0        0.9      1.0     1.0     1.0
    1        0.4      3.0     2.0     0.0
    2        0.1      5.0     2.0     0.0
    """
    check_min_rows(min_rows)
    is_positive, scores, weights = _read(y_true, y_score, pos_label, sample_weight)
    order = np.argsort(-scores, kind="stable")
    is_positive, scores, weights = is_positive[order], scores[order], weights[order]
    thresholds, n_flagged = _choose_steps(scores, min_rows)
    caught, false_alarms, expected = (
        np.cumsum(weights * part)[n_flagged - 1] for part in (is_positive, ~is_positive, scores)
    )
    flagged = caught + false_alarms
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "flagged": flagged,
            "caught": caught,
            "missed": caught[-1] - caught,
            "false_alarms": false_alarms,
            "share": flagged / flagged[-1],
            "precision": caught / flagged,
            "recall": caught / caught[-1],
            "expected": expected,
        }
    )


def check_min_rows(min_rows: int) -> None:
    if not (isinstance(min_rows, params.INTEGERS) and min_rows >= 1):
        raise ValueError(f"min_rows must be an integer >= 1, got {min_rows!r}.")


def _read(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Hashable, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return which rows are positive, their scores and their weights, less those of weight 0."""
    targets, scores = read_targets(y_true, pos_label=pos_label), np.asarray(y_score, float)
    n_rows, classes = targets.n_rows, targets.classes.tolist()
    if scores.shape == (n_rows, len(classes)):
        scores = scores[:, targets.positive]
    elif scores.shape != (n_rows,):
        raise ValueError(
            f"y_score has the shape {scores.shape}, but y_true has {n_rows:,} rows of "
            f"{len(classes)} classes. Pass a score for each row, or one for each row and class."
        )
    elif pos_label is None and (len(classes) > 2 or targets.positive != len(classes) - 1):
        raise ValueError(
            f"y_score is a single column, which may belong to any of {classes[:10]}. Name its "
            "class with pos_label, or pass the whole output of predict_proba."
        )
    if not np.isfinite(scores).all():
        raise ValueError("y_score has a missing or infinite value.")
    weights = np.ones(n_rows) if sample_weight is None else read_weights(sample_weight, n_rows)
    is_positive, kept = targets.codes == targets.positive, weights > 0
    if is_positive[kept].all() or not is_positive[kept].any():
        raise ValueError(
            f"y_true needs rows of {classes[targets.positive]!r} and of another class."
        )
    return is_positive[kept], scores[kept], weights[kept]


def _choose_steps(scores: np.ndarray, min_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return thresholds for some descending scores, and the rows that each flags."""
    n_rows, ascending = len(scores), -scores
    wanted = np.r_[np.geomspace(1, n_rows, _N_STEPS), np.linspace(1, n_rows, _N_STEPS + 1)]
    thresholds, counts = [], [0]
    for least in np.unique(wanted.round().astype(int)).tolist():
        if least < counts[-1] + min_rows:
            continue
        tied = int(np.searchsorted(ascending, ascending[least - 1], "right"))
        most = max(tied, int(least * (1 + _SLACK)))
        if most > n_rows - min_rows:
            break
        thresholds.append(_short_decimal(scores[most], scores[least - 1]))
        counts.append(int(np.searchsorted(ascending, -thresholds[-1], "right")))
    thresholds.append(_short_decimal(-np.inf, scores[-1]))
    return np.array(thresholds), np.array([*counts[1:], n_rows])


def _short_decimal(low: float, high: float) -> float:
    """Return the number of fewest digits above `low` and up to `high`."""
    exact = Decimal(repr(float(high)))
    floors = (float(Context(digits, ROUND_FLOOR).plus(exact)) for digits in range(1, 18))
    return next(value for value in floors if value > low)
