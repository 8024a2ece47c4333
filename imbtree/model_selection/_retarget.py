"""Moves the operating point of a fitted model."""

import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.pipeline import Pipeline

from imbtree._data import TableLike, read_targets, read_weights, warn_if_reordered
from imbtree._holdout import (
    Curve,
    Objective,
    best_counted_cost,
    make_curve,
    read_objective,
    rival_costs,
    unit_costs,
)
from imbtree._utils.errors import InputError, Remedy
from imbtree.ensemble import DistilledTreeClassifier, best_cost
from imbtree.model_selection._tuner import AutoImbalanceClassifier
from imbtree.model_selection._wrappers import take_apart
from imbtree.tree import SingleTree, TableClassifier

Model = TypeVar("Model")


def retarget(
    model: Model,
    objective: str,
    X: TableLike | None = None,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Model:
    """Return a copy of a fitted model with another operating point. Nothing is fitted again.

    Parameters
    ----------
    model : fitted imbtree classifier, or a pipeline or a search that ends in one
        It is left as it is.
    objective : str
        "gmean", "f2", "f1", or a target such as "recall>=0.95", "precision>=0.5", "top=0.02" or
        "p>=0.2".
    X : array, sparse matrix or frame of shape (n_samples, n_features), optional
        Rows that the model was not fitted to, such as last month's. By default the threshold comes
        from the summary of held-out scores that the model keeps.
    y : array-like of shape (n_samples,), optional
        Their classes. "top=" and "p>=" can do without them.
    sample_weight : array-like of shape (n_samples,), optional
        How much each of those rows matters.

    Returns
    -------
    estimator
        The copy. It has the same probabilities, and other `class_costs_` and `operating_point_`.

    Warns
    -----
    UserWarning
        If the target cannot be reached, or tied scores make it coarse.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from imbtree import FoldBoostingClassifier, retarget
    >>> X, y = make_classification(2000, weights=[0.9], random_state=0)
    >>> model = FoldBoostingClassifier(random_state=0).fit(X[:1000], y[:1000])
    >>> print(retarget(model, "top=0.02", X[1000:]).predict(X[1000:]).sum())
    20
    """
    aim = read_objective(objective)
    if take_apart(model).threshold:
        raise ValueError(
            "A threshold classifier overrides the model's own point. Retarget the model inside it."
        )
    if X is None and (y is not None or sample_weight is not None):
        raise ValueError("y and sample_weight describe the rows of X, which was not given.")
    if X is not None and y is None and aim.measure not in ("top", "p"):
        raise ValueError(f"To aim at {aim} on X, give its classes as y too.")
    model = copy.deepcopy(model)
    final = final_step(model)
    held_out = curve = final._held_out_curve()
    if not hasattr(final, "class_costs_"):  # the tuner's full matrix of costs
        final.class_costs_ = np.ones(final.n_classes_)
    if X is not None:
        probabilities = _decided_on(model, final, X)
        if aim.measure == "top" and len(probabilities) < (needed := round(1 / aim.level)):
            raise ValueError(
                f"To aim at {aim} takes at least {needed:,} rows, not {len(probabilities):,}."
            )
        rivals = curve.rival_costs if curve else _rivals(final)
        if y is None:
            curve = _unlabelled_curve(probabilities, sample_weight, final._positive, rivals)
        else:
            warn_if_reordered(X, y, sample_weight)
            curve = _labelled_curve(probabilities, y, sample_weight, final, rivals, aim)
    if not aim.measure:
        final.class_costs_ = _metric_costs(aim, final, curve, is_counted=X is not None)
    elif curve is None and aim.measure != "p":
        raise _no_scores(final, aim)
    elif curve is None:
        final.class_costs_ = _rivals(final) + (np.arange(final.n_classes_) == final._positive)
    final._aim(curve, str(aim))
    if X is not None and y is None:
        point = final.operating_point_._replace(recall=None, precision=None, n_positives=0)
        final._keep_point(point, held_out)

    _set_objective(model, objective)
    return model


def final_step(model: Any) -> TableClassifier:
    """Return the fitted imbtree classifier that gives a model's probabilities."""
    parts = take_apart(model)
    if not isinstance(final := parts.tuned or parts.learner, TableClassifier):
        raise TypeError(
            "Expected an imbtree classifier, or a pipeline or a search that ends in one, got "
            f"{type(final).__name__}."
        )
    return final


def _set_objective(model: Any, objective: str) -> None:
    """Make a clone of the model aim at the same thing."""
    while isinstance(model, Pipeline):
        model = model[-1]
    own = model.get_params(deep=False)
    if isinstance(model, AutoImbalanceClassifier):
        model.set_params(scoring=objective, cost_matrix=None)
    elif "objective" in own:
        model.set_params(objective=objective, **dict.fromkeys(own.keys() & {"class_weight"}))


def _no_scores(final: TableClassifier, aim: Objective) -> InputError:
    problem = f"This {type(final).__name__} keeps no held-out scores by which to aim at {aim}"
    return InputError(problem, Remedy.ROWS if aim.measure == "top" else Remedy.LABELLED_ROWS)


def _decided_on(model: Any, final: TableClassifier, X: TableLike) -> np.ndarray:
    """Return the probabilities that `predict` weighs, which Laplace's smoothing does not change."""
    if not isinstance(final, SingleTree):
        return model.predict_proba(X)
    tree = final.tree_
    final.tree_ = replace(tree, probabilities=tree.scores)
    probabilities, final.tree_ = model.predict_proba(X), tree
    return probabilities


def _rates(final: TableClassifier, curve: Curve | None) -> np.ndarray | None:
    """Return the classes' base rates, if the model knows them. A stray's is 0."""
    if curve is None and isinstance(final, SingleTree):
        return final.tree_.scores[0]
    return None if curve is None else curve.rates


def _rivals(final: TableClassifier) -> np.ndarray:
    """Return the other classes' costs, and 0 for a class that a tree never predicts."""
    rates = _rates(final, None)
    costs = np.asarray(final.class_costs_, float)
    return rival_costs(costs if rates is None else costs * (rates > 0), final._positive)


def _unlabelled_curve(
    probabilities: np.ndarray, sample_weight: ArrayLike | None, positive: int, rivals: np.ndarray
) -> Curve | None:
    """Count every row as half positive, which leaves the flagged shares right."""
    n_rows = len(probabilities)
    weights = None if sample_weight is None else read_weights(sample_weight, n_rows)
    truth, masses = np.full(n_rows, 0.5), np.ones(len(rivals))
    return make_curve(probabilities, truth, weights, masses, positive, rivals)


def _labelled_curve(
    probabilities: np.ndarray,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    final: TableClassifier,
    rivals: np.ndarray,
    aim: Objective,
) -> Curve:
    targets, classes = read_targets(y, sample_weight, "relative"), final.classes_.tolist()
    if targets.n_rows != len(probabilities):
        raise ValueError(f"X has {len(probabilities):,} rows, but y has {targets.n_rows:,}.")
    places = {label: place for place, label in enumerate(classes)}
    if unknown := [label for label in targets.classes.tolist() if label not in places]:
        raise ValueError(f"y has the class {unknown[0]!r}, but the model's are {classes}.")
    codes = np.array([places[label] for label in targets.classes.tolist()])[targets.codes]
    weights, positive = targets.full_weights, final._positive
    masses = np.bincount(codes, weights, len(classes))
    if np.count_nonzero(rivals) > 1 and not aim.measure:
        rivals = rival_costs(_usual_costs(aim, masses, positive) * (rivals > 0), positive)
    scored = probabilities if targets.rows is None else probabilities[targets.rows]
    if not (curve := make_curve(scored, codes == positive, weights, masses, positive, rivals)):
        raise ValueError(f"y needs rows of the positive class {classes[positive]!r} and of others.")
    return curve


def _usual_costs(aim: Objective, masses: np.ndarray, positive: int) -> np.ndarray:
    """A class without rows costs as little as the largest."""
    return aim.costs(np.where(masses > 0, masses, masses.max()), positive)


def _expects_scores(final: TableClassifier, aim: Objective) -> bool:
    """Whether a fit picks the cost by the score that its probabilities expect."""
    if isinstance(final, DistilledTreeClassifier):
        return bool(aim.beta) and final.get_n_leaves() > 1
    return not isinstance(final, SingleTree)


def _metric_costs(
    aim: Objective, final: TableClassifier, curve: Curve | None, is_counted: bool
) -> np.ndarray:
    """Count the metric on rows that were given, and otherwise choose the costs as a fit does."""
    if (rates := _rates(final, curve)) is None:
        raise _no_scores(final, aim)
    positive, cost = final._positive, None
    if curve and len(curve.cuts) and np.count_nonzero(curve.rival_costs) == 1:
        if is_counted:
            cost = best_counted_cost(curve, aim)
        elif _expects_scores(final, aim):
            weights = np.diff(curve.shares, prepend=0, append=1).clip(0)
            scores = np.append(expit(curve.lowest), 0)
            cost = best_cost(scores, weights, 1 / rates[positive] - 1, aim.beta)
    if cost is None:
        return _usual_costs(aim, rates, positive)
    return unit_costs(np.where(np.arange(len(rates)) == positive, cost, 1.0))
