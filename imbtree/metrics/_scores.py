"""Metrics for imbalanced classes, and scorers for cross-validation and searches.

The positive class is the one with the fewest rows, unless `pos_label` names another.
"""

import math
from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import ArrayLike

from imbtree._data import TableLike
from imbtree.metrics._confusion import Confusion, TrueLabels, ZeroDivision
from imbtree.metrics._docstrings import documented
from imbtree.metrics._scorer import MetricScorer


def _label_metric(formula: Callable[[Confusion], float]) -> Callable[..., float]:
    """Turn a formula on the confusion matrix into a metric of true and predicted labels."""

    def metric(
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        pos_label: Hashable = None,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        zero_division: ZeroDivision = "warn",
    ) -> float:
        return formula(Confusion(y_true, y_pred, pos_label, sample_weight, classes, zero_division))

    # Not functools.wraps: scikit-learn must see the signature above, not the formula's.
    metric.__name__ = metric.__qualname__ = formula.__name__
    metric.__doc__ = formula.__doc__
    return documented(metric)


@_label_metric
def accuracy_score(counts: Confusion) -> float:
    """Return the share of rows that are predicted correctly.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import accuracy_score
    >>> round(accuracy_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]), 2)
    0.83
    """
    return counts.accuracy()


@_label_metric
def tpr_score(counts: Confusion) -> float:
    """Return the true positive rate, or recall: the share of positive rows that are found.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import tpr_score
    >>> round(tpr_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]), 2)
    1.0
    """
    return counts.tpr(counts.positive)


@_label_metric
def tnr_score(counts: Confusion) -> float:
    """Return the true negative rate: the share of other rows not predicted as positive.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import tnr_score
    >>> round(tnr_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]), 2)
    0.75
    """
    return counts.tnr(counts.positive)


@_label_metric
def precision_score(counts: Confusion) -> float:
    """Return the share of positive predictions that are right.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import precision_score
    >>> round(precision_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]), 2)
    0.67
    """
    return counts.precision(counts.positive)


@documented
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float:
    """Return the F-score that counts recall `beta` times as much as precision.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import fbeta_score
    >>> round(fbeta_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0], beta=3), 2)
    0.95
    """
    counts = Confusion(y_true, y_pred, pos_label, sample_weight, classes, zero_division)
    return counts.fbeta(counts.positive, beta)


@_label_metric
def f1_score(counts: Confusion) -> float:
    """Return the harmonic mean of precision and recall.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import f1_score
    >>> round(f1_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]), 2)
    0.8
    """
    return counts.fbeta(counts.positive, 1)


@_label_metric
def f2_score(counts: Confusion) -> float:
    """Return the F-score that counts recall twice as much as precision.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import f2_score
    >>> round(f2_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]), 2)
    0.91
    """
    return counts.fbeta(counts.positive, 2)


@_label_metric
def gmean_score(counts: Confusion) -> float:
    """Return the geometric mean of the classes' recalls: sqrt(TPR * TNR) for two classes.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import gmean_score
    >>> round(gmean_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]), 2)
    0.87
    """
    return counts.gmean()


@_label_metric
def bgm_score(counts: Confusion) -> float:
    """Return the balanced geometric mean, G-mean * (1 - abs(TPR - TNR)).

    With more than two classes, the gap is that between the best and the worst recall.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import bgm_score
    >>> round(bgm_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]), 2)
    0.65
    """
    return counts.bgm()


@documented
def auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
) -> float:
    """Return the area under the ROC curve, or NaN if `y_true` has only one class.

    Given a column for each of more than two classes, it is their mean one-against-the-rest area.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import auc_score
    >>> round(auc_score([1, 1, 0, 0, 0], [0.9, 0.4, 0.6, 0.2, 0.1]), 2)
    0.83
    """
    return TrueLabels(y_true, pos_label, sample_weight, classes).auc(y_score)


@documented
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
) -> float:
    """Return the positive class's average precision, which sums up its precision-recall curve.

    Returns
    -------
    float
        The score, from 0 to 1.

    Examples
    --------
    >>> from imbtree.metrics import average_precision_score
    >>> round(average_precision_score([1, 1, 0, 0, 0], [0.9, 0.4, 0.6, 0.2, 0.1]), 2)
    0.83
    """
    return TrueLabels(y_true, pos_label, sample_weight, classes).average_precision(y_score)


@documented
def score_all(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    y_score: ArrayLike | None = None,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> dict[str, float]:
    """Return accuracy, tpr, tnr, precision, gmean, f1, f2, bgm, auc and ap, by those names.

    Without `y_score`, auc and ap are NaN.

    Returns
    -------
    dict of float
        The scores, by name.

    Examples
    --------
    >>> from imbtree.metrics import score_all
    >>> scores = score_all([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0])
    >>> scores["tpr"], scores["tnr"]
    (1.0, 0.75)
    """
    counts = Confusion(y_true, y_pred, pos_label, sample_weight, classes, zero_division)
    scores = counts.of_class(counts.positive) | overall_scores(counts, y_score)
    return {name: scores.get(name, math.nan) for name in METRICS}


def overall_scores(counts: Confusion, y_score: ArrayLike | None) -> dict[str, float]:
    scores = {"accuracy": counts.accuracy(), "gmean": counts.gmean(), "bgm": counts.bgm()}
    if y_score is not None:
        scores |= {"auc": counts.truth.auc(y_score), "ap": counts.truth.average_precision(y_score)}
    return scores


def imbalance_ratio(y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the IR: the size of the largest class over that of the smallest.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels.
    sample_weight : array-like of shape (n_samples,), optional
        If given, a class's size is its total weight.

    Returns
    -------
    float
        The ratio, which is at least 1.

    Examples
    --------
    >>> from imbtree.metrics import imbalance_ratio
    >>> imbalance_ratio(["bad"] * 2 + ["good"] * 8)
    4.0
    """
    totals = TrueLabels(y, None, sample_weight, None).totals
    return float(totals.max() / totals[totals > 0].min())


def instances_per_attribute(X: TableLike) -> float:
    """Return the IA: the number of rows over the number of columns.

    Parameters
    ----------
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
        The features, without the class column.

    Returns
    -------
    float
        The ratio.

    Examples
    --------
    >>> from imbtree.metrics import instances_per_attribute
    >>> instances_per_attribute([[1, 2], [3, 4], [5, 6]])
    1.5
    """
    shape = X.shape if hasattr(X, "shape") else np.shape(X)
    if len(shape) != 2 or shape[1] == 0:
        raise ValueError(f"X must be a table with at least one column, got the shape {shape}.")
    return shape[0] / shape[1]


METRICS: dict[str, Callable[..., float]] = {
    "accuracy": accuracy_score,
    "tpr": tpr_score,
    "tnr": tnr_score,
    "precision": precision_score,
    "gmean": gmean_score,
    "f1": f1_score,
    "f2": f2_score,
    "bgm": bgm_score,
    "auc": auc_score,
    "ap": average_precision_score,
}
ALIASES = {"recall": "tpr", "roc_auc": "auc", "average_precision": "ap"}


def get_scorer(name: str, *, pos_label: Hashable = None) -> MetricScorer:
    """Return a scorer to pass as `scoring` in cross-validation, searches and threshold tuning.

    Parameters
    ----------
    name : str
        A key of `score_all`, or scikit-learn's "recall", "roc_auc" or "average_precision".
    pos_label : label, optional
        The positive class. By default it is the estimator's `pos_label_`, or for an estimator
        with none, that of its classes which has the fewest of the rows being scored.

    Returns
    -------
    callable
        A scorer, which takes a fitted estimator, `X` and `y`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import cross_val_score
    >>> from imbtree import ImbTreeClassifier
    >>> from imbtree.metrics import get_scorer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> scores = cross_val_score(ImbTreeClassifier(), X, y, scoring=get_scorer("gmean"))
    >>> print(scores.mean().round(1))
    0.9
    """
    if name not in (names := [*METRICS, *ALIASES]):
        raise ValueError(f"Unknown metric {name!r}. Choose from {', '.join(names)}.")
    name = ALIASES.get(name, name)
    return MetricScorer(METRICS[name], pos_label, ranks=name in ("auc", "ap"))
