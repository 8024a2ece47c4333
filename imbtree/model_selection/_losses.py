"""Decisions that follow the amount at stake in each row."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imbtree._data import TableLike, as_array
from imbtree._holdout import check_costs
from imbtree.model_selection._retarget import final_step


def predict_by_value(model: Any, X: TableLike, value: ArrayLike, cost: ArrayLike) -> np.ndarray:
    """Flag the rows whose expected loss, probability x value, is more than the cost of acting.

    This takes the place of the model's operating point. A row that is not flagged gets the best of
    the other classes.

    Parameters
    ----------
    model : fitted imbtree classifier, or a pipeline or a search that ends in one
        It gives the probability of its positive class.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows.
    value : float or array-like of shape (n_samples,)
        What is lost if the row is positive and not flagged, such as a payment's amount.
    cost : float or array-like of shape (n_samples,)
        What it costs to flag the row, whatever its class, in the same unit.

    Returns
    -------
    ndarray of shape (n_samples,)
        The predicted classes.

    Examples
    --------
    >>> from imbtree import ImbTreeClassifier, predict_by_value
    >>> model = ImbTreeClassifier().fit([[0]] * 100, ["fraud"] * 5 + ["fine"] * 95)
    >>> predict_by_value(model, [[0], [0]], value=[50, 5000], cost=10).tolist()
    ['fine', 'fraud']
    """
    classes = final_step(model).classes_
    return classes[decide_by_value(model, model.predict_proba(X), value, cost)[0]]


def decide_by_value(
    model: Any, probabilities: np.ndarray, value: ArrayLike, cost: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each row's class, and its expected loss, from a model's probabilities."""
    final, (n_rows, n_classes) = final_step(model), probabilities.shape
    positive = final.classes_.tolist().index(final.pos_label_)
    losses = probabilities[:, positive] * _read_amounts("value", value, n_rows)
    is_flagged = losses > _read_amounts("cost", cost, n_rows)
    costs = getattr(final, "class_costs_", np.ones(n_classes))
    gains = probabilities * check_costs(costs, n_classes)
    gains[:, positive] = -1
    return np.where(is_flagged, positive, gains.argmax(axis=1)), losses


def _read_amounts(name: str, amounts: ArrayLike, n_rows: int) -> np.ndarray:
    try:
        array = as_array(amounts).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}.") from None
    if array.shape not in ((), (n_rows,)):
        raise ValueError(f"{name} has the shape {array.shape}, expected a number or ({n_rows},).")
    if len(wrong := np.flatnonzero(~np.isfinite(array))):
        raise ValueError(f"{name} must be finite, got {array.flat[wrong[0]]} in row {wrong[0]}.")
    return array
