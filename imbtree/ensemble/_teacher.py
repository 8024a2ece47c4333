"""Gets honest probabilities for the training rows from any classifier."""

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from imbtree._data import Targets
from imbtree._holdout import (
    Sample,
    assign_folds,
    fit_sample,
    fit_scaling,
    fold_splits,
    held_out_rows,
    log_scores,
)
from imbtree._utils.estimators import seeded, with_weight_kind
from imbtree.ensemble._decisions import CostSensitiveClassifier

N_FOLDS = 4
RATE_STEPS, RATE_TOLERANCE = 100, 1e-3


def consult(
    teacher: BaseEstimator, sample: Sample, targets: Targets, seed: int
) -> tuple[BaseEstimator, np.ndarray]:
    """Return the fitted teacher, and its probabilities at the rates of `targets.totals`.

    Our ensembles are calibrated on held-out rows, and a fitted teacher is taken at its word. Any
    other may know its training rows by heart, so each row is scored by a copy that never saw it.
    """
    was_fitted = _is_fitted(teacher)
    if not was_fitted:
        kind = "relative" if targets.is_relative else "frequency"
        teacher = fit_sample(with_weight_kind(seeded(teacher, seed), kind), sample)
    inner = teacher.estimator if isinstance(teacher, FrozenEstimator) else teacher
    if isinstance(inner, CostSensitiveClassifier):
        probabilities = teacher.predict_proba(sample.table)[:, _places(teacher, targets)]
        return teacher, _at_base_rate(probabilities, targets)

    scores, scored = _scores(teacher, sample, targets), np.arange(len(targets.codes))
    folds = assign_folds(targets.codes, N_FOLDS, np.random.default_rng(seed), sample.groups)
    if splits := [] if was_fitted else fold_splits(folds):
        scored = held_out_rows(splits)
    for train, test in splits:
        try:
            copy = fit_sample(clone(teacher), sample.take(train))
            scores[test] = _scores(copy, sample.take(test), targets)
        except Exception as error:
            error.add_note(
                "This was raised by a copy of the teacher that was fitted to part of the rows, to "
                "score the others. Let it take unseen values, or pass a teacher that is fitted."
            )
            raise
    has_probabilities = hasattr(teacher, "predict_proba")
    if splits or not has_probabilities:
        scaling = fit_scaling(scores[scored], targets, scored, has_probabilities)
        return teacher, _temper(_at_base_rate(scaling.probabilities(scores), targets), targets)
    return teacher, _at_base_rate(softmax(scores, axis=1), targets)


def rank_columns(teacher: BaseEstimator, n_columns: int) -> np.ndarray:
    """Return the columns from the most important down, or none if the teacher does not say."""
    importances = np.asarray(getattr(teacher, "feature_importances_", ()), np.float32)
    return np.argsort(-importances if importances.shape == (n_columns,) else [], kind="stable")


def _is_fitted(teacher: BaseEstimator) -> bool:
    try:
        check_is_fitted(teacher)
    except NotFittedError:
        return False
    return True


def _scores(teacher: BaseEstimator, sample: Sample, targets: Targets) -> np.ndarray:
    places = _places(teacher, targets)
    scores = log_scores(teacher, sample.table, targets.masses.min() / targets.masses.sum())
    if scores.shape[1] != len(teacher.classes_):
        raise ValueError(
            f"The teacher gives {scores.shape[1]} scores for {len(teacher.classes_)} classes. "
            'An SVC needs decision_function_shape="ovr".'
        )
    return scores[:, places]


def _places(teacher: BaseEstimator, targets: Targets) -> list[int]:
    """Return the teacher's column for each class of y."""
    if not hasattr(teacher, "classes_"):
        raise ValueError(f"The teacher must be a classifier, and {teacher!r} has no classes_.")
    known = np.asarray(teacher.classes_).tolist()
    if unknown := [label for label in targets.classes.tolist() if label not in known]:
        raise ValueError(f"y has the classes {unknown}, but the teacher knows only {known}.")
    return [known.index(label) for label in targets.classes.tolist()]


def _temper(probabilities: np.ndarray, targets: Targets) -> np.ndarray:
    """Draw probabilities toward the base rate if the labels bear out fewer bits than they claim."""
    rates = targets.totals / targets.totals.sum()
    logs = np.log(probabilities / rates)
    found = np.average(logs[np.arange(len(logs)), targets.codes], weights=targets.weights)
    claimed = np.average(np.einsum("ij,ij->i", probabilities, logs), weights=targets.weights)
    trust = round(max(found, 0) / claimed, 2) if claimed > max(found, 0) else 1
    return rates + trust * (probabilities - rates)


def _at_base_rate(probabilities: np.ndarray, targets: Targets) -> np.ndarray:
    """Scale each class until its mean is its rate, which undoes a teacher's class weights."""
    if not np.isfinite(probabilities).all():
        raise ValueError("The teacher gives scores that are not finite.")
    rates = targets.totals / targets.totals.sum()
    weights = np.ones(len(probabilities)) if targets.weights is None else targets.weights
    probabilities = probabilities + 1e-9 * rates
    factors = targets.totals / targets.masses
    for _ in range(RATE_STEPS):  # no matrix products: BLAS aborts when memory runs out
        sums = np.einsum("ij,j", probabilities, factors)
        steps = targets.totals / (np.einsum("i,ij", weights / sums, probabilities) * factors)
        if abs(steps - 1).max() < RATE_TOLERANCE:
            break
        factors = factors * steps
    odds = probabilities * factors
    # Rounded, so that the last bits of a processor's exponential do not reach the tree.
    return (odds / np.einsum("ij->i", odds)[:, None]).astype(np.float32).astype(float, "C")
