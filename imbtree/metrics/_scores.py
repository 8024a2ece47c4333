"""Metrics for imbalanced classes, and scorers for cross-validation and searches.

The positive class is the one with the fewest rows, unless `pos_label` names another.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from imbtree.metrics._confusion import Confusion, TrueLabels, ZeroDivision
from imbtree.metrics._scorer import MetricScorer

_Function = TypeVar("_Function", bound=Callable[..., Any])

_PARAMETERS = {
    "y_true": ("array-like of shape (n_samples,)", "The true labels."),
    "y_pred": ("array-like of shape (n_samples,)", "The predicted labels."),
    "y_score": (
        "array-like of shape (n_samples,) or (n_samples, n_classes)",
        "The whole output of `predict_proba`, or the scores of `pos_label` alone.",
    ),
    "beta": ("float", "The importance of recall relative to precision."),
    "pos_label": ("label, optional", "The positive class. By default that of fewest rows."),
    "sample_weight": ("array-like of shape (n_samples,), optional", "How much each row counts."),
    "classes": (
        "array-like, optional",
        "The model's `classes_`, for when the labels may lack some of them.",
    ),
    "zero_division": (
        '{"warn", 0, 1, nan}, default="warn"',
        'The value of an undefined ratio. "warn" gives 0 and a warning.',
    ),
    "output_dict": ("bool, default=False", "Whether to return the figures in place of text."),
}


def _documented(function: _Function) -> _Function:
    """Add the shared descriptions of its parameters to a function's docstring."""
    lines = [inspect.getdoc(function) or "", "", "Parameters", "----------"]
    for name in inspect.signature(function).parameters:
        kind, meaning = _PARAMETERS[name]
        lines += [f"{name} : {kind}", f"    {meaning}"]
    function.__doc__ = "\n".join(lines)
    return function


def _label_metric(formula: Callable[[Confusion], float]) -> Callable[..., float]:
    """Turn a formula on the confusion matrix into a metric of true and predicted labels."""

    def metric(
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        zero_division: ZeroDivision = "warn",
    ) -> float:
        return formula(Confusion(y_true, y_pred, pos_label, sample_weight, classes, zero_division))

    # Not functools.wraps: scikit-learn must see the signature above, not the formula's.
    metric.__name__ = metric.__qualname__ = formula.__name__
    metric.__doc__ = formula.__doc__
    return _documented(metric)


@_label_metric
def accuracy_score(counts: Confusion) -> float:
    """Return the share of rows that are predicted correctly."""
    return counts.accuracy()


@_label_metric
def tpr_score(counts: Confusion) -> float:
    """Return the true positive rate, or recall: the share of positive rows that are found."""
    return counts.tpr(counts.positive)


@_label_metric
def tnr_score(counts: Confusion) -> float:
    """Return the true negative rate: the share of other rows not predicted as positive."""
    return counts.tnr(counts.positive)


@_label_metric
def precision_score(counts: Confusion) -> float:
    """Return the share of positive predictions that are right."""
    return counts.precision(counts.positive)


@_documented
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float:
    """Return the F-score that counts recall `beta` times as much as precision."""
    counts = Confusion(y_true, y_pred, pos_label, sample_weight, classes, zero_division)
    return counts.fbeta(counts.positive, beta)


@_label_metric
def f1_score(counts: Confusion) -> float:
    """Return the harmonic mean of precision and recall."""
    return counts.fbeta(counts.positive, 1)


@_label_metric
def f2_score(counts: Confusion) -> float:
    """Return the F-score that counts recall twice as much as precision."""
    return counts.fbeta(counts.positive, 2)


@_label_metric
def gmean_score(counts: Confusion) -> float:
    """Return the geometric mean of the classes' recalls: sqrt(TPR * TNR) for two classes."""
    return counts.gmean()


@_label_metric
def bgm_score(counts: Confusion) -> float:
    """Return the balanced geometric mean, G-mean * (1 - abs(TPR - TNR)).

    With more than two classes, the gap is that between the best and the worst recall.
    """
    return counts.bgm()


@_documented
def auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
) -> float:
    """Return the area under the ROC curve, or NaN if `y_true` has only one class.

    Given a column for each of more than two classes, it is their mean one-against-the-rest area.
    """
    return TrueLabels(y_true, pos_label, sample_weight, classes).auc(y_score)


@_documented
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
) -> float:
    """Return the positive class's average precision, which sums up its precision-recall curve."""
    return TrueLabels(y_true, pos_label, sample_weight, classes).average_precision(y_score)


@_documented
def score_all(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    y_score: ArrayLike | None = None,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> dict[str, float]:
    """Return accuracy, tpr, tnr, precision, gmean, f1, f2, bgm, auc and ap, by those names.

    Without `y_score`, auc and ap are NaN.
    """
    counts = Confusion(y_true, y_pred, pos_label, sample_weight, classes, zero_division)
    scores = counts.of_class(counts.positive) | _overall(counts, y_score)
    return {name: scores.get(name, math.nan) for name in METRICS}


@_documented
def imbalance_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    y_score: ArrayLike | None = None,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    output_dict: bool = False,
) -> str | dict[str, Any]:
    """Return a table of each class against the rest, followed by the overall metrics.

    As a dict it has "classes" (each label's figures), "pos_label" and the overall metrics.
    """
    counts = Confusion(y_true, y_pred, pos_label, sample_weight, classes, zero_division)
    labels, totals = counts.truth.classes, counts.truth.totals
    rows = {
        label: counts.of_class(c) | {"support": float(totals[c])}
        for c, label in enumerate(labels)
        if label is not None
    }
    overall = _overall(counts, y_score)
    if output_dict:
        return {"classes": rows, "pos_label": labels[counts.positive], **overall}
    return _format_report(rows, labels[counts.positive], overall)


def _overall(counts: Confusion, y_score: ArrayLike | None) -> dict[str, float]:
    scores = {"accuracy": counts.accuracy(), "gmean": counts.gmean(), "bgm": counts.bgm()}
    if y_score is not None:
        scores |= {"auc": counts.truth.auc(y_score), "ap": counts.truth.average_precision(y_score)}
    return scores


def _format_report(
    rows: dict[Any, dict[str, float]], pos_label: Any, overall: dict[str, float]
) -> str:
    titles = [f"{label} (positive)" if label == pos_label else str(label) for label in rows]
    width = max(map(len, [*titles, *overall]))
    lines = [" " * width + "".join(f"{name:>11}" for name in next(iter(rows.values())))]
    for title, row in zip(titles, rows.values(), strict=True):
        *rates, support = row.values()
        cells = "".join(f"{rate:11.3f}" for rate in rates)
        lines.append(f"{title:<{width}}{cells} {round(support, 1):10.10g}")
    lines += ["", *(f"{name:<{width}}{score:11.3f}" for name, score in overall.items())]
    return "\n".join(lines)


def imbalance_ratio(y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the IR: the size of the largest class over that of the smallest.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels.
    sample_weight : array-like of shape (n_samples,), optional
        If given, a class's size is its total weight.
    """
    totals = TrueLabels(y, None, sample_weight, None).totals
    return float(totals.max() / totals[totals > 0].min())


def instances_per_attribute(X: Any) -> float:
    """Return the IA: the number of rows over the number of columns.

    Parameters
    ----------
    X : array-like, sparse matrix or frame of shape (n_samples, n_features)
        The features, without the class column.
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


def get_scorer(name: str, *, pos_label: Any = None) -> MetricScorer:
    """Return a scorer to pass as `scoring` in cross-validation, searches and threshold tuning.

    Parameters
    ----------
    name : str
        A key of `score_all`, or scikit-learn's "recall", "roc_auc" or "average_precision".
    pos_label : label, optional
        The positive class. By default it is the estimator's `pos_label_`, or for an estimator
        with none, that of its classes which has the fewest of the rows being scored.
    """
    if name not in (names := [*METRICS, *ALIASES]):
        raise ValueError(f"Unknown metric {name!r}. Choose from {', '.join(names)}.")
    name = ALIASES.get(name, name)
    return MetricScorer(METRICS[name], pos_label, ranks=name in ("auc", "ap"))
