"""The metrics that combine rates. Each takes one set of counts, or an array of many at once."""

from typing import Any

import numpy as np


def gmean(recalls: np.ndarray, has_rows: Any = True) -> np.ndarray:
    """Return the geometric mean of the recalls on the last axis, of the classes that have rows."""
    n_classes = np.broadcast_to(has_rows, recalls.shape).sum(axis=-1, keepdims=True)
    return np.prod(recalls ** (1 / n_classes), axis=-1, where=has_rows)


def bgm(recalls: np.ndarray, has_rows: Any = True) -> np.ndarray:
    """Return the G-mean, less its share of the gap between the best recall and the worst."""
    best = recalls.max(axis=-1, where=has_rows, initial=0)
    return gmean(recalls, has_rows) * (1 - (best - recalls.min(axis=-1, where=has_rows, initial=1)))


def fbeta_divisor(actual: Any, predicted: Any, beta: float) -> Any:
    """Return what divides the true positives to give F-beta, from the two counts of positives."""
    precision_share = 1 / (1 + beta * beta)
    return precision_share * predicted + (1 - precision_share) * actual
