"""A scorer that takes its positive class from the estimator that it scores."""

from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import make_scorer

from imbtree._data import TableLike

_WRAPPED = ("best_estimator_", "estimator_", "estimator")


class MetricScorer:
    """Score a fitted estimator with one of this package's metrics.

    scikit-learn's own scorers fix the positive class in advance, so this one makes the call
    itself. Whatever else routing and threshold tuning ask of it goes to a scorer of theirs.
    """

    def __init__(self, metric: Callable[..., float], pos_label: Hashable, ranks: bool) -> None:
        self.metric = metric
        self.pos_label = pos_label
        self.ranks = ranks
        response = ("predict_proba", "decision_function") if ranks else "predict"
        self.standard = make_scorer(metric, response_method=response, pos_label=pos_label)

    def __call__(
        self,
        estimator: BaseEstimator,
        X: TableLike,
        y_true: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        **options: Any,
    ) -> float:
        classes = getattr(estimator, "classes_", None)
        pos_label = fitted_pos_label(estimator) if self.pos_label is None else self.pos_label
        response = class_scores(estimator, X) if self.ranks else estimator.predict(X)
        options = {"pos_label": pos_label, "classes": classes} | options
        return self.metric(y_true, response, sample_weight=sample_weight, **options)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Say which metadata, such as `sample_weight`, to route to this scorer."""
        self.standard.set_score_request(**requests)
        return self

    def __getattr__(self, name: str) -> Any:
        # Copying and unpickling look up special methods before `standard` exists.
        if name == "standard" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.standard, name)

    def __repr__(self) -> str:
        return f"MetricScorer({self.metric.__name__}, pos_label={self.pos_label!r})"


def fitted_pos_label(estimator: BaseEstimator) -> Any:
    """Return the positive class of an estimator or of the one that it wraps, or else None."""
    inner, is_resampled = estimator, False
    while not hasattr(inner, "pos_label_"):
        if hasattr(inner, "steps"):
            is_resampled |= any(hasattr(step, "fit_resample") for _, step in inner.steps)
            inner = inner.steps[-1][1]
        elif names := [name for name in _WRAPPED if getattr(inner, name, None) is not None]:
            inner = getattr(inner, names[0])
        else:
            break
    classes = np.asarray(getattr(estimator, "classes_", ())).tolist()
    # A wrapper that encodes the labels leaves the inner estimator with classes of its own.
    if np.asarray(getattr(inner, "classes_", classes)).tolist() != classes:
        return None
    # After resampling the last step cannot tell which class was rare, but it may have been told.
    if hasattr(inner, "pos_label_") and not is_resampled:
        return inner.pos_label_
    label = getattr(inner, "pos_label", None)
    return label if label in classes else None


def has_scores(estimator: BaseEstimator) -> bool:
    """Tell whether an estimator gives more than its predicted classes."""
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def class_scores(estimator: BaseEstimator, X: TableLike) -> np.ndarray:
    """Return a column for each class: probabilities, or else margins, or else `hard_scores`."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=float)
    if not has_scores(estimator):
        return hard_scores(estimator, X)
    margins = np.asarray(estimator.decision_function(X), dtype=float)
    # Halved, a lone margin ranks either class, and is the log-odds of the two columns' softmax.
    return np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins


def hard_scores(estimator: BaseEstimator, X: TableLike) -> np.ndarray:
    """Return 1 for each row's predicted class, and 0 for the others."""
    return (np.asarray(estimator.predict(X))[:, None] == estimator.classes_).astype(float)
